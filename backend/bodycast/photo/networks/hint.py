"""The fitted body as a hint: its maps, and the networks that decide how far to believe them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bodycast.body.kinematics import joints_named
from bodycast.body.posed import PosedBody
from bodycast.geometry.raster import cover, signed_areas
from bodycast.photo import frustum, maps
from bodycast.photo.networks.layers import Hourglass, norm, zeroed

STRIDE = 4
_PARTS = ("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "foot"), ("head",)
_MEMBERS = np.column_stack([joints_named(*part) for part in _PARTS]).astype(np.float32)
_SHARE, _FARTHEST = 0.3, 0.045
"""Of the gap between the body and the depth, and the metres of it that count."""
_CHANNELS, _CUES, _WIDTH = 22, 18, 32


def hint_maps(
    body: PosedBody, perspective: float, shape: tuple[int, ...], faces: np.ndarray | None = None
) -> np.ndarray:
    """(8, H / STRIDE, W / STRIDE) for a crop of (H, W), zero beside the body.

    They are its mask; the depths at which the view enters and leaves the nearest part, and the farthest;
    and whether the nearest is an arm, a leg or the head. `faces` draws only some of the body.
    """
    small, faces = (shape[0] // STRIDE, shape[1] // STRIDE), body.body.faces if faces is None else faces
    points = frustum.to_frustum(body.vertices, perspective)
    corners = frustum.to_pixels(points, small)[faces]
    covered = cover(corners, small)
    depths, enters = covered.blend(points[faces, 2]), signed_areas(corners)[covered.faces] < 0
    layers = np.full((4, small[0] * small[1]), np.nan)
    for layer, pick, chosen in zip(
        layers, (np.fmin, np.fmin, np.fmax, np.fmax), (enters, ~enters) * 2, strict=True
    ):
        pick.at(layer, covered.pixels[chosen], depths[chosen])
    nearest, parts = covered.nearest(depths), np.zeros((len(_PARTS), layers.shape[1]))
    parts[:, nearest.pixels] = (body.body.weights[faces[nearest.faces, 0]] @ _MEMBERS).T
    inside = ~np.isnan(layers).any(0)
    return (np.vstack([inside, np.nan_to_num(layers), parts]) * inside).reshape(-1, *small).astype(np.float32)


@dataclass(frozen=True)
class Advice:
    """What the hint adds to the distance network's encoder, and to its decoder's first layer."""

    features: Tensor
    columns: Tensor
    """(B, 6, H, W): the body's cover, near and wide, and its four depths."""
    reader: nn.Module

    def at(self, columns: Tensor, z: Tensor) -> Tensor:
        """For `columns` sampled as (..., 6), at depths (...)."""
        behind = z[..., None] - columns[..., 2:]
        within = torch.maximum(*torch.minimum(behind[..., ::2], -behind[..., 1::2]).unbind(-1))[..., None]
        cues = [torch.tanh(sharpness * both) for both in (behind, within) for sharpness in (6, 20, 50)]
        cues += [torch.ones_like(within), columns[..., :1], torch.relu(within) * 10]
        return self.reader(torch.cat(cues, -1) * columns[..., 1:2])


class HintNet(nn.Module):
    """Starts out changing nothing, so that it can be added to networks that are already trained."""

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.corrector = nn.Sequential(
            nn.Conv2d(_CHANNELS, _WIDTH, 3, padding=1),
            Hourglass(_WIDTH, 4),
            norm(_WIDTH),
            zeroed(nn.Conv2d(_WIDTH, 4, 3, padding=1)),
        )
        self.describer = nn.Sequential(
            nn.Conv2d(_CHANNELS, _WIDTH, 3, padding=1), nn.SiLU(), zeroed(nn.Conv2d(_WIDTH, features, 1))
        )
        self.reader = zeroed(nn.Linear(_CUES, hidden))

    def correct(self, depths: Tensor, normals: Tensor, mask: Tensor, hint: Tensor) -> Tensor:
        """Front and back depth, each moved part of the way to the body's, and a little more."""
        inputs, gaps, _ = _compared(depths, normals, mask, hint)
        shares, extra = self.corrector(inputs).float().chunk(2, 1)
        change = maps.extend(0.5 * shares * gaps[:, ::3] + 0.03 * extra, inputs[:, :1].float().ceil())
        return depths + F.interpolate(maps.box(change), scale_factor=float(STRIDE), mode="bilinear")

    def advise(self, depths: Tensor, normals: Tensor, mask: Tensor, hint: Tensor) -> Advice:
        inputs, _, columns = _compared(depths, normals, mask, hint)
        columns = F.interpolate(columns, scale_factor=float(STRIDE), mode="bilinear")
        return Advice(self.describer(inputs), columns, self.reader)


def nearer_the_body(depths: Tensor, mask: Tensor, hint: Tensor, metre: float) -> Tensor:
    """The depths, moved a share of the way to the body. `metre` is in crop units.

    `HintNet.correct` learns on renders, where the depth is at its best. Photos want more of the body.
    """
    body = F.interpolate(hint[:, :2], scale_factor=float(STRIDE))
    gaps = (body[:, 1:] - depths[:, :1]).clamp(-_FARTHEST * metre, _FARTHEST * metre)
    known = body[:, :1] * mask
    beside = maps.spread(gaps * known, mask, 4 * STRIDE)  # fades, or the body's outline would be a step
    return depths + _SHARE * maps.spread(torch.where(known > 0, gaps, beside), mask, STRIDE)


def _compared(depths: Tensor, normals: Tensor, mask: Tensor, hint: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """At the hint's size: the input, the body's depths less the estimate's, and `Advice.columns`."""
    inside, body, parts = F.avg_pool2d(mask, STRIDE), hint[:, :1], hint[:, 5:]
    own = F.avg_pool2d(torch.cat([depths, normals], 1) * mask, STRIDE) / inside.clamp(min=1e-3)
    front, back, facing = own.split([1, 1, 3], 1)
    layers, near = maps.extend(hint[:, 1:5], body), (3 * maps.box(body, 5)).clamp(max=1)
    gaps = (layers - torch.cat([front, front, back, back], 1)) * near * inside.ceil()
    rows = torch.linspace(-1, 1, inside.shape[2], device=mask.device)[:, None].expand_as(front)
    cues = [body, parts, 5 * gaps, torch.tanh(30 * gaps), facing, 4 * front, 4 * (back - front), rows, near]
    cues += [
        torch.tanh(20 * (layers[:, 2:3] - layers[:, :1])) * near,
        10 * (front - maps.spread(front, inside, 4)),
    ]
    inputs = torch.cat([inside, torch.cat(cues, 1) * inside.ceil()], 1)
    columns = torch.cat([maps.box(body), near, layers], 1)
    return inputs.contiguous(memory_format=torch.channels_last), gaps.clamp(-0.1, 0.1), columns
