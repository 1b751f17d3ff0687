"""Picture to normals, picture and normals to depth, and depth to a signed distance.

Pictures are (B, 3, H, W) sRGB from 0 to 1, masks are (B, 1, H, W) of zeros and ones, normals are in
OpenCV's camera axes, and lengths are those of `bodycast.photo.frustum`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bodycast.photo import maps
from bodycast.photo.networks.hint import Advice, HintNet
from bodycast.photo.networks.layers import Hourglass, UNet, norm, zeroed


@dataclass(frozen=True)
class Sizes:
    crop: tuple[int, int]
    """Height and width in pixels, multiples of 64."""
    widths: tuple[int, ...]
    """Channels of the U-Nets at strides 2, 4, 8 and 16."""
    normal_layers: int
    depth_layers: int
    hourglass_width: int
    hourglass_stacks: int
    mlp: tuple[int, ...]
    """Hidden widths of the distance decoder."""
    depth_only: bool
    """Whether the distance network sees the front depth alone, or also the back depth and the normals."""


def cut_out(picture: Tensor, mask: Tensor) -> Tensor:
    """The picture that all networks see: the person on middle grey."""
    return 0.5 + (picture - 0.5) * mask


class NormalNet(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.unet = UNet(4, 3, sizes.widths, sizes.normal_layers)

    def forward(self, picture: Tensor, mask: Tensor, semantics: Tensor) -> Tensor:
        raw = self.unet(torch.cat([4 * picture - 2, mask], 1), semantics)[0]
        return F.normalize(torch.cat([raw[:, :2], raw[:, 2:] - 1], 1), dim=1)


class DepthNet(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.unet = UNet(7, 2, sizes.widths, sizes.depth_layers)
        width = sizes.widths[-1]
        self.scene = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 128), nn.GELU(), zeroed(nn.Linear(128, 6))
        )

    def forward(
        self, picture: Tensor, mask: Tensor, normals: Tensor, semantics: Tensor
    ) -> tuple[Tensor, Tensor]:
        """(B, 2, H, W) depth of the nearest and the farthest surface, and (B, 6) for `Scene.from_vector`."""
        raw, core = self.unet(torch.cat([4 * picture - 2, mask, 2 * normals * mask], 1), semantics)
        depths = 0.1 * torch.cat([raw[:, :1], raw[:, 1:] + 1], 1)
        pooled = maps.masked_mean(core.float(), F.avg_pool2d(mask, 16)).flatten(1)
        return depths - maps.masked_mean(depths[:, :1], mask), 0.2 * self.scene(pooled).float()


class DistanceNet(nn.Module):
    """A stacked hourglass describes each pixel's column, and an MLP finds the distance along it."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.depth_only = sizes.depth_only
        width, surfaces = sizes.hourglass_width, 1 if sizes.depth_only else 2
        self.encoder = nn.Sequential(
            nn.Conv2d(8, 32, 4, 2, 1),
            norm(32),
            nn.Conv2d(32, width, 4, 2, 1),
            *(Hourglass(width, 4) for _ in range(sizes.hourglass_stacks)),
            nn.GroupNorm(8, width),
        )
        inputs = width + 8 * surfaces
        self.hidden = nn.ModuleList(
            nn.Linear(inputs + before, after)
            for before, after in zip((0, *sizes.mlp), sizes.mlp, strict=False)
        )
        self.output = zeroed(nn.Linear(sizes.mlp[-1], 1))

    def encode(
        self, depths: Tensor, normals: Tensor, mask: Tensor, advice: Advice | None = None
    ) -> tuple[Tensor, Tensor]:
        """Features at a quarter of the size, and the depths and outline at full size."""
        depths = maps.extend(depths, mask)
        relief = torch.tanh(30 * (depths - maps.spread(depths, mask, 4)))
        front, back = 5 * depths[:, :1], 5 * depths[:, 1:]
        extra = torch.cat([back - front, relief[:, 1:], normals], 1) * (not self.depth_only)
        pixels = torch.cat([mask, front, relief[:, :1], extra], 1) * mask
        features = self.encoder[:3](pixels.contiguous(memory_format=torch.channels_last))
        surfaces = [depths, maps.box(mask), maps.box(maps.box(mask, 5), 5)]
        if advice:
            features, surfaces = features + advice.features, [*surfaces, advice.columns]
        return self.encoder[3:](features), torch.cat(surfaces, 1)

    def decode(self, features: Tensor, surfaces: Tensor, z: Tensor, advice: Advice | None = None) -> Tensor:
        """Signed distance at depth `z` (...), given `encode`'s two maps sampled there as (..., C)."""
        cues = [2 * surfaces[..., 2] - 1, 2 * surfaces[..., 3] - 1, 3 * z]
        front, back = z - surfaces[..., 0], z - surfaces[..., 1]
        cues += [5 * front, *(torch.tanh(sharpness * front) for sharpness in (8, 20, 50, 120))]
        if not self.depth_only:
            cues += [5 * back, *(torch.tanh(sharpness * back) for sharpness in (8, 20, 50))]
            cues += [torch.tanh(12 * (front - shift)) for shift in (0.06, 0.12, 0.2)] + [5 * (front - back)]
        inputs = torch.cat([features, torch.stack(cues).movedim(0, -1).to(features.dtype)], -1)
        hidden = self.hidden[0](inputs)
        inputs = inputs.to(hidden.dtype)
        hidden = F.silu(hidden + advice.at(surfaces[..., 4:], z) if advice else hidden)
        for layer in self.hidden[1:]:
            hidden = F.silu(layer(torch.cat([hidden, inputs], -1)))
        return 0.05 * self.output(hidden)[..., 0].float()

    def forward(
        self, depths: Tensor, normals: Tensor, mask: Tensor, points: Tensor, advice: Advice | None = None
    ) -> Tensor:
        """(B, P) signed distance at (B, P, 3) points."""
        features, surfaces = self.encode(depths, normals, mask, advice)
        return self.decode(
            maps.sample(features, points), maps.sample(surfaces, points), points[..., 2], advice
        )


class Networks(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.normals, self.depth, self.sdf = NormalNet(sizes), DepthNet(sizes), DistanceNet(sizes)
        self.hint: HintNet | None = None
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def with_hint(self) -> HintNet:
        """The hint's networks, which are added if there are none yet."""
        if self.hint is None:
            fresh = HintNet(self.sizes.hourglass_width, self.sizes.mlp[0]).to(next(self.parameters()).device)
            self.hint = fresh.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self.hint
