"""Filters for (B, C, H, W) maps that are only known inside a mask."""

from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """(B, C, 1, 1)."""
    return (values * mask).sum((2, 3), keepdim=True) / mask.sum((2, 3), keepdim=True).clamp(min=1)


def box(values: Tensor, size: int = 3) -> Tensor:
    """The mean of each square, with zeros beyond the edge."""
    return _over_squares(F.pad(values, (size // 2,) * 4), size, torch.add) / size**2


def grown(values: Tensor, pixels: float) -> Tensor:
    """The greatest value within so many pixels along both axes."""
    reach = round(pixels)
    return _over_squares(F.pad(values, (reach,) * 4, value=-torch.inf), 2 * reach + 1, torch.maximum)


def _over_squares(values: Tensor, size: int, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """By shifted copies, which on a processor are several times as fast as pooling."""
    for axis in -2, -1:
        count = values.shape[axis] - size + 1
        values = reduce(combine, (values.narrow(axis, shift, count) for shift in range(size)))
    return values


def spread(values: Tensor, mask: Tensor, cell: int) -> Tensor:
    """The local mean of the masked values, over about four cells of `cell` pixels. Zero far outside."""
    coarse = box(box(F.avg_pool2d(torch.cat([values * mask, mask], 1), cell)))
    return F.interpolate(coarse[:, :-1] / (coarse[:, -1:] + 1e-5), scale_factor=float(cell), mode="bilinear")


def extend(values: Tensor, mask: Tensor) -> Tensor:
    """The values inside the mask, continued outside it."""
    cover = box(mask)
    beside = torch.where(cover > 0.01, box(values * mask) / (cover + 1e-6), spread(values, mask, 8))
    return torch.where(mask > 0.5, values, beside)


def sample(maps: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """(B, P, C) values under (B, P, 2 or 3) points of `bodycast.photo.frustum`."""
    grid = torch.stack([points[..., 0] * (maps.shape[2] / maps.shape[3]), points[..., 1]], -1)
    values = F.grid_sample(maps.float(), grid[:, None], mode, padding_mode="border", align_corners=False)
    return values[:, :, 0].transpose(1, 2)
