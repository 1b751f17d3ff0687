"""The supervised losses of the three stages."""

import torch
from torch import Tensor

from bodycast.photo import maps
from bodycast.photo.refining.agreement import signed_l1

TRUNCATION = 0.06
"""Crop units. The distance network only learns that anything farther is at least this far."""


def angle(first: Tensor, second: Tensor) -> Tensor:
    """(B, 1, H, W) radians between unit normals. The chord keeps the gradient finite, unlike acos."""
    chord = ((first - second).square().sum(1, keepdim=True) + 1e-6).sqrt()
    return 2 * torch.asin((chord / 2).clamp(max=0.999))


def normal_loss(predicted: Tensor, true: Tensor, mask: Tensor) -> Tensor:
    """1.25 times the angle, plus the L1 distance."""
    errors = 1.25 * angle(predicted, true) + (predicted - true).abs().sum(1, keepdim=True)
    return maps.masked_mean(errors, mask).mean()


def depth_loss(predicted: Tensor, true: Tensor, mask: Tensor) -> Tensor:
    """(B,) L1 on the front and the back depth, up to a common shift, and on their differences at four scales.

    A lean of the whole body counts for less. It is mostly the camera's pitch, which a cut-out barely shows,
    and would otherwise drown the errors of the limbs.
    """
    error = predicted - true
    error = error - maps.masked_mean(error[:, :1], mask)
    rows = torch.linspace(-1, 1, mask.shape[2], device=mask.device)[:, None]
    rows = rows - maps.masked_mean(rows, mask)
    lean = maps.masked_mean(error[:, :1] * rows, mask) / (maps.masked_mean(rows**2, mask) + 1e-6)
    error = error - 0.7 * lean * rows
    total = maps.masked_mean(error.abs(), mask)
    for step, weight in (1, 2.0), (3, 1.0), (9, 0.5), (27, 0.25):
        for axis in 2, 3:
            both = mask * mask.roll(step, axis)
            total = total + weight / 2 * maps.masked_mean((error - error.roll(step, axis)).abs(), both)
    return (total[:, 0] + 0.5 * total[:, 1]).flatten()


def mean_depth_loss(predicted: Tensor, true: Tensor, mask: Tensor, scene: Tensor) -> Tensor:
    """`depth_loss` at the scale of a whole person, or close-ups would count several times."""
    return (depth_loss(predicted, true, mask) / scene[:, 5].exp().clamp(min=1)).mean()


def scene_loss(predicted: Tensor, true: Tensor) -> Tensor:
    return (predicted - true).abs().mean()


def distance_loss(predicted: Tensor, true: Tensor) -> Tensor:
    return signed_l1(predicted, true.clamp(-TRUNCATION, TRUNCATION))
