"""One forward pass of the supervised stages. No gradient crosses from one network to the next."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor

from bodycast.photo import maps
from bodycast.photo.backbone import Backbone
from bodycast.photo.networks import Networks, cut_out
from bodycast_training import augment, losses
from bodycast_training.batches import Batch

STAGES = ("normals", "depth", "sdf")


def follow_the_depth(predicted: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Depths between the predicted and the true, and the batch's points bent along z to agree with them.

    Trained towards the unbent shape, the distance network would hedge against the depth's errors, and
    so thin the limbs and smooth the face away. This way it learns to keep the surface that it is given.
    """
    mask, true = batch.mask, batch.depths[:, :1]
    bend = maps.spread(predicted[:, :1] - true, mask, 16)
    trust = augment.uniform(mask, -0.4, 2).clamp(0, 1)
    wrinkles = augment.uniform(mask, 0, 1) ** 2 * (
        0.002 * augment.blotches(mask, 4) + 0.004 * augment.blotches(mask, 16)
    )
    front = torch.lerp(true + bend, predicted[:, :1], trust) + wrinkles
    # The back is too good on pictures that the depth network was trained on.
    back = predicted[:, 1:] + augment.uniform(mask, 0, 0.012) * augment.blotches(mask, 64)
    rest = front - true - bend
    rest = maps.extend(rest * torch.exp(-((rest / 0.045) ** 4)), mask)  # beyond that, it is a misplaced edge
    shift, local, surface = maps.sample(
        torch.cat([bend, rest, maps.extend(true, mask)], 1), batch.points
    ).unbind(-1)
    x, y, z = batch.points[..., :3].unbind(-1)
    fade = ((0.2 - (z - surface).abs()) / 0.14).clamp(0, 1)
    return torch.cat([front, back], 1), torch.stack([x, y, z + shift + fade * local], -1)


class Supervision:
    def __init__(
        self, backbone: Backbone, networks: Networks, stages: Collection[str], compiled: bool
    ) -> None:
        self.networks, self.stages = networks, stages
        self.parts: list[Callable[..., Any]] = [
            augment.photograph,
            backbone,
            self._normals,
            self._depth,
            self._sdf,
        ]
        if compiled:
            self.parts = [torch.compile(part, dynamic=False) for part in self.parts]

    def _normals(
        self, batch: Batch, picture: Tensor, mask: Tensor, semantics: Tensor
    ) -> tuple[Tensor, Tensor]:
        normals = self.networks.normals(picture, mask, semantics)
        return normals.detach(), losses.normal_loss(normals, batch.normals, batch.mask)

    def _depth(
        self, batch: Batch, picture: Tensor, mask: Tensor, normals: Tensor, semantics: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        depths, scene = self.networks.depth(picture, mask, normals, semantics)
        # Where the mask takes in background, the surface should carry on from its neighbours.
        loss = losses.depth_loss(
            depths, maps.extend(batch.depths, batch.mask), torch.maximum(mask, batch.mask)
        )
        loss = (loss / batch.scene[:, 5].exp().clamp(min=1)).mean()  # or close-ups would count several times
        return depths.detach(), loss, losses.scene_loss(scene, batch.scene)

    def _sdf(self, batch: Batch, normals: Tensor, depths: Tensor) -> Tensor:
        depths, points = follow_the_depth(depths, batch)
        return losses.distance_loss(
            self.networks.sdf(depths, normals, batch.mask, points), batch.points[..., 3]
        )

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        """The losses of the stages being trained, by name."""
        photograph, backbone, normal_stage, depth_stage, sdf_stage = self.parts
        terms = {}
        with torch.no_grad():
            picture, mask = photograph(batch.picture, batch.mask)
            picture = cut_out(picture, mask)
            semantics = backbone(picture)
        with torch.set_grad_enabled("normals" in self.stages):
            normals, terms["normals"] = normal_stage(batch, picture, mask, semantics)
        if "depth" in self.stages or "sdf" in self.stages:
            with torch.set_grad_enabled("depth" in self.stages):
                depths, terms["depth"], scene = depth_stage(batch, picture, mask, normals, semantics)
                terms["scene"] = 0.3 * scene
        if "sdf" in self.stages:
            terms["sdf"] = sdf_stage(batch, normals, depths)
        return {name: term for name, term in terms.items() if term.requires_grad}
