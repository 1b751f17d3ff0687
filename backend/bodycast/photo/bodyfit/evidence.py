"""What a photo says about where the body's probes should be. Lengths are in crop units."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from bodycast.photo import frustum, maps
from bodycast.photo.edges import beyond
from bodycast.photo.estimate import Estimate

_SPREAD = 0.05
"""Metres. The depth is better than that, but neighbouring probes share its errors."""
_CLOTH = 0.004
"""Metres from the skin to the tightest clothes."""
_LOOSE = 0.2
"""The weight of a body that lies inside the person, beside one that sticks out."""
_RIM_POINTS = 240


@dataclass
class Pulls:
    """The normal equations of each of K points, and the cost that they lower."""

    stiffness: np.ndarray
    forces: np.ndarray
    cost: float = 0.0

    @staticmethod
    def none(count: int) -> "Pulls":
        return Pulls(np.zeros((count, 3, 3)), np.zeros((count, 3)))

    def add(
        self, at: np.ndarray, along: np.ndarray, errors: np.ndarray, weights: np.ndarray, reach: np.ndarray
    ) -> None:
        """Points `at` are `errors` too far `along`. Errors well beyond `reach` are taken for mistakes."""
        excess = (errors / reach) ** 2
        self.cost += float((weights * reach**2 * np.log1p(excess)).sum()) / 2
        weighted = along * (weights / (1 + excess))[:, None]
        np.add.at(self.stiffness, at, weighted[:, :, None] * along[:, None])
        np.add.at(self.forces, at, weighted * errors[:, None])


class Surfaces:
    """An estimate's outline, and its front and back."""

    def __init__(self, estimate: Estimate, edges: np.ndarray) -> None:
        self.perspective, self.edges = estimate.scene.perspective, edges
        self.height = estimate.scene.height
        self.mask = estimate.mask[0, 0].cpu().numpy() > 0
        self.depths = maps.extend(estimate.depths, estimate.mask)[0].cpu().numpy()
        self.pixel = 2 / len(self.mask)
        gaps = cv2.distanceTransform((~self.mask).view(np.uint8), cv2.DIST_L2, 5)
        self.outside = np.dstack([gaps * self.pixel, *np.gradient(cv2.blur(gaps, (5, 5)))[::-1]])
        rim = np.argwhere(self.mask & ~ndimage.binary_erosion(self.mask))[:, ::-1]
        rim = (rim - (np.array(self.mask.shape[::-1]) - 1) / 2) * self.pixel
        self.rim = rim[beyond(rim, edges) < -3 * self.pixel][:: len(rim) // _RIM_POINTS + 1]

    def pull(
        self, pulls: Pulls, first: int, points: np.ndarray, normals: np.ndarray, scale: float, reach: float
    ) -> None:
        """On the points from `first` on. `scale` is the units in a metre, and `reach` is in metres."""
        seen, normals = frustum.to_frustum(points[first:], self.perspective), normals[first:]
        exact = frustum.to_pixels(seen, self.mask.shape)  # type: ignore[arg-type]
        pixels = np.rint(exact).astype(int).clip(0, np.array(self.mask.shape[::-1]) - 1)
        columns, rows = pixels.T
        shown, weight = beyond(seen, self.edges) < 0, (_SPREAD * scale) ** -2
        far = np.array(reach * scale)

        gap, away = np.split(self.outside[rows, columns], [1], 1)
        off = (exact - pixels) * (np.abs(exact - pixels) > 0.5) * self.pixel  # past the crop
        offsets = gap * away + off
        gap = np.linalg.norm(offsets, axis=1)
        out = np.flatnonzero(shown & (gap > 1e-6))
        pulls.add(first + out, _flat(offsets[out] / gap[out, None]), gap[out], np.array(4 * weight), far)

        for side, depth in zip((-1, 1), self.depths[:, rows, columns], strict=True):
            facing = side * normals[:, 2]
            outermost = _outermost(seen[:, :2], -side * seen[:, 2], 0.04 * scale, 0.09 * scale)
            used = np.flatnonzero(shown & (gap < 1e-6) & (facing > 0.25) & outermost)
            errors = facing[used] * side * (seen[used, 2] - depth[used]) + _CLOTH * scale
            trust = weight * np.where(errors > 0, 1, _LOOSE) * (1 if side < 0 else 0.6)
            pulls.add(first + used, normals[used], errors, trust, far)
            excess = side * (seen[:, 2] - depth) - _SPREAD * scale
            out = np.flatnonzero(shown & (gap < 1e-6) & (excess > 0))
            pulls.add(
                first + out, np.tile([0.0, 0, side], (len(out), 1)), excess[out], np.array(weight), 4 * far
            )

        edge_on = np.flatnonzero(np.abs(normals[:, 2]) < 0.5)
        nearest = edge_on[KDTree(seen[edge_on, :2]).query(self.rim)[1]]
        outwards = normals[nearest, :2] / np.linalg.norm(normals[nearest, :2], axis=1, keepdims=True)
        errors = ((seen[nearest, :2] - self.rim) * outwards).sum(1) + 2 * _CLOTH * scale
        pulls.add(first + nearest, _flat(outwards), errors, weight * (errors < 0), 0.6 * far)


def _flat(vectors: np.ndarray) -> np.ndarray:
    return np.pad(vectors, ((0, 0), (0, 1)))


def _outermost(places: np.ndarray, depths: np.ndarray, cell: float, margin: float) -> np.ndarray:
    """Which points have none more than `margin` before them in their cell."""
    columns, rows = ((places - places.min(0)) / cell).astype(int).T
    least = np.full((rows.max() + 1, columns.max() + 1), np.inf)
    np.minimum.at(least, (rows, columns), depths)
    return depths < least[rows, columns] + margin
