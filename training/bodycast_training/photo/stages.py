"""The supervised stages. No gradient crosses from one network to the next."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bodycast.devices import fast
from bodycast.errors import BodycastError
from bodycast.photo import maps
from bodycast.photo.networks.backbone import Backbone
from bodycast.photo.networks.models import Networks, Sizes, cut_out
from bodycast.photo.networks.weights import load_networks, save_networks
from bodycast_training.photo import augment, losses
from bodycast_training.photo.batches import Batch, Steps, unpack
from bodycast_training.photo.presets import Preset
from bodycast_training.photo.validation import validate
from bodycast_training.render.samples import sample_files
from bodycast_training.task import Task, Validation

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


def starting_weights(weights: Path | None, output: Path) -> Path | None:
    """The folder that the user named, else the output if an earlier stage wrote to it."""
    return weights or (output if (output / "normals.safetensors").exists() else None)


def initial_networks(stages: Sequence[str], sizes: Sizes, weights: Path | None, output: Path) -> Networks:
    if folder := starting_weights(weights, output):
        networks = load_networks(folder)
        if "sdf" in stages:  # which has no bodies, and so unlearns the hint
            networks.hint = None
        return networks
    if STAGES[0] not in stages:
        raise BodycastError(f"This stage builds on earlier ones: train them into {output}, or use --weights.")
    return Networks(sizes)


class Supervision(Task):
    def __init__(
        self, networks: Networks, stages: Sequence[str], data: Path, preset: Preset, compiled: bool
    ) -> None:
        self.networks, self.stages, self.data, self.name = networks, stages, data, "-".join(stages)
        self.model = nn.ModuleDict({stage: networks.get_submodule(stage) for stage in stages})
        batch, seed = preset.schedule.batch, preset.schedule.seed
        self.batches = Steps(data / "training", networks.sizes.crop, batch, preset.points, seed)
        self.device = next(networks.parameters()).device
        self.backbone = Backbone().to(self.device)
        self.parts: list[Callable[..., Any]] = [
            augment.photograph,
            self.backbone,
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
        true, either = maps.extend(batch.depths, batch.mask), torch.maximum(mask, batch.mask)
        loss = losses.mean_depth_loss(depths, true, either, batch.scene)
        return depths.detach(), loss, losses.scene_loss(scene, batch.scene)

    def _sdf(self, batch: Batch, normals: Tensor, depths: Tensor) -> Tensor:
        depths, points = follow_the_depth(depths, batch)
        return losses.distance_loss(
            self.networks.sdf(depths, normals, batch.mask, points), batch.points[..., 3]
        )

    def losses(self, packed: dict[str, Tensor]) -> dict[str, Tensor]:
        batch = augment.mirror(unpack(packed, self.device))
        photograph, backbone, normal_stage, depth_stage, sdf_stage = self.parts
        terms = {}
        with torch.no_grad():
            picture, mask = photograph(batch.picture, batch.mask)
            picture = cut_out(picture, mask)
            with fast(self.device):  # Only what is frozen: the others gain little, and would round apart.
                semantics = backbone(picture).float()
        with torch.set_grad_enabled("normals" in self.stages):
            normals, terms["normals"] = normal_stage(batch, picture, mask, semantics)
        if "depth" in self.stages or "sdf" in self.stages:
            with torch.set_grad_enabled("depth" in self.stages):
                depths, terms["depth"], scene = depth_stage(batch, picture, mask, normals, semantics)
                terms["scene"] = 0.3 * scene
        if "sdf" in self.stages:
            terms["sdf"] = sdf_stage(batch, normals, depths)
        return {name: term for name, term in terms.items() if term.requires_grad}

    def save(self, folder: Path) -> None:
        save_networks(self.networks, folder)

    def validate(self) -> Validation:
        files = sample_files(self.data / "validation")
        return validate(self.backbone, self.networks, files) if files else Validation()
