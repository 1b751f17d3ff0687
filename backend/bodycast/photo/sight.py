"""A photo, and where the finished mesh lies in it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Sight:
    rgb: np.ndarray
    """(H, W, 3) uint8: the whole photo."""
    mask: np.ndarray
    """(H, W) bool."""
    projection: np.ndarray
    """(4, 4) from world metres to column * w, row * w, depth in metres and w. Orthographic if w is fixed."""

    def project(self, points: np.ndarray) -> np.ndarray:
        """(N, 3): column, row, and metres along the camera's axis from an arbitrary zero."""
        seen = points @ self.projection[:, :3].T + self.projection[:, 3]
        return np.hstack([seen[:, :2] / seen[:, 3:], seen[:, 2:3]])

    def towards(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) unit vectors from world points to the camera."""
        eye = np.linalg.inv(self.projection)[:, 2]
        rays = points * eye[3] - eye[:3]
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)
