"""Normals of small windows on the head, the hands and the clothes."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch import Tensor

from bodycast.photo import frustum, maps
from bodycast.photo.backbone import Backbone
from bodycast.photo.crop import Crop
from bodycast.photo.networks import NormalNet, cut_out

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
        margins = 1 - np.abs(points[:, :2] - self.centre) * (2 / self.side)
        return (margins / _FEATHER).clip(0, 1).prod(1)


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
    """(windows, 3, H, W) in the camera's axes, or changes to them; zero off the person."""

    def at(self, points: np.ndarray, own: np.ndarray) -> np.ndarray:
        """(N, 3) new normals for frustum points that have their `own`; shorter where less is known."""
        sums, total = np.zeros((len(points), 3)), np.zeros(len(points))
        for window, normals in zip(self.windows, self.normals, strict=True):
            weights = window.weights(points)
            inside = np.flatnonzero(weights)
            pixels = frustum.to_pixels((points[inside, :2] - window.centre) * (2 / window.side), SHAPE)
            values = [ndimage.map_coordinates(n, pixels.T[::-1], order=1, mode="nearest") for n in normals]
            weights = window.say * weights[inside] ** 2
            sums[inside] += (np.column_stack(values) + window.adds * own[inside]) * weights[:, None]
            total[inside] += weights
        return sums / np.maximum(total.clip(0.01), np.linalg.norm(sums, axis=1))[:, None]


def _fine(normals: Tensor, mask: Tensor, gain: float) -> Tensor:
    """Relief to add. A network that is unsure where a fold lies answers with a shallower one."""
    extra = gain * (normals - maps.spread(normals, mask, 4))
    return extra / (1 + extra.square().sum(1, keepdim=True) / _MOST**2).sqrt()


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
    answers = []
    for window in windows:
        crop = Crop(frustum.to_pixels(window.centre[None], mask.shape)[0], window.side * unit / 2, SHAPE)
        inside = torch.tensor(crop.take_mask(mask), device=device)[None, None].float()
        person = cut_out(torch.tensor(crop.take(picture), device=device).permute(2, 0, 1)[None] / 255, inside)
        sure = (2 * maps.box(inside, 7) - 0.8).clamp(0, 1) * inside  # masks are rough
        found = network(person, inside, backbone(person))
        found = _fine(found, inside, _CLOTH_GAIN) if window.adds else found + _fine(found, inside, _GAIN)
        normals = (found * sure)[0].cpu().numpy()
        # The network takes the window's middle for the camera's axis.
        turn = Rotation.align_vectors([*window.centre * perspective, 1], [0, 0, 1])[0].as_matrix()
        answers.append(np.tensordot(turn.astype(np.float32), normals, 1))
    return CloseUps(windows, np.array(answers))
