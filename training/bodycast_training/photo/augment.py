"""Makes clean renders look like photos that a camera took and a segmenter cut out."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from bodycast.photo import maps
from bodycast_training import processes
from bodycast_training.photo.batches import Batch

_alone = ContextVar("alone", default=False)


def _draw(random: Callable[..., Tensor], like: Tensor, *shape: int) -> Tensor:
    """This process's share of a draw for the whole batch, so that the number of processes changes nothing."""
    if _alone.get():
        return random(len(like), *shape, device=like.device)
    batch = len(like) * processes.count()
    return random(batch, *shape, device=like.device)[processes.share(batch)]


def uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """(B, channels, 1, 1)."""
    return low + (high - low) * _draw(torch.rand, like, channels, 1, 1)


def chance(like: Tensor, odds: float) -> Tensor:
    return (uniform(like, 0, 1) < odds).float()


def blotches(like: Tensor, cell: int, channels: int = 1) -> Tensor:
    """Smooth noise of the same size as `like`."""
    noise = _draw(torch.randn, like, channels, like.shape[2] // cell, like.shape[3] // cell)
    return F.interpolate(noise, scale_factor=float(cell), mode="bilinear")


def mirror(batch: Batch, first: int = 0) -> Batch:
    """Every second sample, the odd ones if `first` is odd, left to right."""
    chosen = slice((first + processes.rank() * len(batch.mask)) % 2, None, 2)

    def flipped(values: Tensor, axis: int | None, picture: bool) -> Tensor:
        result = values.clone()
        if picture:
            result[chosen] = values[chosen].flip(-1)
        if axis is not None:
            result[chosen].select(axis, 0).neg_()
        return result

    names = ["picture", "mask", "depths", *["hint"] * (batch.hint is not None)]
    plain = {name: flipped(getattr(batch, name), None, True) for name in names}
    signed = {name: flipped(getattr(batch, name), -1, False) for name in ("points", "scene")}
    return replace(batch, normals=flipped(batch.normals, 1, True), **plain, **signed)


def _blur(picture: Tensor, sigma: Tensor) -> Tensor:
    """A Gaussian with its own width for each picture."""
    taps = torch.exp(-0.5 * (torch.arange(-4, 5, device=sigma.device) / sigma) ** 2)
    taps = (taps / taps.sum(3, keepdim=True)).repeat_interleave(picture.shape[1], 0)
    planes = F.pad(picture, (4, 4, 4, 4), mode="replicate").flatten(0, 1)[None]
    with torch.autocast(picture.device.type, enabled=False):
        for kernel in taps.mT, taps:
            planes = F.conv2d(planes, kernel, groups=len(taps))
    return planes.reshape(picture.shape)


def photograph(picture: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The picture with a camera's faults, and the mask with a segmenter's."""
    background = uniform(mask, 0, 1) + uniform(mask, -0.1, 0.1, 3) + 0.2 * blotches(mask, 32)
    picture = torch.lerp(background.clamp(0, 1), picture, mask)
    picture = picture * torch.exp(uniform(mask, 0, 0.12) * blotches(mask, 64) + uniform(mask, -0.05, 0.05, 3))
    grey = picture.mean(1, keepdim=True)
    picture = grey + (picture - grey) * uniform(mask, 0.6, 1.2) * (1 - chance(mask, 0.04))
    picture = picture.clamp(1e-3, 1) ** torch.exp(uniform(mask, -0.3, 0.3))
    picture = picture + uniform(mask, -0.05, 0.07) * (1 - picture)
    picture = picture + uniform(mask, 0, 1) ** 3 * 0.04 * (blotches(mask, 2) + 0.4 * blotches(mask, 8, 3))
    picture = _blur(picture, 0.35 + 1.5 * uniform(mask, 0, 1) ** 3)
    picture = picture + chance(mask, 0.3) * uniform(mask, 0, 1.2) * (picture - maps.box(picture))
    picture = picture + uniform(mask, 0, 1) ** 2 * 0.015 * _draw(torch.randn, mask, *mask.shape[1:])

    error = 0.14 * blotches(mask, 16) + uniform(mask, 0, 0.12) * blotches(mask, 2) + uniform(mask, -0.2, 0.2)
    soft = _blur(mask, uniform(mask, 0.7, 2.5))
    rough = (soft > 0.5 + error.clamp(-0.42, 0.42)).float()
    return picture.clamp(0, 1), torch.lerp(mask, rough, chance(mask, 0.65))


def photograph_alone(picture: Tensor, mask: Tensor, seed: int) -> Tensor:
    """The picture of `photograph`, the same in whichever process."""
    context = copy_context()
    context.run(_alone.set, True)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return context.run(photograph, picture, mask)[0]
