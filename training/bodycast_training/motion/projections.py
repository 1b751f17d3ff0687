"""Endless keypoints without pictures: motion capture on random bodies, seen by flawed detectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from bodycast.body.kinematics import JOINT, JOINT_NAMES, to_matrices
from bodycast.body.model import Body
from bodycast.body.prior import MOVING
from bodycast.detect.reading import HALF_SURE
from bodycast.detect.skeletons import SKELETONS, indices, mirrored
from bodycast.motion.cameras import Camera
from bodycast.motion.regressor import NAMES, Framing
from bodycast.motion.smplify.fusion import answer_axes
from bodycast_training.motion.mannequin import SHAPES, posed
from bodycast_training.motion.prior import clip_motion, mirror, with_shrug
from bodycast_training.motion.scenes import Examples
from bodycast_training.people.mocap import Clip

_STANCES = 0.25
"""The share of poses that are the renders', which have more everyday ones than the clips."""
_COLUMNS = indices("blazepose", NAMES)
_LENS = Camera("", None, np.diag([1000.0, 1000, 1]), np.zeros(8), np.eye(3), np.zeros(3))
_TWINS = np.array([_COLUMNS.index(mirrored("blazepose")[column]) for column in _COLUMNS])


def _named(names: Sequence[str], *endings: str) -> np.ndarray:
    return np.array([name.endswith(endings) for name in names])


_FACE, _HANDS = _named(NAMES, "nose", "eye", "ear"), _named(NAMES, "pinky", "index")
_FEET = _named(NAMES, "heel", "toe")
_LEGS = _FEET | _named(NAMES, "knee", "ankle")
_SPREADS = np.where(_FACE, 0.009, np.where(_named(NAMES, "shoulder", "hip"), 0.012, 0.017))
_CARRIERS = {
    "eye": "nose",
    "ear": "nose",
    "pinky": "wrist",
    "index": "wrist",
    "heel": "ankle",
    "toe": "ankle",
}
_LEADERS = [
    NAMES.index(carrier if carrier == "nose" else side + gap + carrier)
    for side, gap, part in (name.rpartition("_") for name in NAMES)
    for carrier in [_CARRIERS.get(part, part)]
]
"""The keypoint whose error each one mostly shares."""
_ARMS = _named(JOINT_NAMES, "collar", "shoulder", "elbow", "wrist")
_JITTER = np.isin(range(len(JOINT)), MOVING) * np.where(
    _named(JOINT_NAMES, "wrist", "ankle", "head"), 0.15, 0.04
)


@dataclass(frozen=True, eq=False)
class Projections:
    mannequin: Body
    clips: np.ndarray
    """(F, 24, 3) rotation vectors, Y up."""
    stances: np.ndarray
    """Likewise, though their first rotations are not used."""

    @staticmethod
    def of(mannequin: Body, paths: Sequence[Path], stances: np.ndarray) -> "Projections":
        poses = np.vstack([clip_motion(Clip(path), mannequin).poses for path in paths])
        shrugs = np.random.default_rng(0).uniform(0, 1.2, len(poses))
        return Projections(mannequin, with_shrug(poses, shrugs), stances)

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        turns, shapes = to_matrices(self._poses(count, rng)), rng.normal(0, 1, (count, SHAPES))
        shapes[:, 0] *= 0.7
        angles = np.column_stack([rng.uniform(0, 360, count), 180 + rng.normal(10, 15, count)])
        turns[:, 0] = Rotation.from_euler("yx", angles, degrees=True).as_matrix() @ turns[:, 0]
        turns, shapes = turns.astype(np.float32), shapes.astype(np.float32)
        distance = np.exp(rng.uniform(np.log(2), np.log(9), (count, 1)))
        points = posed(self.mannequin, turns, shapes)[0]
        spots, confidence = _detected(points, rng)
        keypoints = np.zeros((count, len(SKELETONS["blazepose"]), 3))
        keypoints[:, _COLUMNS] = np.dstack([spots / (points[..., 2] + distance)[..., None], confidence])
        framing = Framing.of("blazepose", _LENS.to_pixels(keypoints[..., :2]), keypoints[..., 2])
        return Examples.of(framing, _LENS.matrix[0, 0], answer_axes(_LENS, framing.centre), turns, shapes)

    def _poses(self, count: int, rng: np.random.Generator) -> np.ndarray:
        poses, others = rng.choice(self.clips, (2, count))
        everyday, stances = rng.random(count) < _STANCES, rng.choice(self.stances, (2, count))
        stances[:, :, 0] = rng.normal(0, 0.05, (2, count, 3))
        poses[everyday] = stances[0, everyday]
        others = np.where(rng.random((count, 1, 1)) < 0.5, others, stances[1])
        np.copyto(poses, others, where=(rng.random((count, 1, 1)) < 0.3) & _ARMS[:, None])
        poses[::2] = mirror(poses[::2])
        return poses + _JITTER[:, None] * rng.normal(0, 1, poses.shape) * rng.uniform(0, 1.3, (count, 1, 1))


def _detected(points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(N, K, 2) metres across the view and (N, K) confidences, for (N, K, 3) landmarks in a camera's axes."""
    count, shape = len(points), points.shape[:2]

    def chance(share: float | np.ndarray, each: bool = False) -> np.ndarray:
        return rng.random(shape if each else (count, 1)) < share

    behind = (points[..., 2] - points[:, _TWINS, 2]).clip(0)
    spreads = _SPREADS * np.exp(rng.normal(0, 0.35, shape)[:, _LEADERS] + rng.normal(0, 0.35, (count, 1)))
    spreads *= 1 + 2 * behind * rng.random(shape)[:, _LEADERS]
    errors = rng.standard_t(4, (*shape, 2))[:, _LEADERS] + rng.normal(0, 0.4, (*shape, 2))
    spots = points[..., :2] + spreads[..., None] * errors
    hips = _named(NAMES, "hip")  # detectors differ most in where they put these
    middle = spots[:, hips].mean(1, keepdims=True)
    spots[:, hips] += (spots[:, hips] - middle) * rng.normal(0, 0.12, (count, 1, 1))
    spots[:, hips] += rng.normal(0, [0.004, 0.012], (count, 1, 2))
    spots = np.where((chance(0.01) | chance(0.025) & _LEGS)[..., None], spots[:, _TWINS], spots)

    foreign = chance(0.5)  # another detector: fewer keypoints, vaguer confidences, and none for hidden points
    confidence = 1 / (1 + (spreads * np.exp(rng.normal(0, 0.2 + 0.4 * foreign, shape)) / HALF_SURE) ** 2)
    confidence *= 1 - foreign * rng.uniform(0, 0.35, (count, 1))
    ears = points[:, _named(NAMES, "ear"), 2].mean(1, keepdims=True)
    lost = _HANDS | _FEET & chance(0.4) | _FACE & (points[..., 2] > ears + 0.04) & chance(0.7)
    lost |= chance(0.15 * behind + 0.01, each=True)
    top, bottom = spots[..., 1].min(1, keepdims=True), spots[..., 1].max(1, keepdims=True)
    cut = chance(0.12) & (spots[..., 1] > top + (bottom - top) * rng.uniform(0.3, 1, (count, 1)))
    cut |= chance(0.02) & _FACE | chance(0.03) & (spots[..., 0] * rng.choice([-1, 1], (count, 1)) > 0.15)
    return spots, confidence * ~(foreign & lost | cut)
