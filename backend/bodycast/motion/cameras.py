"""A calibrated camera. OpenCV's axes and lens models; pixel centres have whole coordinates."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

_NEIGHBOURS = 4


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    size: tuple[int, int] | None
    """Width and height in pixels, where known."""
    matrix: np.ndarray
    """(3, 3) intrinsics."""
    distortion: np.ndarray
    """k1 k2 p1 p2 k3 k4 k5 k6, or for a fisheye k1 k2 k3 k4."""
    rotation: np.ndarray
    """(3, 3): `x_camera = rotation @ x_world + translation`."""
    translation: np.ndarray
    fisheye: bool = False

    @property
    def centre(self) -> np.ndarray:
        return -self.translation @ self.rotation

    def to_local(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T + self.translation

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) world points to (..., 2) pixels."""
        local = self.to_local(points)
        return self.to_pixels(local[..., :2] / local[..., 2:])

    def to_pixels(self, rays: np.ndarray) -> np.ndarray:
        """(..., 2) of x / z and y / z, through the lens, to pixels."""
        x, y = rays[..., 0], rays[..., 1]
        square = x * x + y * y
        if self.fisheye:
            radius = np.sqrt(np.maximum(square, 1e-18))
            angle = np.arctan(radius)
            bent = rays * (angle * np.polyval([*self.distortion[::-1], 1], angle**2) / radius)[..., None]
        else:
            k1, k2, p1, p2, k3, k4, k5, k6 = self.distortion
            radial = np.polyval([k3, k2, k1, 1], square) / np.polyval([k6, k5, k4, 1], square)
            common = radial + 2 * (p1 * y + p2 * x)
            bent = np.stack([x * common + p2 * square, y * common + p1 * square], -1)
        return bent @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def to_rays(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `to_pixels`."""
        bent = (pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        if not bent.size or not (self.fisheye or self.distortion.any()):
            return bent
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-7
        return undistort(bent.reshape(-1, 1, 2), np.eye(3), self.distortion, criteria=criteria).reshape(
            bent.shape
        )


def partners(views: list[int]) -> list[tuple[int, int]]:
    """Every pair of up to nine views. In a larger rig, each has eight partners."""
    places = combinations(range(len(views)), 2)
    return [(views[a], views[b]) for a, b in places if min(b - a, len(views) + a - b) <= _NEIGHBOURS]
