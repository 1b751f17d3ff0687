"""Fills a grid with the signed distance, asking the network only near the surface."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from bodycast.photo import maps
from bodycast.photo.completion import Completion
from bodycast.photo.estimate import Estimate
from bodycast.photo.field import Field

_COARSEST = 128
"""Grids up to this resolution are evaluated everywhere behind the mask."""
_BAND = 1.6
"""Cells of a finer grid, to each side of the surface, in which it is evaluated afresh."""
_DETAILED, _FINE_CELL = 0.03, 0.006
"""Crop units. This far behind the visible surface all is smoothed later, so finer cells are wasted."""
_UNSEEN, _FLAKE = 0.1, 0.035
"""That much farther behind, a thinner layer is a guess at hair or a coat, and would hang in rags."""
_CHUNK = 8192
_MARGINS = -0.015, 0.05


@dataclass(frozen=True)
class Volume:
    distances: np.ndarray
    """Indexed by y, x and z, in cells; negative inside."""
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
    grid = torch.zeros(1, 1, 1, device=wanted.device)
    for stride in (2**level for level in range(levels, -1, -1)):
        shape = [(size - 1) // stride + 1 for size in (*wanted.shape, depth)]
        grid = F.interpolate(grid[None, None], shape, mode="trilinear", align_corners=True)[0, 0]
        columns = F.max_pool2d(wanted[None].float(), 2 * stride - 1, stride, stride - 1)[0] > 0
        grid[~columns] = grid[~columns].clamp(min=0.5 * stride)
        near = ((grid < _BAND * stride) & (grid > -_BAND * stride) & columns[..., None]).nonzero()
        if fine is not None and levels and stride == 1:
            near = near[near[:, 2] <= fine[near[:, 0], near[:, 1]]]
        for chunk in near.split(_CHUNK if grid.is_cpu else 64 * _CHUNK):
            grid[chunk.unbind(1)] = distance(chunk * stride)
    return grid


def without_flakes(grid: np.ndarray, start: np.ndarray, thickness: int) -> np.ndarray:
    """Past each column's depth index `start`, keeps what is `thickness` cells deep and nearly as wide."""
    thick = ndimage.grey_closing(grid, (1, max(2 * thickness // 3, 1), max(thickness, 1)))
    return np.where(np.arange(grid.shape[2]) > start[..., None], thick, grid)


def _limits(estimate: Estimate) -> Tensor:
    """(1, 2, H, W) depths that the solid must lie between. Far from the body, the network is guessing."""
    outwards = torch.tensor([-1.0, 1.0]).to(estimate.mask).view(2, 1, 1)
    reach = F.max_pool2d(torch.where(estimate.mask > 0, estimate.depths * outwards, -9), 9, 1, 4)
    return maps.extend(reach, (reach[:, :1] > -9).float()) * outwards + torch.tensor(_MARGINS).to(reach).view(
        2, 1, 1
    )


@torch.inference_mode()
def signed_distances(
    field: Field, estimate: Estimate, resolution: int, completion: Completion | None = None
) -> Volume:
    """`resolution` cells span the crop's height, or a completed person's. Only their box is covered."""
    mask, pixels = estimate.mask, estimate.visible_points()[:, :2]
    depths = estimate.depths[0][:, mask[0, 0] > 0]
    low = np.append(pixels.min(0), float(depths.min()) + _MARGINS[0])
    high = np.append(pixels.max(0), float(depths.max()) + _MARGINS[1])
    if completion:
        low, high = np.minimum(low, completion.box[0]), np.maximum(high, completion.box[1])
    cell = max(2, high[1] - low[1]) / resolution
    low, high = low - cell * np.array([4, 4, 1]), high + cell * np.array([4, 4, 1])
    levels = max(int(np.ceil(np.log2(resolution / _COARSEST))), 0)
    counts = (np.ceil((high - low) / cell / 2**levels).astype(int) * 2**levels + 1).tolist()
    x, y, z = (
        float(start) + cell * torch.arange(n, device=mask.device)
        for start, n in zip(low, counts, strict=True)
    )

    lattice = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).view(1, -1, 2)
    shown = completion.within(lattice) if completion else lattice
    rays, completed = field(shown[0]), (shown != lattice)[0].any(1)
    nearest, farthest = maps.sample(_limits(estimate), shown)[0].T
    outlined = maps.sample(maps.box(maps.box(mask, 5), 5), shown).flatten() > 0.02

    def distance(index: Tensor) -> Tensor:
        column, depth = index[:, 0] * len(x) + index[:, 1], z[index[:, 2]]
        beyond = torch.maximum(nearest[column] - depth, depth - farthest[column])
        distances = rays(column, depth).maximum(beyond)
        if completion:
            seen = torch.where(completed[column] & ~outlined[column], 1, distances).clamp(max=0.06)
            distances = completion.extend(seen, torch.column_stack([lattice[0, column], depth]))
        return distances / cell

    wanted = (outlined | completed).view(len(y), len(x))
    front = F.max_pool2d(maps.extend(estimate.depths[:, :1], mask), 9, 1, 4)
    fine = (maps.sample(front, shown).view(wanted.shape) + _DETAILED - float(low[2])) / cell
    grid = refine_grid(distance, wanted, len(z), levels, fine if cell < _FINE_CELL else None)
    unseen = (fine + _UNSEEN / cell).masked_fill(completed.view(wanted.shape), torch.inf)
    return Volume(without_flakes(grid.cpu().numpy(), unseen.cpu().numpy(), round(_FLAKE / cell)), low, cell)
