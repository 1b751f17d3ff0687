"""Carves the detail of the normals into the depth, which the depth network leaves soft."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from bodycast.photo import maps
from bodycast.photo.estimate import Estimate

_REACH = 6.0
"""Pixels. Features smaller than this come from the normals, and larger ones from the depth."""
_ITERATIONS = 60


def integrate(depth: Tensor, normals: Tensor, mask: Tensor) -> Tensor:
    """The (H, W) depth, in pixels, that best agrees with both `depth` and the (3, H, W) normals.

    A screened Poisson problem, solved by conjugate gradients. Neighbours are not tied together where the
    surface is seen edge on or the depth jumps.
    """
    weights, misfits = [], []
    for axis in 0, 1:
        count = depth.shape[axis] - 1
        between = (normals.narrow(axis + 1, 0, count) + normals.narrow(axis + 1, 1, count)) / 2
        facing = (-between[2]).clamp(min=0.15)
        misfits.append(between[1 - axis] / facing - depth.diff(dim=axis))
        both = mask.narrow(axis, 0, count) * mask.narrow(axis, 1, count)
        weights.append(both * facing**2 / (1 + (misfits[-1] * facing / 0.8) ** 4))

    def pull(differences: list[Tensor]) -> Tensor:
        down, across = (weight * difference for weight, difference in zip(weights, differences, strict=True))
        return -F.pad(down, (0, 0, 1, 1)).diff(dim=0) - F.pad(across, (1, 1)).diff(dim=1)

    change = torch.zeros_like(depth)
    residual = direction = pull(misfits)
    for _ in range(_ITERATIONS):
        response = direction / _REACH**2 + pull([direction.diff(dim=0), direction.diff(dim=1)])
        energy = residual.square().sum() + 1e-20
        stride = energy / ((direction * response).sum() + 1e-20)
        change, residual = change + stride * direction, residual - stride * response
        direction = residual + residual.square().sum() / energy * direction
    return depth + change


def sharpen(estimate: Estimate) -> Estimate:
    """The front gains the normals' detail. Nobody saw the back, so its detail is noise, and is smoothed."""
    pixels = estimate.mask.shape[2] / 2
    front = integrate(estimate.depths[0, 0] * pixels, estimate.normals[0], estimate.mask[0, 0]) / pixels
    back = maps.box(maps.box(maps.extend(estimate.depths[:, 1:], estimate.mask)))
    return replace(estimate, depths=torch.cat([front[None, None], back], 1))
