"""Pose, shape and camera from one view of one person.

Convolutions read a frozen hidden layer of the landmark model, and residual layers join that to the keypoints.
The network also works from the keypoints alone, whichever detector found them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bodycast.body.kinematics import JOINT, to_matrices, to_rotvecs
from bodycast.body.landmarks import anchor
from bodycast.detect.skeletons import SKELETONS
from bodycast.motion.tables import Table, blocks
from bodycast.tensors import Array, library

if TYPE_CHECKING:
    from bodycast.detect.blazepose import Pose

POSE, SHAPE, CAMERA, NUMBERS = slice(0, 72), slice(72, 82), slice(82, 85), 85
"""The answer's parts. The first rotation vector is in the axes of a camera that looks straight at the person.

The camera is the pixels in a metre if the person is of average size, and the pixel of the pelvis.
"""
NAMES = [name for name in SKELETONS["blazepose"] if anchor(name)]
"""The keypoints that the network reads."""
BLOCKS = 3
_STAND_INS = {"left_toe": "left_big_toe", "right_toe": "right_big_toe"}
_SPINE = {"nose": (1.6, 0.1), "ear": (1.6, 0.1), "shoulder": (1.4, 1), "hip": (0.9, 1), "knee": (0.5, 0.03)}
_LEVELS, _SAY = np.transpose([_SPINE.get(name.rpartition("_")[2], (0, 0)) for name in NAMES])
"""How high each keypoint is on a person who stands, and its weight in telling which way is up."""


@dataclass(frozen=True, eq=False)
class Framing(Table):
    """Keypoints that are centred, of one size and upright, and the way back to the picture."""

    spots: np.ndarray
    """(N, K, 4): x, y, whether it is seen, and the confidence."""
    centre: np.ndarray
    """(N, 2) pixels."""
    size: np.ndarray
    """(N,) pixels in a unit of `spots`."""
    roll: np.ndarray
    """(N, 3, 3) from the axes of `spots` to the picture's."""

    @staticmethod
    def of(skeleton: str, keypoints: np.ndarray, confidence: np.ndarray) -> "Framing":
        names = SKELETONS[skeleton]
        wanted = [name if name in names else _STAND_INS.get(name) for name in NAMES]
        columns = [names.index(name) if name in names else -1 for name in wanted]
        points, confidence = keypoints[:, columns], confidence[:, columns] * (np.array(columns) >= 0)
        seen = confidence > 0
        shares = seen / np.maximum(seen.sum(1, keepdims=True), 1)
        centre = np.einsum("nk,nki->ni", shares, points)
        points = (points - centre[:, None]) * seen[..., None]
        size = np.sqrt(np.einsum("nk,nki,nki->n", shares, points, points)) + 1e-6
        say = seen * _SAY
        rise = _LEVELS - (say @ _LEVELS / (say.sum(1) + 1e-9))[:, None]
        x, y = np.einsum("nk,nki->in", say * rise, points) / size
        roll = to_matrices(np.arctan2(x, 1e-3 - y)[:, None] * [0, 0, 1])
        spots = np.dstack([points @ roll[:, :2, :2] / size[:, None, None], seen, confidence])
        return Framing(spots.astype(np.float32), centre, size, roll)


def perceive(layers: Array, features: Array) -> Array:
    """What (N, 8, 8, 288) features add to the keypoints: a 1x1 convolution, a 2x2 of stride 2, and pooling.

    Without the pooling, it learns a few thousand renders by heart.
    """
    cells = ((features - layers["usual"]) @ layers["cell"] + layers["cell_bias"]).clip(0)
    patches = cells.reshape(len(cells), 4, 2, 4, -1).swapaxes(2, 3).reshape(len(cells), 16, -1)
    patches = (patches @ layers["patch"] + layers["patch_bias"]).clip(0)
    quarters = patches.reshape(len(cells), 2, 2, 2, 2, -1).mean((2, 4)).reshape(len(cells), -1)
    return quarters @ layers["whole"] + layers["whole_bias"]


def respond(layers: Array, spots: Array, perceived: Array = 0) -> tuple[Array, Array, Array]:
    """Rotations (N, 24, 3, 3), shapes (N, 10) and cameras (N, 3) in the spots' axes, as arrays or tensors."""
    state = spots.reshape(len(spots), -1) @ layers["first"] + layers["first_bias"] + perceived
    for block in range(BLOCKS):
        plain = _normalised(state)
        gate, value = (plain @ layers[f"{n}{block}"] + layers[f"{n}{block}_bias"] for n in ("gate", "value"))
        state = state + (gate.clip(0) * value) @ layers[f"back{block}"]
    answer = _normalised(state) @ layers["last"] + layers["last_bias"]
    return _rotations(answer[:, :-13].reshape(-1, len(JOINT), 2, 3)), answer[:, -13:-3], answer[:, -3:]


def _normalised(values: Array) -> Array:
    return values * ((values * values).mean(-1)[..., None] + 1e-6) ** -0.5


def _rotations(axes: Array) -> Array:
    """From any two axes, by Gram-Schmidt. Unlike a rotation vector, they have no seam."""
    x = _normalised(axes[..., 0, :]) / 3**0.5
    y = _normalised(axes[..., 1, :] - x * (x * axes[..., 1, :]).sum(-1)[..., None]) / 3**0.5
    return library(x).stack([x, y, library(x).linalg.cross(x, y)], -1)


@dataclass(frozen=True, eq=False)
class Regressor:
    layers: dict[str, np.ndarray]
    body: str
    """The `Body.name` whose shapes it answers in. Its poses suit any body."""

    def __call__(self, skeleton: str, keypoints: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """(N, `NUMBERS`) from (N, K, 2) pixels and their (N, K) confidences alone."""
        parts = [Framing.of(skeleton, keypoints[at], confidence[at]) for at in blocks(len(keypoints), 1024)]
        return np.vstack([np.zeros((0, NUMBERS), np.float32), *map(self.answer, filter(len, parts))])

    def look(self, pose: "Pose", keypoints: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """(`NUMBERS`,) from the landmark model's output and the keypoints that were read from it."""
        return self.looks([pose], keypoints[None], confidence[None])[0]

    def looks(self, poses: Sequence["Pose"], keypoints: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        perceived = perceive(self.layers, np.array([pose.features for pose in poses]))
        return self.answer(Framing.of("blazepose", keypoints, confidence), perceived)

    def answer(self, framing: Framing, perceived: Array = 0) -> np.ndarray:
        rotations, shapes, cameras = respond(self.layers, framing.spots, perceived)
        rotations[:, 0] = framing.roll @ rotations[:, 0]
        cameras[:, 1:] = np.einsum("nij,nj->ni", framing.roll[:, :2, :2], cameras[:, 1:])
        answers = np.empty((len(shapes), NUMBERS), np.float32)
        answers[:, POSE], answers[:, SHAPE] = to_rotvecs(rotations).reshape(len(shapes), -1), shapes
        answers[:, CAMERA] = cameras * framing.size[:, None] + np.insert(framing.centre, 0, 0, 1)
        return answers

    @property
    def fingerprint(self) -> bytes:
        return b"".join(layer.tobytes() for _, layer in sorted(self.layers.items()))
