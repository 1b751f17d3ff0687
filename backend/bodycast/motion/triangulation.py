"""Points from their rays in several views."""

from collections.abc import Sequence

import numpy as np

from bodycast.motion.cameras import Camera


def triangulate(cameras: Sequence[Camera], rays: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(..., 3) points nearest to (..., V, 2) rays with (..., V) weights; NaN where fewer than two count."""
    centres = np.array([camera.centre for camera in cameras])
    rotations = np.array([camera.rotation for camera in cameras])
    along = rays[..., :1] * rotations[:, 0] + rays[..., 1:] * rotations[:, 1] + rotations[:, 2]
    along /= np.linalg.norm(along, axis=-1, keepdims=True)
    weighted = (along * weights[..., None]).swapaxes(-1, -2)
    normal = (weights.sum(-1)[..., None, None] * (1 + 1e-9) + 1e-30) * np.eye(3) - weighted @ along
    target = (weights @ centres)[..., None] - weighted @ (along * centres).sum(-1, keepdims=True)
    points = np.linalg.solve(normal, target)[..., 0]
    return np.where((weights > 0).sum(-1, keepdims=True) >= 2, points, np.nan)
