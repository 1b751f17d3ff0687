"""A first guess at the motion, from landmarks in space and the regressor's poses."""

import numpy as np
from scipy.ndimage import median_filter

from bodycast.body.kinematics import JOINT
from bodycast.body.landmarks import Landmarks
from bodycast.body.model import Body
from bodycast.body.prior import MOVING, PosePrior
from bodycast.errors import BodycastError
from bodycast.motion.smplify.fusion import nearest_rotations
from bodycast.motion.smplify.state import Motion
from bodycast.vectors import unit

_LIMBS = [
    ([f"{side}_{name}" for name in chain], [MOVING.index(JOINT[f"{side}_{name}"]) for name in joints])
    for side in ("left", "right")
    for chain, joints in [
        (("shoulder", "elbow", "wrist"), ("collar", "shoulder", "elbow")),
        (("hip", "knee", "ankle"), ("hip", "knee")),
    ]
]
_ANCHORS = {"hip": 1, "shoulder": 1, "ear": 0.05, "eye": 0.02, "nose": 0.05, "elbow": 0.003, "knee": 0.003}
"""How well each landmark tells where the trunk is."""


def first_guess(
    body: Body,
    landmarks: Landmarks,
    prior: PosePrior,
    points: np.ndarray,
    frames: np.ndarray,
    fps: float,
    regressed: np.ndarray | None = None,
) -> Motion:
    """From (F, K, 3) points, NaN where unknown, and (F, N) angles from the regressor, if there is one.

    The trunk is aligned with the points. A limb takes the nearest example, or else the regressor's angles.
    """
    known, shape = np.isfinite(points[..., 0]), np.zeros(body.shape_dirs.shape[2])
    weights, placed = _anchors(landmarks, points), np.flatnonzero(shows_trunk(landmarks, points))
    if not len(placed):
        raise BodycastError("No two cameras show the person's trunk at the same time.")
    points = _steadied(points, frames, fps)[placed]
    known, weights = known[placed], weights[placed]

    poses = np.vstack([prior.neutral, prior.examples])
    upright = Motion(np.zeros((len(poses), 3)), np.tile(np.eye(3), (len(poses), 1, 1)), poses)
    examples = landmarks.place(shape, *upright.pose(body.joint_template))
    facing, pelvis = align(examples[0], points, weights)
    angles = np.tile(prior.neutral, (len(placed), 1)) if regressed is None else regressed[placed]
    angles = angles.reshape(len(placed), -1, 3)
    for names, joints in _LIMBS:
        chain = [landmarks.names.index(name) for name in names]
        both = known[:, chain[1:]] & known[:, chain[:-1]]
        seen = (_directions(points[:, chain]) * both[..., None] @ facing).reshape(len(placed), -1)
        likeness = seen.astype(np.float32) @ _directions(examples[:, chain]).reshape(len(poses), -1).T.astype(
            "f4"
        )
        nearest = poses.reshape(len(poses), -1, 3)[:, joints][likeness.argmax(1)]
        angles[:, joints] = np.where(
            both.all(1)[:, None, None] | (regressed is None), nearest, angles[:, joints]
        )
    return bridged(Motion(pelvis, facing, angles.reshape(len(placed), -1)), frames[placed], frames)


def shows_trunk(landmarks: Landmarks, points: np.ndarray) -> np.ndarray:
    """(F,) whether enough of (F, K, 3) points are known to align the trunk with."""
    weights = _anchors(landmarks, points)
    return ((weights > 0).sum(1) >= 3) & (weights.sum(1) > 1)


def bridged(motion: Motion, times: np.ndarray, frames: np.ndarray) -> Motion:
    """A motion that is known at some frame numbers, at all of `frames`."""
    if len(times) == 1:
        return motion[np.zeros(len(frames), int)]
    before = (np.searchsorted(times, frames, "right") - 1).clip(0, len(times) - 2)
    share = ((frames - times[before]) / np.diff(times)[before]).clip(0, 1)
    return motion[before].moved(share[:, None] * motion[before].step_to(motion[before + 1]))


def align(source: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotations and shifts that take (K, 3) or (F, K, 3) points nearest to (F, K, 3), with (F, K) weights."""
    shares = (weights / weights.sum(1, keepdims=True))[..., None]
    middle, centres = (shares * source).sum(1), (shares * targets).sum(1)
    turns = nearest_rotations((shares * (targets - centres[:, None])).swapaxes(1, 2) @ source)
    return turns, centres - (turns @ middle[..., None])[..., 0]


def _anchors(landmarks: Landmarks, points: np.ndarray) -> np.ndarray:
    return np.isfinite(points[..., 0]) * [
        _ANCHORS.get(name.rpartition("_")[2], 0) for name in landmarks.names
    ]


def _directions(chain: np.ndarray) -> np.ndarray:
    return unit(np.diff(chain, axis=1))


def _steadied(points: np.ndarray, frames: np.ndarray, fps: float) -> np.ndarray:
    """Without gaps, and without glitches shorter than a twelfth of a second."""
    tracks, reach = points.reshape(len(points), -1).T.copy(), int(fps / 12)
    for row in np.flatnonzero(np.isnan(tracks).any(1)):
        known = np.isfinite(tracks[row])
        tracks[row] = np.interp(frames, frames[known], tracks[row, known]) if known.any() else 0
    padded = np.pad(tracks, ((0, 0), (reach, reach)), "edge")
    steady = median_filter(padded.ravel(), 2 * reach + 1).reshape(padded.shape)  # quickest in one row
    return steady[:, reach : reach + len(points)].T.reshape(points.shape)
