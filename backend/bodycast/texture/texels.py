"""Which point of the surface each texel shows."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse

from bodycast.raster import Coverage, cover, signed_areas

SIDE = 1024
"""Of the grid on which everything smooth is worked out, and of the normal map."""
_GUTTER = 4


@dataclass(frozen=True, eq=False)
class Texels:
    inner: Coverage
    """The texels in the charts and just round them, where the faces are continued."""
    nearest: np.ndarray
    """(SIDE, SIDE): the entry of `inner` that is nearest to each texel."""

    def picture(self, values: np.ndarray) -> np.ndarray:
        """(SIDE, SIDE, ...) from a value for each entry of `inner`."""
        return values.take(self.nearest, 0)


def blended(covered: Coverage, corners: np.ndarray) -> np.ndarray:
    """`Coverage.blend` for (F, 3, C) values, as one sparse product."""
    columns = (3 * covered.faces[:, None] + np.arange(3, dtype=np.int32)).ravel()
    shares = covered.shares.ravel(), columns, np.arange(0, len(columns) + 1, 3)
    values = corners.reshape(-1, corners.shape[2]).astype(np.float32)
    return sparse.csr_array(shares, (len(covered.faces), len(values))) @ values


def nearest_of(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each texel, the distance to the nearest of `pixels` and its place among them."""
    empty = np.ones((SIDE, SIDE), np.uint8)
    empty.ravel()[pixels] = 0
    away, labels = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    entries = np.zeros(labels.max() + 1, np.int32)
    entries[labels.ravel()[pixels]] = np.arange(len(pixels))
    return away, entries[labels.astype(np.intp)]


def texels_of(uv: np.ndarray) -> Texels:
    corners = uv * SIDE - 0.5
    covered = cover(corners, (SIDE, SIDE))
    columns, rows = corners.mean(1).round().astype(int).T  # for faces that fall between texels
    away, entries = nearest_of(np.r_[rows * SIDE + columns, covered.pixels])
    pixels = np.flatnonzero(away <= _GUTTER)
    faces = np.r_[np.arange(len(uv)), covered.faces][entries.ravel()[pixels]]
    a, b, c = corners.transpose(1, 0, 2)
    areas = signed_areas(corners)
    table = np.hstack([a, np.hstack([b - a, c - a]) / np.where(areas == 0, np.inf, areas)[:, None]]).T
    left, top, bx, by, cx, cy = table.astype(np.float32).take(faces, 1)
    x, y = (pixels % SIDE).astype(np.float32) - left, (pixels // SIDE).astype(np.float32) - top
    second, third = (x * cy - y * cx).clip(-2, 3), (y * bx - x * by).clip(-2, 3)
    return Texels(
        Coverage(pixels, faces, np.column_stack([1 - second - third, second, third])), nearest_of(pixels)[1]
    )
