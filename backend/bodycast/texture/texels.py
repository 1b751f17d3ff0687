"""Which point of the surface each texel shows."""

from dataclasses import dataclass

import cv2
import numpy as np

from bodycast.geometry.raster import Coverage, cover, signed_areas

_GUTTER = 1 / 230
"""Of the side: how far the faces are continued round their charts."""


@dataclass(frozen=True, eq=False)
class Texels:
    inner: Coverage
    """The texels in the charts and just round them, where the faces are continued."""
    nearest: np.ndarray
    """(side, side): the entry of `inner` that is nearest to each texel."""

    def picture(self, values: np.ndarray) -> np.ndarray:
        """(side, side, ...) from a value for each entry of `inner`."""
        return values.take(self.nearest, 0)


def nearest_of(pixels: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """For each texel, the distance to the nearest of `pixels` and its place among them."""
    empty = np.ones((side, side), np.uint8)
    empty.ravel()[pixels] = 0
    away, labels = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    entries = np.zeros(labels.max() + 1, np.int32)
    entries[labels.ravel()[pixels]] = np.arange(len(pixels))
    return away, entries[labels.astype(np.intp)]


def texels_of(uv: np.ndarray, side: int) -> Texels:
    corners = uv * side - 0.5
    covered = cover(corners, (side, side))
    middles = np.einsum("fki->if", corners) / 3  # for faces that fall between texels
    columns, rows = middles.round().astype(int)
    away, entries = nearest_of(np.r_[rows * side + columns, covered.pixels], side)
    pixels = np.flatnonzero(away <= _GUTTER * side)
    faces = np.r_[np.arange(len(uv)), covered.faces][entries.ravel()[pixels]]
    a, b, c = corners.transpose(1, 0, 2)
    areas = signed_areas(corners)
    table = np.hstack([a, np.hstack([b - a, c - a]) / np.where(areas == 0, np.inf, areas)[:, None]]).T
    left, top, bx, by, cx, cy = table.astype(np.float32).take(faces, 1)
    x, y = (pixels % side).astype(np.float32) - left, (pixels // side).astype(np.float32) - top
    second, third = (x * cy - y * cx).clip(-2, 3), (y * bx - x * by).clip(-2, 3)
    return Texels(
        Coverage(pixels, faces, np.column_stack([1 - second - third, second, third])),
        nearest_of(pixels, side)[1],
    )
