"""The solid that a scanner would see, for meshes with holes, layers and hidden parts.

Space is outside wherever some depth map sees it. So eyeballs and skin under clothes do not count as
surface, and a skirt is closed a little above its hem, as it is in a scan.
"""

from functools import cached_property

import numba
import numpy as np
from scipy.spatial import KDTree

from bodycast.mesh import face_normals
from bodycast.vectors import dot, unit
from bodycast_training.render.raster import Rasteriser
from bodycast_training.rotations import frame

TRUNCATION = 0.08
"""Metres. Distances stop growing here."""


@numba.njit(cache=True, fastmath=True)
def _clearance(depth: np.ndarray, points: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """How far each point is in front of the nearest of the four pixels around it."""
    clear = np.full(len(points), 1e9, np.float32)
    p = projection
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        column = p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]
        row = p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]
        if 0 <= column < depth.shape[1] - 1 and 0 <= row < depth.shape[0] - 1:
            c, r = int(column), int(row)
            nearest = min(depth[r, c], depth[r, c + 1], depth[r + 1, c], depth[r + 1, c + 1])
            clear[i] = nearest - (p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3])
    return clear


class DepthMap:
    """The figure seen without perspective from the direction `towards`, with pixels of `pixel` metres."""

    def __init__(self, rasteriser: Rasteriser, towards: np.ndarray, pixel: float) -> None:
        self.towards = towards
        axes = frame(-towards, np.array([0.01, 1, 0.02]))[:, [2, 1, 0]].T / [[pixel], [pixel], [1]]
        points = axes.astype(np.float32) @ rasteriser.figure.vertices.T
        low = points.min(1, keepdims=True) - 2
        points -= low
        self.projection = np.hstack([axes, -low])
        self.depth, self.hit = rasteriser.draw(points.T, (int(points[1].max()) + 4, int(points[0].max()) + 4))

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """Metres in front of the surface; negative behind it."""
        return _clearance(self.depth, np.ascontiguousarray(points, np.float32), self.projection)

    def seen(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The point and the face behind every `step`-th pixel across and down."""
        rows, columns = (step * index for index in np.nonzero(self.hit[::step, ::step] >= 0))
        pixels = np.column_stack([columns, rows, self.depth[rows, columns]]) - self.projection[:, 3]
        return pixels @ np.linalg.inv(self.projection[:, :3]).T, self.hit[rows, columns]


class Solid:
    def __init__(
        self,
        rasteriser: Rasteriser,
        spin: float = 0,
        views: int = 22,
        pixel: float = 0.005,
        step: int = 3,
        lowest: float = -0.8,
    ) -> None:
        """`views` depth maps from all round, down to the sine `lowest`. Every `step`-th pixel is a point."""
        rise = np.linspace(0.97, lowest, views)
        around = spin + np.arange(views) * np.pi * (3 - np.sqrt(5))
        level = np.sqrt(1 - rise**2)
        self.directions = np.column_stack([level * np.sin(around), rise, level * np.cos(around)])
        self.maps = [DepthMap(rasteriser, direction, pixel) for direction in self.directions]
        self._pixel = pixel
        normals = unit(face_normals(rasteriser.figure.vertices, rasteriser.figure.faces))
        seen = [view.seen(step) for view in self.maps]
        self.points = np.vstack([points for points, _ in seen])
        facing = [np.take(normals, faces, axis=0) for _, faces in seen]
        self.normals = np.vstack(
            [n * np.sign(n @ d)[:, None] for n, d in zip(facing, self.directions, strict=True)]
        )

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, 24, balanced_tree=False, compact_nodes=False)

    def signed_distance(self, points: np.ndarray, limit: float = TRUNCATION) -> np.ndarray:
        """Metres to the surface, negative inside, and at most `limit` either way."""
        gap, nearest = self._tree.query(points, eps=0.2, distance_upper_bound=limit)
        nearest = nearest % len(self.points)
        above = dot(points - self.points[nearest], self.normals[nearest])
        beside = np.sqrt(np.maximum(np.minimum(gap, limit) ** 2 - above**2, 0))
        distance = np.where(gap < limit, np.hypot(above, np.maximum(beside - self._pixel, 0)), limit)
        outside = np.any([view.clearance(points) > 0 for view in self.maps], axis=0)
        # Closer than a pixel, the depth maps cannot tell, but the surface's normal can.
        outside |= (above > 0) & (gap < 1.5 * self._pixel)
        return np.where(outside, distance, -distance)

    def training_points(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """(count, 3): an eighth uniform, the rest scattered by 3 cm and by 1 cm around the surface."""
        uniform = rng.uniform(self.points.min(0) - 0.15, self.points.max(0) + 0.15, (count // 8, 3))
        near = self.points[rng.integers(len(self.points), size=count - len(uniform))]
        spread = rng.choice([0.03, 0.01], (len(near), 1), p=[0.65, 0.35])
        return np.vstack([uniform, near + spread * rng.normal(size=near.shape)])
