"""Which pixels each triangle covers. Pixel centres have whole coordinates."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse

_NUDGE = np.array([1.3e-6, 0.7e-6])[:, None, None]
"""So that no pixel lies exactly on an edge."""
_CHUNK = 4096
"""Triangles that are drawn at a time, so that the work stays in the processor's cache."""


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
        count = 3 * len(corners)
        return self.spread(corners.reshape(count, *corners.shape[2:]), np.arange(count).reshape(-1, 3))

    def spread(self, values: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        """(N, ...) from (V, ...) values at the vertices of the (F, 3) `triangles`."""
        columns = triangles.astype(np.int32, copy=False).take(self.faces, 0).ravel()
        entries = self.shares.ravel(), columns, np.arange(0, len(columns) + 1, 3, dtype=np.int32)
        return sparse.csr_array(entries, (len(self.faces), len(values))) @ values

    def nearest(self, depths: np.ndarray) -> "Coverage":
        """Only the entry of each pixel that has the least of the (N,) `depths`."""
        least = np.full(self.pixels.max(initial=0) + 1, np.inf, depths.dtype)
        np.minimum.at(least, self.pixels, depths)
        kept = np.flatnonzero(depths == least[self.pixels])
        return Coverage(self.pixels[kept], self.faces[kept], self.shares.take(kept, 0))


def signed_areas(corners: np.ndarray) -> np.ndarray:
    """Twice the areas of (F, 3, 2) triangles. With y down, those that face the camera are negative."""
    first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]


def cover(corners: np.ndarray, shape: tuple[int, int]) -> Coverage:
    """For (F, 3, 2) columns and rows in a picture of (height, width). A shared edge counts once."""
    firsts = range(0, max(len(corners), 1), _CHUNK)
    parts = (_cover(corners[first : first + _CHUNK], first, shape) for first in firsts)
    return Coverage(*map(np.concatenate, zip(*parts, strict=True)))


def _cover(corners: np.ndarray, first: int, shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
    x, y = planes = np.array(corners.T, float, order="C") + _NUDGE
    areas = signed_areas(planes.T)
    top, left, right = _first(y.min(0), shape[0]), _first(x.min(0), shape[1]), _first(x.max(0), shape[1])
    heights = (_first(y.max(0), shape[0]) - top) * (areas != 0) * (left < right)
    faces, rows = _runs(top, heights)

    # Along a row, each corner's share is `start + slope * column`. The row is covered where none is negative.
    x, y, areas = x.take(faces, 1), y.take(faces, 1) - rows, areas[faces]
    starts = np.array([x[k - 2] * y[k - 1] - x[k - 1] * y[k - 2] for k in range(3)]) / areas
    slopes = np.array([y[k - 2] - y[k - 1] for k in range(3)]) / areas
    zeros = -starts / np.where(slopes == 0, 1, slopes)
    left = _first(np.where(slopes > 0, zeros, 0).max(0), shape[1])
    widths = (_first(np.where(slopes < 0, zeros, shape[1]).min(0), shape[1]) - left).clip(0)
    lines, steps = _runs(0 * left, widths)
    shares, along = np.empty((len(lines), 3), np.float32), steps.astype(np.float32)
    for share, start, slope in zip(shares.T, starts + slopes * left, slopes, strict=True):
        share[:] = start.astype(np.float32)[lines] + along * slope.astype(np.float32)[lines]
    return (rows * shape[1] + left)[lines] + steps, (first + faces)[lines], shares


def _first(places: np.ndarray, size: int) -> np.ndarray:
    """The first pixel after each place, from 0 to `size`."""
    return np.ceil(places).clip(0, size).astype(np.intp)


def _runs(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts on from each start. Gives the run that each number is in, and the numbers."""
    runs = np.repeat(np.arange(len(counts)), counts)
    return runs, np.arange(len(runs)) + (starts + counts - np.cumsum(counts))[runs]


def sample(
    picture: np.ndarray, places: np.ndarray, how: int = cv2.INTER_LINEAR, border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """The picture's values at (N, 2) columns and rows."""
    grid = np.zeros((len(places) // 1024 + 1, 1024, 2), np.float32)  # OpenCV takes no side over 32767
    grid.reshape(-1, 2)[: len(places)] = places
    found = cv2.remap(picture, grid, None, how, borderMode=border)
    return found.reshape(-1, *picture.shape[2:])[: len(places)]


def paint(picture: np.ndarray, corners: np.ndarray) -> None:
    """Draws (F, 3, 3 + C) triangles: each corner's column, row, depth and colour."""
    covered = cover(corners[..., :2], (picture.shape[0], picture.shape[1]))
    covered = covered.nearest(covered.blend(corners[..., 2]))
    picture[np.divmod(covered.pixels, picture.shape[1])] = covered.blend(corners[..., 3:])
