"""Which pixels each triangle covers. Pixel centres have whole coordinates."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Coverage:
    """One entry for each triangle over each pixel, whichever way it faces."""

    pixels: np.ndarray
    """(N,) row * width + column."""
    faces: np.ndarray
    """(N,)."""
    shares: np.ndarray
    """(N, 3) barycentric coordinates."""

    def blend(self, corners: np.ndarray) -> np.ndarray:
        """(N, ...) from (F, 3, ...) values at the triangles' corners."""
        return np.einsum("nk,nk...->n...", self.shares, corners[self.faces])

    def nearest(self, depths: np.ndarray) -> "Coverage":
        """Only the entry of each pixel that has the least of the (N,) `depths`."""
        least = np.full(self.pixels.max(initial=0) + 1, np.inf, depths.dtype)
        np.minimum.at(least, self.pixels, depths)
        kept = depths == least[self.pixels]
        return Coverage(self.pixels[kept], self.faces[kept], self.shares[kept])


def signed_areas(corners: np.ndarray) -> np.ndarray:
    """Twice the areas of (F, 3, 2) triangles. With y down, those that face the camera are negative."""
    first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]


def cover(corners: np.ndarray, shape: tuple[int, int]) -> Coverage:
    """For (F, 3, 2) columns and rows in a picture of (height, width). A shared edge counts once."""
    corners = corners + np.array([1.3e-6, 0.7e-6])  # so that no pixel lies exactly on an edge
    a, b, c = corners.transpose(1, 0, 2)
    low = np.maximum(np.ceil(np.minimum(np.minimum(a, b), c)), 0).astype(np.int32)
    high = np.minimum(np.floor(np.maximum(np.maximum(a, b), c)), np.array(shape[::-1]) - 1)
    spans, areas = np.maximum(high - low + 1, 0).astype(np.int32), signed_areas(corners)
    counts = spans[:, 0] * spans[:, 1] * (areas != 0)
    faces = np.repeat(np.arange(len(corners), dtype=np.int32), counts)
    rows, columns = np.divmod(np.arange(len(faces)) - (np.cumsum(counts) - counts)[faces], spans[faces, 0])
    x, y = (low - a)[faces, 0] + columns, (low - a)[faces, 1] + rows
    along, across = ((end - a) / np.where(areas == 0, 1, areas)[:, None] for end in (b, c))
    second, third = x * across[faces, 1] - y * across[faces, 0], y * along[faces, 0] - x * along[faces, 1]
    kept = (second >= 0) & (third >= 0) & (second + third <= 1)
    faces, second, third = faces[kept], second[kept], third[kept]
    pixels = (low[faces, 1] + rows[kept]) * shape[1] + low[faces, 0] + columns[kept]
    return Coverage(pixels, faces, np.column_stack([1 - second - third, second, third]).astype(np.float32))


def paint(picture: np.ndarray, corners: np.ndarray) -> None:
    """Draws (F, 3, 3 + C) triangles: each corner's column, row, depth and colour."""
    covered = cover(corners[..., :2], (picture.shape[0], picture.shape[1]))
    covered = covered.nearest(covered.blend(corners[..., 2]))
    picture[np.divmod(covered.pixels, picture.shape[1])] = covered.blend(corners[..., 3:])
