"""Runs the normal and depth networks on one crop."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bodycast.body.posed import PosedBody
from bodycast.devices import fast
from bodycast.photo import frustum, maps
from bodycast.photo.networks.backbone import Backbone
from bodycast.photo.networks.hint import Advice, hint_maps
from bodycast.photo.networks.models import Networks, cut_out
from bodycast.photo.scene import Scene

_BACKGROUND = 0.5
"""Crop units. A measured depth this far from the estimate belongs to something else."""


@dataclass(frozen=True)
class Estimate:
    """Maps of shape (1, C, H, W), as `bodycast.photo.networks.models` describes them."""

    mask: Tensor
    normals: Tensor
    depths: Tensor
    scene: Scene
    advice: Advice | None = None
    """What the fitted body tells the distance network."""

    def visible_points(self) -> np.ndarray:
        """(N, 3): the front surface under each pixel of the mask, in `bodycast.photo.frustum`'s space."""
        rows, columns = (self.mask[0, 0] > 0).cpu().numpy().nonzero()
        places = frustum.from_pixels(np.column_stack([columns, rows]), self.mask.shape[2:])
        return np.column_stack([places, self.depths[0, 0].cpu().numpy()[rows, columns]])

    def hint_of(self, body: PosedBody, faces: np.ndarray | None = None) -> Tensor:
        """The body's `hint_maps`, as a batch of one beside these maps."""
        return torch.tensor(hint_maps(body, self.scene.perspective, self.mask.shape[2:], faces)).to(
            self.mask
        )[None]

    def with_scene(self, **changes: Any) -> "Estimate":
        return replace(self, scene=replace(self.scene, **changes))

    def with_front(self, front: Tensor, known: Tensor) -> "Estimate":
        """Takes the front depth from `front`, up to a shift, where it is `known`. The rest follows along."""
        change = front - self.depths[:, :1]
        change = change - change[known * self.mask > 0].median()
        known = known * self.mask * (change.abs() < _BACKGROUND)
        drift = maps.spread(change, known, 16)
        depths = self.depths + torch.cat([torch.where(known > 0, change, drift), drift], 1)
        return replace(self, depths=depths - maps.masked_mean(depths[:, :1], self.mask))


@torch.inference_mode()
def estimate(
    backbone: Backbone, networks: Networks, picture: np.ndarray, mask: np.ndarray, twice: bool = True
) -> Estimate:
    """From an (H, W, 3) uint8 crop and its mask. `twice` averages in the answer for its mirror image."""
    device = next(networks.parameters()).device
    inside = torch.tensor(mask, device=device)[None, None].float()
    person = cut_out(torch.tensor(picture, device=device).permute(2, 0, 1)[None] / 255, inside)
    pictures, masks = (torch.cat([one, one.flip(3)]) if twice else one for one in (person, inside))
    with fast(device):
        semantics = backbone(pictures)
        normals = networks.normals(pictures, masks, semantics)
        depths, scenes = networks.depth(pictures, masks, normals, semantics)
    if twice:
        normals[1, 0] *= -1
        scenes[1, 0] *= -1
        normals = torch.nn.functional.normalize(normals[:1] + normals[1:].flip(3), dim=1)
        depths = (depths[:1] + depths[1:].flip(3)) / 2
    return Estimate(inside, normals, depths, Scene.from_vector(scenes.mean(0).cpu().numpy()))
