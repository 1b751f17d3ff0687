"""Adds detail to one photo's solid: a face and hands to its volume, then relief to its surface."""

import numpy as np

from bodycast.body.posed import PosedBody
from bodycast.detail.carving import carve
from bodycast.detail.close_ups import Window, look_closely, tiles
from bodycast.detail.face import Face, settle_face, write_face
from bodycast.detail.grids import grown, within
from bodycast.detail.hand_shape import Hand
from bodycast.detail.hands import settle_hand, write_hand
from bodycast.detail.landmarks import find_face, find_hands, load_reader, skull
from bodycast.detail.splitting import split
from bodycast.detect.crops import Pyramid
from bodycast.geometry.merging import any_corner
from bodycast.mesh import vertex_normals
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.photo.estimate import Estimate
from bodycast.photo.networks.backbone import Backbone
from bodycast.photo.networks.models import NormalNet
from bodycast.photo.solid.volume import Volume
from bodycast.progress import Progress, silent
from bodycast.vectors import smoothstep

_CANVAS = 1536
"""Rows of the crop from which the close-ups are cut."""
_TILE = 0.55
"""The side of a close-up of clothes, in crop units."""
_FINGER = 0.008
"""Metres. Larger cells cannot hold a finger or a nose."""
_FINGERTIP = 0.012
"""Metres of grid that are needed round a joint or a face."""
_COARSEST, _FINEST = 0.016, 0.0022
"""Metres. Larger cells hold no relief, and a head's edges are split down to the second length."""
_REACH, _MODELLED_REACH = 0.025, 0.008
"""Metres. Smaller features come from the normals, and larger ones from the solid. Landmarks know
more about a nose or a finger than the normals do."""


class Detail:
    def __init__(
        self, photo: np.ndarray, mask: np.ndarray, crop: Crop, found: Estimate, body: PosedBody
    ) -> None:
        """`body` is in camera axes and crop units."""
        canvas = crop.enlarged(_CANVAS // crop.shape[0])
        self.picture, self.mask = canvas.take(photo), canvas.take_mask(mask)
        self.body, self.perspective = body, found.scene.perspective
        self.device = found.mask.device
        self.metre = body.height / 1.7
        self.hands: list[Hand] = []
        self.face: Face | None = None

    def reshape(self, volume: Volume, progress: Progress = silent) -> Volume:
        """Writes in the face and the hands that show clearly. `progress` follows the models' downloads."""
        if volume.cell > _FINGER * self.metre:
            return volume
        view = Pyramid(self.picture), self.mask, self.body, self.perspective
        if (reader := load_reader("face", self.device, progress)) and (
            marks := find_face(reader, *view)
        ) is not None:
            self.face = settle_face(volume, Face.of(marks))
        if reader := load_reader("hands", self.device, progress):
            hands = (Hand.of(joints, self.body.height) for joints in find_hands(reader, *view))
            self.hands = [settled for hand in hands if (settled := settle_hand(volume, hand))]
        parts = [hand.joints for hand in self.hands]
        parts += [self.face.points[self.face.shares > 0]] if self.face else []
        if parts:
            points, reach = np.vstack(parts), _FINGERTIP * self.metre
            volume = grown(volume, points.min(0) - reach, points.max(0) + reach)
        if self.face:
            write_face(volume, self.face)
        for hand in self.hands:
            write_hand(volume, hand)
        return volume

    def modelled(self, points: np.ndarray) -> np.ndarray:
        """(V,) from 0 to 1: how far frustum points lie on what `reshape` made, which smoothing would wear."""
        return np.maximum(self.on_hands(points), self.face.near(points)[2] if self.face else 0)

    def on_hands(self, points: np.ndarray) -> np.ndarray:
        """(V,) from 0 to 1: how far frustum points lie on the added hands."""
        shares = np.zeros(len(points))
        for hand in self.hands:
            reach = 30 * hand.millimetre
            near = within(points, hand.joints.min(0) - reach, hand.joints.max(0) + reach)
            gaps = hand.distances(points[near].astype(np.float32)) / hand.millimetre
            shares[near] = np.maximum(shares[near], (1.6 - gaps / 4).clip(0, 1))
        return shares

    def _head(self) -> Window:
        head = frustum.to_frustum(skull(self.body), self.perspective)
        centre = (head.min(0) + head.max(0)) / 2
        side = 2.25 * float(np.linalg.norm(head - centre, axis=1).max())
        if self.face:  # which is placed and sized better than the body's head
            centre = self.face.origin + np.array([0, 15, 40]) @ self.face.axes
            side = max(0.9 * side, 270 * self.face.millimetre)
        return Window(centre[:2], side, say=30)

    def _windows(self, head: Window) -> list[Window]:
        rows, columns = np.nonzero(self.mask[::8, ::8])
        seen = (16 * np.column_stack([columns, rows]) - self.mask.shape[::-1]) / len(self.mask)
        on_head = head.weights(seen) > 0.7
        windows = [head] * bool(on_head.any() or not len(seen))
        for hand in self.hands:
            centre = (hand.joints.min(0) + hand.joints.max(0))[:2] / 2
            windows.append(Window(centre, 250 * hand.millimetre, say=10))
        return windows + tiles(seen[~on_head], np.clip(_TILE, 0.36 * self.metre, 0.6 * self.metre))

    def add_relief(
        self, points: np.ndarray, faces: np.ndarray, cell: float, backbone: Backbone, network: NormalNet
    ) -> tuple[np.ndarray, np.ndarray]:
        """The frustum points and faces from a grid of `cell`, with a finer head, a face and folds."""
        if cell > _COARSEST * self.metre:
            return points, faces
        head = self._head()
        close_ups = look_closely(
            backbone, network, self.picture, self.mask, self._windows(head), self.perspective
        )
        chosen = head.weights(points) > 0.5
        normals = vertex_normals(points, faces.compress(any_corner(chosen, faces), 0))
        chosen &= normals[:, 2] < -0.1
        points, faces = split(points, normals, faces, chosen, _FINEST * self.metre)
        known = self.on_hands(points)
        if self.face:
            _, below, shares = self.face.near(points)
            known = np.maximum(
                known, shares * (0.5 + 0.5 * smoothstep(below, 5, 28))
            )  # less so round the eyes
        reaches = _REACH * (_MODELLED_REACH / _REACH) ** known * self.metre
        return carve(points, faces, close_ups.at, reaches, self.perspective, cell, self.metre), faces
