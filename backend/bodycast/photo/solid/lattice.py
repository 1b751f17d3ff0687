"""A coarse copy of a volume, in which to plan changes, and the means to carry them out in the volume."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, special

from bodycast.photo import frustum
from bodycast.photo.solid.surface import bridge
from bodycast.photo.solid.volume import Volume

CRUMB = 4e-5
"""Cubic metres."""
_GAP = 1.0
"""Fine cells to each side of a cut. With fewer, marching cubes joins the sides across a diagonal."""
_BLUR = 0.9
"""Coarse cells."""
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


@dataclass(frozen=True, eq=False)
class Lattice:
    """Every `stride`-th cell, and an empty rim. Points are in camera axes, and `scale` to a crop unit."""

    volume: Volume
    perspective: float
    scale: float
    stride: int

    @property
    def step(self) -> float:
        return self.stride * self.volume.cell * self.scale

    @cached_property
    def distances(self) -> np.ndarray:
        """In coarse cells."""
        few = self.volume.distances[:: self.stride, :: self.stride, :: self.stride]
        return np.pad(few / self.stride, 1, constant_values=2)

    @cached_property
    def solidity(self) -> np.ndarray:
        """From 1 inside to 0 outside. It is faint just outside, for cloth thinner than a cell."""
        near = ndimage.binary_dilation(self.distances < 0.4) & (self.distances < 1)
        return (0.5 - self.distances).clip(0.05, 1) * near

    @cached_property
    def cells(self) -> np.ndarray:
        """(N, 3), those with any solidity."""
        return np.argwhere(self.solidity)

    def to_points(self, cells: np.ndarray) -> np.ndarray:
        seen = (cells[:, [1, 0, 2]] - 1) * (self.step / self.scale) + self.volume.origin
        return frustum.from_frustum(seen, self.perspective) * self.scale

    def to_cells(self, points: np.ndarray) -> np.ndarray:
        seen = frustum.to_frustum(points / self.scale, self.perspective)
        return ((seen - self.volume.origin) * (self.scale / self.step) + 1)[:, [1, 0, 2]]

    def is_inside(self, points: np.ndarray) -> np.ndarray:
        fine = (self.to_cells(points) - 1) * self.stride
        return ndimage.map_coordinates(self.volume.distances, fine.T, order=0, cval=1) < 0

    def surface(self) -> tuple[np.ndarray, np.ndarray]:
        """Evenly spread points, and their normals."""
        grid = self.distances
        near = self.cells[np.abs(grid[*self.cells.T] + 0.1) < 0.5]
        slopes = np.stack(
            [grid[*(near + step).T] - grid[*(near - step).T] for step in np.eye(3, dtype=int)], 1
        )
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True).clip(1e-6)
        return self.to_points(near - slopes * grid[*near.T][:, None]), slopes[:, [1, 0, 2]]

    def add_rod(self, start: np.ndarray, end: np.ndarray, radius: float) -> None:
        """Between two places in the lattice. This changes the volume, which only a new lattice will see."""
        ends = (np.array([start, end]) - 1) * self.stride
        if ends.min() > 0 and (ends < self.volume.distances.shape).all():
            bridge(self.volume.distances, ends[0], ends[1], radius * self.stride / self.step)

    def cut(self, sides: np.ndarray, spared: np.ndarray, rounding: np.ndarray) -> None:
        """Open a gap in the volume.

        Args:
            sides: For each of `cells`, 1 on one side of the gap and -1 on the other.
            spared: For each, how far it is past the gap's end, or a negative distance.
            rounding: For each, how far the gap's edges are rounded off.
        """
        signs = np.zeros(self.distances.shape, np.int8)
        signs[*self.cells.T] = own = np.sign(sides) * (spared < 2 * self.step)
        facing = [own * signs[*(self.cells + step).T] < 0 for step in np.eye(3, dtype=int)]
        if not len(border := self.cells[np.any(facing, 0)]):
            return
        low, high = (border.min(0) - 4).clip(0), np.minimum(border.max(0) + 6, self.distances.shape)
        box, boxed = tuple(map(slice, low, high)), ((self.cells >= low) & (self.cells < high)).all(1)
        fields = np.zeros((4, *(high - low)), np.float32)
        values = np.stack([sides, spared, rounding, np.ones(len(sides))])
        fields[:, *(self.cells[boxed] - low).T] = values[:, boxed]
        fields = ndimage.gaussian_filter(fields * self.solidity[box], _BLUR, axes=(1, 2, 3), truncate=2.5)
        lead, closing, rounding = fields[:3] / fields[3].clip(1e-9)
        # Blurring a step gives the error function of the distance from it.
        across = special.erfinv(0.995 * lead) * np.float32(2**0.5 * _BLUR * self.stride)
        closing = closing.clip(0) * np.float32(2 * self.stride / self.step)
        near = (np.abs(lead) < 0.985) & (closing < 4 * self.stride) & (fields[3] > 1e-4)
        blocks = np.argwhere(ndimage.maximum_filter(near, 2, origin=-1)[:-1, :-1, :-1])

        offsets, blend, tilts = _trilinear(self.stride)
        corners = tuple((blocks[:, None] + _CORNERS).transpose(2, 0, 1))
        across = across[corners]
        width = _GAP * np.linalg.norm(across @ tilts, axis=0).clip(0.7)
        across, closing = across @ blend, closing[corners] @ blend
        gap = width - np.abs(across) - closing
        fine = ((blocks + low - 1) * self.stride).T[..., None] + offsets.T[:, None]
        fine = np.ravel_multi_index(tuple(fine), self.volume.distances.shape, mode="clip")
        solid = self.volume.distances.take(fine)
        radius = (rounding[corners] @ blend * (self.stride / self.step)).clip(0.1)
        bevel = (radius - np.abs(solid - gap)).clip(0) ** 2 / (4 * radius)
        bevel *= (1 + np.minimum(solid, gap) / radius).clip(0, 1)
        self.volume.distances.put(fine, np.maximum(solid, gap) + bevel)
        banks = (closing == 0) & (gap > -1.5)
        self._snip(fine[banks & (across > 0)], fine[banks & (across <= 0)])
        self._sweep(low, high)

    def _snip(self, ours: np.ndarray, theirs: np.ndarray) -> None:
        """Empties those of `ours` that touch one of `theirs`, if only by a corner. Both are flat indices."""
        grid = self.volume.distances
        ours, others = ours[grid.take(ours) < 0], np.zeros(grid.size, bool)
        others[theirs] = grid.take(theirs) < 0
        steps = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ (grid[0].size, grid.shape[2], 1)
        grid.put(ours[others.take(ours[:, None] + steps, mode="clip").any(1)], 0.1)

    def _sweep(self, low: np.ndarray, high: np.ndarray) -> None:
        """Drops the crumbs of a cut from a box. Joining them on again could close the gap."""
        box = self.volume.distances[*map(slice, (low - 1).clip(0) * self.stride, (high - 1) * self.stride)]
        pieces, count = ndimage.label(solid := box < 0)
        crumbs = (
            np.bincount(own := pieces[solid], minlength=count + 1) * (self.step / self.stride) ** 3 < CRUMB
        )
        for axis in range(3):
            crumbs[pieces.take([0, -1], axis)] = False
        box[np.unravel_index(np.flatnonzero(solid)[crumbs[own]], box.shape)] *= -1


def _trilinear(stride: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A block's (K, 3) fine cells, and what takes its 8 corners to their values and their 3 slopes."""
    offsets = np.indices((stride,) * 3).reshape(3, -1).T
    factors = np.where(_CORNERS[:, None], offsets / stride, 1 - offsets / stride)
    tilts = [
        np.delete(factors, axis, 2).prod(2) * (2 * _CORNERS[:, [axis]] - 1) / stride for axis in range(3)
    ]
    return offsets, factors.prod(2).astype(np.float32), np.array(tilts, np.float32)
