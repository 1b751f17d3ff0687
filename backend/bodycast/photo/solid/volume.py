"""Fills a grid with the signed distance, asking the network only near the surface."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from bodycast.devices import fast
from bodycast.photo import maps
from bodycast.photo.estimate import Estimate
from bodycast.photo.solid.completion import Completion
from bodycast.photo.solid.field import Field

_COARSEST = 128
"""Grids up to this resolution are evaluated everywhere behind the mask."""
_BAND = 1.6
"""Cells of a finer grid, to each side of the surface, in which it is evaluated afresh."""
_DETAILED, _FINE_CELL = 0.03, 0.006
"""Crop units. This far behind the visible surface all is smoothed later, so finer cells are wasted."""
_UNSEEN, _FLAKE = 0.1, 0.035
"""That much farther behind, a thinner layer is a guess at hair or a coat, and would hang in rags."""
_CHUNK, _ROWS = 8192, 8
"""Points and rows of the grid that a processor takes at a time, so that they stay in its cache."""
_MARGINS = -0.015, 0.05
_HOPELESS = 0.03
"""So far beyond the limits, the network is not asked."""
_SPARE = 0.025
"""Room in front for the fingers and the nose, which saves copying the grid when they are added."""


@dataclass(frozen=True)
class Volume:
    distances: np.ndarray
    """Indexed by y, x and z, in cells; negative inside. It is large, so each stage edits it in place."""
    origin: np.ndarray
    """The x, y and z of the first cell, in the space of `bodycast.photo.frustum`."""
    cell: float


def refine_grid(
    distance: Callable[[Tensor], Tensor], wanted: Tensor, depth: int, levels: int, fine: Tensor | None = None
) -> Tensor:
    """A (rows, columns, depth) grid of `distance`, which maps (N, 3) indices to distances in cells.

    It is exact near the surface and interpolated elsewhere. Columns that are not `wanted` are outside.
    Each size must be one more than a multiple of 2**levels. The last level stops at each column's
    depth index `fine`.
    """
    coarsest = [(size - 1) // 2**levels + 1 for size in (*wanted.shape, depth)]
    grid = torch.zeros(coarsest, device=wanted.device)
    for stride in (2**level for level in range(levels, -1, -1)):
        if stride < 2**levels:
            grid = _doubled(grid)
        columns = maps.grown(wanted[None].float(), stride - 1)[0, ::stride, ::stride] > 0
        grid.clamp_(min=torch.where(columns, -torch.inf, 0.5 * stride)[..., None])
        last = torch.where(columns, fine if fine is not None and levels and stride == 1 else depth, -1)
        for chunk in _near(grid, _BAND * stride, last).split(_CHUNK if grid.is_cpu else 128 * _CHUNK):
            grid[chunk.unbind(1)] = distance(chunk * stride)
    return grid


def _doubled(grid: Tensor) -> Tensor:
    """With the mean of each two neighbours between them, along every axis."""
    finer = grid.new_empty([2 * size - 1 for size in grid.shape])
    rows = _ROWS if grid.is_cpu else len(grid)
    for first in range(0, max(len(grid) - 1, 1), rows):
        old, new = grid[first : first + rows + 1], finer[2 * first : 2 * (first + rows) + 1]
        new[::2, ::2, ::2] = old
        for known in new[::2, ::2].movedim(2, 0), new[::2].movedim(1, 0), new:
            torch.lerp(known[:-1:2], known[2::2], 0.5, out=known[1::2])
    return finer


def _near(grid: Tensor, band: float, last: Tensor) -> Tensor:
    """(N, 3) the cells within `band` of the surface, as far as each column's `last` depth index."""
    found, rows = [], _ROWS if grid.is_cpu else len(grid)
    for first in range(0, len(grid), rows):
        cells = (grid[first : first + rows].abs() < band).nonzero()
        cells[:, 0] += first
        found.append(cells[cells[:, 2] <= last[cells[:, 0], cells[:, 1]]])
    return torch.cat(found)


def without_flakes(grid: np.ndarray, start: np.ndarray, thickness: int) -> np.ndarray:
    """Past each column's depth index `start`, keeps what is `thickness` cells deep and nearly as wide."""
    block = np.ones((max(2 * thickness // 3, 1), max(thickness, 1)), np.uint8)
    for layer, first in zip(grid, start, strict=True):
        thick = cv2.erode(cv2.dilate(layer, block), block, anchor=[(n - 1) // 2 for n in block.shape[::-1]])
        np.copyto(layer, thick, where=np.arange(grid.shape[2]) > first[:, None])
    return grid


def _limits(estimate: Estimate) -> Tensor:
    """(1, 2, H, W) depths that the solid must lie between. Far from the body, the network is guessing."""
    outwards = torch.tensor([-1.0, 1.0]).to(estimate.mask).view(2, 1, 1)
    reach = maps.grown(torch.where(estimate.mask > 0, estimate.depths * outwards, -9), 4)
    return maps.extend(reach, (reach[:, :1] > -9).float()) * outwards + torch.tensor(_MARGINS).to(reach).view(
        2, 1, 1
    )


@torch.inference_mode()
def signed_distances(
    field: Field, estimate: Estimate, resolution: int, completion: Completion | None = None, span: float = 2
) -> Volume:
    """`resolution` cells cover `span`, or a completed person if that is more. Only their box is filled."""
    mask, pixels = estimate.mask, estimate.visible_points()[:, :2]
    depths = estimate.depths[0][:, mask[0, 0] > 0]
    low = np.append(pixels.min(0), float(depths.min()) + _MARGINS[0] - _SPARE)
    high = np.append(pixels.max(0), float(depths.max()) + _MARGINS[1])
    if completion:
        low, high = np.minimum(low, completion.box[0]), np.maximum(high, completion.box[1])
    cell = max(span, high[1] - low[1]) / resolution
    low, high = low - cell * np.array([4, 4, 1]), high + cell * np.array([4, 4, 1])
    levels = max(int(np.ceil(np.log2(resolution / _COARSEST))), 0)
    counts = (np.ceil((high - low) / cell / 2**levels).astype(int) * 2**levels + 1).tolist()
    x, y, z = (
        float(start) + cell * torch.arange(n, device=mask.device)
        for start, n in zip(low, counts, strict=True)
    )

    lattice = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).view(1, -1, 2)
    shown = completion.within(lattice) if completion else lattice
    completed = (shown != lattice)[0].any(1)
    nearest, farthest = maps.sample(_limits(estimate), shown)[0].T
    outlined = maps.sample(maps.box(maps.box(mask, 5), 5), shown).flatten() > 0.02
    wanted = (outlined | completed).view(len(y), len(x))
    asked = maps.grown(wanted[None].float(), 2**levels - 1).flatten() > 0
    if completion:
        asked &= ~completed | (outlined & (completion.share(lattice[0]) < 1))
    rays, ray_of = field(shown[0, asked]), asked.cumsum(0) - 1

    def distance(index: Tensor) -> Tensor:
        column, depth = index[:, 0] * len(x) + index[:, 1], z[index[:, 2]]
        distances = torch.maximum(nearest[column] - depth, depth - farthest[column])
        distances.masked_fill_(~asked[column], 1)
        near = (distances < _HOPELESS).nonzero()[:, 0]
        with fast(mask.device):
            distances[near] = rays(ray_of[column[near]], depth[near]).maximum(distances[near])
        if completion:
            points = torch.column_stack([lattice[0, column], depth])
            distances = completion.extend(distances.clamp(max=0.06), points)
        return distances / cell

    front = maps.grown(maps.extend(estimate.depths[:, :1], mask), 4)
    fine = (maps.sample(front, shown).view(wanted.shape) + _DETAILED - float(low[2])) / cell
    grid = refine_grid(distance, wanted, len(z), levels, fine if cell < _FINE_CELL else None)
    unseen = (fine + _UNSEEN / cell).masked_fill(completed.view(wanted.shape), torch.inf)
    return Volume(without_flakes(grid.cpu().numpy(), unseen.cpu().numpy(), round(_FLAKE / cell)), low, cell)
