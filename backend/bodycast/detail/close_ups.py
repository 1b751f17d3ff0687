"""Normals of small windows on the head, the hands and the clothes."""

from dataclasses import dataclass

import numpy as np
import torch

from bodycast.body.kinematics import swing
from bodycast.devices import fast
from bodycast.geometry.raster import sample
from bodycast.photo import frustum, maps
from bodycast.photo.crop import Crop
from bodycast.photo.networks.backbone import Backbone
from bodycast.photo.networks.models import NormalNet, cut_out
from bodycast.vectors import length, ramp

SHAPE = 192, 192
_FEATHER = 0.25
"""The share of a window's half side over which it fades out."""
_OVERLAP = 0.15
_GAIN, _CLOTH_GAIN, _MOST = 0.6, 1.25, 0.35
"""How much fine relief is added, as a share of what there is, and at most in radians."""


@dataclass(frozen=True)
class Window:
    """A square in `bodycast.photo.frustum`'s space."""

    centre: np.ndarray
    side: float
    say: float = 1.0
    """Its weight where windows overlap."""
    adds: bool = False
    """Whether its fine relief is added to the mesh's. Replacing that would flatten the steps of hems."""

    def weights(self, points: np.ndarray) -> np.ndarray:
        """(N,) from 1 in the middle to 0 at the edges, and outside."""
        half = float(self.side) / 2
        across, down = (np.abs(points[:, k] - float(self.centre[k])) for k in (0, 1))
        return ramp(across, half, (1 - _FEATHER) * half) * ramp(down, half, (1 - _FEATHER) * half)


def tiles(points: np.ndarray, side: float) -> list[Window]:
    """Overlapping windows over all (N, 2) points, in rows that each span only what lies in them."""

    def centres(values: np.ndarray) -> np.ndarray:
        if not len(values):
            return values
        low, high, step = values.min(), values.max(), side * (1 - _OVERLAP)
        count = max(int(np.ceil((high - low) / step)), 1)
        return low + (np.arange(count) + 0.5) * (high - low) / count

    windows = []
    for y in centres(points[:, 1]):
        row = points[np.abs(points[:, 1] - y) < side * (1 - _OVERLAP) / 2, 0]
        for x in centres(row):
            windows += [Window(np.array([x, y]), side, adds=True)] * bool((np.abs(row - x) < side / 2).any())
    return windows


@dataclass(frozen=True)
class CloseUps:
    windows: list[Window]
    normals: np.ndarray
    """(windows, H, W, 3) in the camera's axes, or changes to them; zero off the person."""

    def at(self, points: np.ndarray, own: np.ndarray) -> np.ndarray:
        """(N, 3) new normals for frustum points that have their `own`; shorter where less is known."""
        sums, total = np.zeros((3, len(points)), np.float32), np.zeros(len(points), np.float32)
        points = np.asfortranarray(points)
        for window, normals in zip(self.windows, self.normals, strict=True):
            weights = window.weights(points)
            inside = np.flatnonzero(weights > 0)
            pixels = frustum.to_pixels(
                (points.T[:2].take(inside, 1).T - window.centre) * (2 / window.side), SHAPE
            )
            values = sample(normals, pixels) + window.adds * own.take(inside, 0)
            weights = window.say * weights[inside] ** 2
            for row, column in zip(sums, values.T, strict=True):
                row[inside] += column * weights
            total[inside] += weights
        return (sums / np.maximum(total.clip(0.01), length(sums.T))).T


@torch.inference_mode()
def look_closely(
    backbone: Backbone,
    network: NormalNet,
    picture: np.ndarray,
    mask: np.ndarray,
    windows: list[Window],
    perspective: float,
) -> CloseUps:
    """`picture` and `mask` are the crop round the person, at a high resolution."""
    device, unit = next(network.parameters()).device, len(mask) / 2
    crops = [
        Crop(frustum.to_pixels(w.centre[None], mask.shape)[0], w.side * unit / 2, SHAPE) for w in windows
    ]
    inside = torch.tensor(np.array([crop.take_mask(mask) for crop in crops]), device=device)[:, None].float()
    colors = torch.tensor(np.array([crop.take(picture) for crop in crops]), device=device)
    person = cut_out(colors.permute(0, 3, 1, 2) / 255, inside)
    with fast(device):
        found = network(person, inside, backbone(person)).float()

    # A network that is unsure where a fold lies answers with a shallower one.
    adds = torch.tensor([window.adds for window in windows], device=device).view(-1, 1, 1, 1)
    extra = torch.where(adds, _CLOTH_GAIN, _GAIN) * (found - maps.spread(found, inside, 4))
    found = found * ~adds + extra / (1 + extra.square().sum(1, keepdim=True) / _MOST**2).sqrt()
    sure = (2 * maps.box(inside, 7) - 0.8).clamp(0, 1) * inside  # masks are rough
    # The network takes each window's middle for the camera's axis.
    turns = swing(np.array([0, 0, 1.0]), np.array([[*window.centre * perspective, 1] for window in windows]))
    normals = (found * sure).permute(0, 2, 3, 1).cpu().numpy()
    return CloseUps(windows, normals @ turns[:, None].swapaxes(2, 3).astype(np.float32))
