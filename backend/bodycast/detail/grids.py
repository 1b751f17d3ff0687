"""Ways to edit a part of a `Volume`."""

import numpy as np
import torch
from torch.nn import functional as F

from bodycast.photo.solid.volume import Volume

AXES = [1, 0, 2]
"""Between x, y, z and a grid's indices, either way."""


def within(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The numbers of the (N, 3) points that lie in a box."""
    inside = [(each > least) & (each < most) for each, least, most in zip(points.T, low, high, strict=True)]
    return np.flatnonzero(np.logical_and.reduce(inside))


def resized(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    values = torch.from_numpy(np.ascontiguousarray(grid, np.float32))[None, None]
    return F.interpolate(values, shape, mode="trilinear", align_corners=True)[0, 0].numpy()


def grown(volume: Volume, low: np.ndarray, high: np.ndarray) -> Volume:
    """The volume if its grid reaches from `low` to `high`, or else a copy that does."""
    last = volume.origin + (np.array(volume.distances.shape)[AXES] - 1) * volume.cell
    before, after = (
        np.ceil(gap.clip(0) / volume.cell).astype(int) for gap in (volume.origin - low, high - last)
    )
    if not (before.any() or after.any()):
        return volume
    grid = np.pad(volume.distances, np.column_stack([before, after])[AXES], constant_values=5)
    return Volume(grid, volume.origin - before * volume.cell, volume.cell)


def block(volume: Volume, low: np.ndarray, high: np.ndarray) -> Volume:
    """The part between two corners. Writing to it changes `volume`."""
    first, last = np.rint((np.array([low, high]) - volume.origin) / volume.cell).clip(0).astype(int)
    grid = volume.distances[tuple(map(slice, first[AXES], last[AXES] + 1))]
    return Volume(grid, volume.origin + first * volume.cell, volume.cell)


def lattice(volume: Volume, step: float = 0) -> np.ndarray:
    """(rows, columns, depths, 3) points from corner to corner: the grid's, or fewer if `step` is longer."""
    thinning = volume.cell / max(step, volume.cell)
    axes = [
        np.linspace(0, n - 1, round((n - 1) * thinning) + 1, dtype=np.float32) for n in volume.distances.shape
    ]
    y, x, z = np.meshgrid(*axes, indexing="ij")
    return np.stack([x, y, z], -1) * np.float32(volume.cell) + volume.origin.astype(np.float32)


def fronts(volume: Volume, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (N, 2 or 3) points, the depth of the nearest solid, or NaN, and its thickness."""
    x, y = np.rint((points[:, :2] - volume.origin[:2]) / volume.cell).astype(int).T
    rows, columns = volume.distances.shape[:2]
    solid = volume.distances[y.clip(0, rows - 1), x.clip(0, columns - 1)] < 0
    first = np.where(solid.any(1), solid.argmax(1), np.nan)
    entries = np.diff(solid, axis=1, prepend=False) & solid
    thickness = (solid & (entries.cumsum(1) == 1)).sum(1)
    return volume.origin[2] + (first - 0.5) * volume.cell, thickness * volume.cell
