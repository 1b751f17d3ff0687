"""The two steps that add detail to one photo's solid: hands to its volume, then relief to its surface."""

import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.body.posed import PosedBody
from bodycast.detail.carving import carve
from bodycast.detail.close_ups import Window, look_closely, tiles
from bodycast.detail.fingers import find_hands, load_hand_reader
from bodycast.detail.hand_shape import Hand
from bodycast.detail.hands import with_hands
from bodycast.detail.splitting import split
from bodycast.mesh import vertex_normals
from bodycast.photo import frustum
from bodycast.photo.backbone import Backbone
from bodycast.photo.crop import Crop
from bodycast.photo.estimate import Estimate
from bodycast.photo.networks import NormalNet
from bodycast.photo.volume import Volume
from bodycast.progress import Progress, silent

_CANVAS = 1536
"""Rows of the crop from which the close-ups are cut."""
_COARSEST, _FINEST = 0.016, 0.0022
"""Metres. Larger cells hold no relief, and a head's edges are split down to the second length."""


class Detail:
    def __init__(
        self, photo: np.ndarray, mask: np.ndarray, crop: Crop, found: Estimate, body: PosedBody
    ) -> None:
        """`body` is in camera axes and crop units."""
        canvas = crop.enlarged(_CANVAS // crop.shape[0])
        self.picture, self.mask = canvas.take(photo), canvas.take_mask(mask)
        self.body, self.perspective = body, found.scene.perspective
        self.metre = body.height / 1.7
        self.hands: list[Hand] = []

    def add_hands(self, volume: Volume, progress: Progress = silent) -> Volume:
        """Only hands that show clearly are replaced. `progress` follows the model's download."""
        if (reader := load_hand_reader(progress)) is None:
            return volume
        joints = find_hands(reader, self.picture, self.mask, self.body, self.perspective)
        volume, self.hands = with_hands(volume, [Hand.of(one, self.body.height) for one in joints])
        return volume

    def on_hands(self, points: np.ndarray) -> np.ndarray:
        """(V,) from 0 to 1: how far frustum points lie on the added hands, which smoothing would wear away."""
        shares = np.zeros(len(points))
        for hand in self.hands:
            reach = 30 * hand.millimetre
            near = ((points > hand.joints.min(0) - reach) & (points < hand.joints.max(0) + reach)).all(1)
            gaps = hand.distances(points[near].astype(np.float32)) / hand.millimetre
            shares[near] = np.maximum(shares[near], (1.6 - gaps / 4).clip(0, 1))
        return shares

    def _head(self) -> Window:
        skull = frustum.to_frustum(
            self.body.vertices[self.body.body.weights[:, JOINT["head"]] > 0.9], self.perspective
        )
        centre = (skull.min(0) + skull.max(0)) / 2
        return Window(centre[:2], 2.25 * float(np.linalg.norm(skull - centre, axis=1).max()), say=30)

    def add_relief(
        self, points: np.ndarray, faces: np.ndarray, cell: float, backbone: Backbone, network: NormalNet
    ) -> tuple[np.ndarray, np.ndarray]:
        """The frustum points and faces from a grid of `cell`, with a finer head, a face and folds."""
        if cell > _COARSEST * self.metre:
            return points, faces
        head = self._head()
        rows, columns = np.nonzero(self.mask[::8, ::8])
        seen = (16 * np.column_stack([columns, rows]) - self.mask.shape[::-1]) / len(self.mask)
        on_head = head.weights(seen) > 0.7
        windows = [head] * bool(on_head.any())
        windows += (
            tiles(seen[~on_head], np.clip(0.55, 0.36 * self.metre, 0.6 * self.metre))
            if not on_head.all()
            else []
        )
        close_ups = look_closely(backbone, network, self.picture, self.mask, windows, self.perspective)
        chosen = (head.weights(points) > 0.5) & (vertex_normals(points, faces)[:, 2] < -0.1)
        points, faces = split(points, faces, chosen, _FINEST * self.metre)
        wanted = close_ups.at(points) * (1 - self.on_hands(points))[:, None]
        return carve(points, faces, wanted, self.perspective, cell, self.metre), faces
