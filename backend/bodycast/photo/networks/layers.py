"""The building blocks of the three networks."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bodycast.frozen import attend
from bodycast.photo.networks import backbone


def norm(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.GroupNorm(8, channels), nn.SiLU())


def zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """A layer that starts by adding nothing, which keeps deep stacks stable at a high learning rate."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def upsample(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2.0, mode="bilinear")


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        first, second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.body = nn.Sequential(norm(channels), first, norm(channels), zeroed(second))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class Attention(nn.Module):
    """A transformer layer over a feature map. A depthwise convolution tells it where things are."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.local = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.attend = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 3 * channels))
        self.gather = zeroed(nn.Linear(channels, channels))
        widen, narrow = nn.Linear(channels, 2 * channels), zeroed(nn.Linear(2 * channels, channels))
        self.mix = nn.Sequential(nn.LayerNorm(channels), widen, nn.GELU(), narrow)

    def forward(self, features: Tensor) -> Tensor:
        tokens = (features + self.local(features)).flatten(2).transpose(1, 2)
        query, key, value = self.attend(tokens).unflatten(-1, (3, -1, 64)).unbind(2)
        query, key = (F.rms_norm(vectors, (64,)).to(value.dtype).flatten(2) for vectors in (query, key))
        tokens = tokens + self.gather(attend(query, key, value.flatten(2), value.shape[2], scale=0.2))
        return (tokens + self.mix(tokens)).transpose(1, 2).unflatten(2, features.shape[2:])


def _positions(features: Tensor) -> Tensor:
    """(1, 32, H, W): sines and cosines of each pixel's place."""
    ranges = [torch.linspace(-1, 1, size, device=features.device) for size in features.shape[2:]]
    frequencies = 1.7 ** torch.arange(8, device=features.device).view(8, 1, 1, 1)
    angles = (torch.stack(torch.meshgrid(ranges, indexing="ij")) * frequencies).flatten(0, 1)
    return torch.cat([angles.sin(), angles.cos()])[None]


class UNet(nn.Module):
    """Convolutions at strides 2, 4 and 8, round a transformer at 16 that also reads the backbone."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], layers: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4 * inputs, widths[0], 3, padding=1)
        self.encoders = nn.ModuleList(Residual(width) for width in widths[:-1])
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.semantics = nn.Conv2d(backbone.CHANNELS, widths[-1], 1)
        self.place = nn.Conv2d(32, widths[-1], 1)
        self.core = nn.Sequential(*(Attention(widths[-1]) for _ in range(layers)))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decoders = nn.ModuleList(Residual(width) for width in widths[:-1])
        self.head = nn.Sequential(norm(widths[0]), zeroed(nn.Conv2d(widths[0], 4 * outputs, 3, padding=1)))

    def forward(self, pixels: Tensor, semantics: Tensor) -> tuple[Tensor, Tensor]:
        """The full-size output, and the transformer's features."""
        folded = F.pixel_unshuffle(pixels, 2).contiguous(memory_format=torch.channels_last)
        features, skips = self.stem(folded), []
        for encode, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encode(features))
            features = down(skips[-1])
        features = core = self.core(features + self.semantics(semantics) + self.place(_positions(features)))
        for level in reversed(range(len(skips))):
            features = self.decoders[level](upsample(self.ups[level](features)) + skips[level])
        hidden = self.head[0](features)
        with torch.autocast(pixels.device.type, enabled=False):  # half precision would terrace the depth
            return F.pixel_shuffle(self.head[1](hidden.float()), 2), core


class Hourglass(nn.Module):
    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        self.before, self.after = Residual(channels), Residual(channels)
        self.inner = Hourglass(channels, depth - 1) if depth else nn.Identity()
        self.is_core = not depth

    def forward(self, features: Tensor) -> Tensor:
        features = self.before(features)
        if not self.is_core:
            features = features + upsample(self.inner(F.avg_pool2d(features, 2)))
        return self.after(features)
