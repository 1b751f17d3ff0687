"""The regressor's answers for all the views of an instant, as one pose in the world."""

from collections.abc import Sequence

import numpy as np

from bodycast.body.kinematics import JOINT, to_matrices
from bodycast.body.prior import MOVING
from bodycast.detect.sightings import Sightings
from bodycast.motion.cameras import Camera
from bodycast.motion.regressor import NUMBERS, POSE
from bodycast.motion.smplify.state import Motion
from bodycast.motion.subject import Subject
from bodycast.motion.triangulation import centres_of, directions
from bodycast.vectors import unit

_AGREEING = 1.0
"""The squared distance between two rotation matrices, about 40 degrees, at which a view counts a quarter."""
_LEADERS = 8
"""Of this many views that show the most, the one that the others agree with best leads."""


def answer_axes(camera: Camera, middles: np.ndarray) -> np.ndarray:
    """(..., 3, 3) to the world's axes, from those of the camera when turned to face (..., 2) pixels."""
    halfway = unit(unit(np.insert(camera.to_rays(middles), 2, 1, -1)) + np.array([0, 0, 1]))
    return camera.rotation.T @ (2 * halfway[..., None] * halfway[..., None, :] - np.eye(3)) * [-1, -1, 1]


def answers_of(views: Sequence[Sightings], subject: Subject) -> np.ndarray:
    """(F, V, 85), zero where a view does not show the subject."""
    answers = np.zeros((*subject.rows.shape, NUMBERS), np.float32)
    for view, rows, own in zip(views, subject.rows.T, answers.swapaxes(0, 1), strict=True):
        assert view.regressed is not None
        own[rows >= 0] = view.regressed[rows[rows >= 0]]
    return answers


def fuse(cameras: Sequence[Camera], subject: Subject, answers: np.ndarray) -> Motion:
    """From (F, V, 85) answers, at the origin. Views count by what they show, and by how far they agree."""
    seen = subject.confidence > 0
    middles = (subject.keypoints * seen[..., None]).sum(2) / np.maximum(seen.sum(2), 1)[..., None]
    poses = answers[..., POSE].reshape(*seen.shape[:2], len(JOINT), 3).astype(float)
    facings = to_matrices(poses[:, :, 0])
    for view, camera in enumerate(cameras):
        facings[:, view] = answer_axes(camera, middles[:, view]) @ facings[:, view]
    flat, shown = facings.reshape(*seen.shape[:2], 9), subject.confidence.sum(2) ** 2 + 1e-12
    leaders = np.sort(np.argsort(-shown, 1)[:, :_LEADERS])
    leading = np.take_along_axis(flat, leaders[..., None], 1)
    likeness = 1 / (1 + (6 - 2 * leading @ flat.swapaxes(1, 2)) / _AGREEING) ** 2
    backing = (likeness @ shown[..., None])[..., 0] * np.take_along_axis(seen.any(2), leaders, 1)
    shares = likeness[np.arange(len(backing)), backing.argmax(1)] * shown
    shares /= shares.sum(1, keepdims=True)
    facing = nearest_rotations(np.einsum("fv,fvij->fij", shares, facings))
    angles = np.einsum("fv,fvji->fji", shares, poses[:, :, MOVING]).reshape(len(facing), -1)
    return Motion(np.zeros((len(facing), 3)), facing, angles)


def nearest_rotations(matrices: np.ndarray) -> np.ndarray:
    u, _, vt = np.linalg.svd(matrices)
    u[..., 2] *= np.linalg.det(u @ vt)[..., None]
    return u @ vt


def locate(cameras: Sequence[Camera], subject: Subject, columns: list[int], points: np.ndarray) -> np.ndarray:
    """(F, 3) shifts that bring (F, K, 3) points nearest to the rays of those `columns` of the keypoints.

    One view is enough, since the points' size tells their distance. It is NaN where too little is seen.
    """
    weights = subject.confidence[..., columns].astype(float)
    rays = np.stack([directions(c, subject.keypoints[:, v][:, columns]) for v, c in enumerate(cameras)], 1)
    offsets, rays = centres_of(cameras)[:, None] - points[:, None], rays * (weights > 0)[..., None]
    across = offsets - rays * (rays * offsets).sum(-1, keepdims=True)
    normal = (weights.sum((1, 2))[:, None, None] + 1e-9) * np.eye(3)
    normal -= np.einsum("fvki,fvkj->fij", rays * weights[..., None], rays)
    shifts = np.linalg.solve(normal, np.einsum("fvk,fvki->fi", weights, across)[..., None])[..., 0]
    return np.where((weights > 0).sum((1, 2))[:, None] >= 4, shifts, np.nan)
