"""The stage that teaches the depth and the signed distance how far to believe the fitted body.

The hints are real fits to real estimates, so they are wrong in the ways that they will be in use.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from bodycast.photo import maps
from bodycast.photo.networks.models import Networks
from bodycast.photo.networks.weights import save_networks
from bodycast.photo.pipeline import Pipeline
from bodycast_training import processes
from bodycast_training.arguments import Schedule
from bodycast_training.photo import augment, losses
from bodycast_training.photo.batches import Batch, pack, training_files, unpack
from bodycast_training.photo.estimates import Estimates, Pair
from bodycast_training.photo.presets import preset_of
from bodycast_training.photo.stages import follow_the_depth
from bodycast_training.render.samples import Sample, sample_files, spaced
from bodycast_training.task import Task, Validation
from bodycast_training.trainer import train

Drawn = tuple[list[dict[str, Tensor]], int]


@dataclass(frozen=True)
class Pairs(Dataset[Drawn]):
    people: Sequence[Pair]
    schedule: Schedule
    points: int

    def __getitem__(self, step: int) -> Drawn:
        """Packed samples and their estimates, and the step."""
        rng, batch = np.random.default_rng([self.schedule.seed, step]), self.schedule.batch
        chosen = [self.people[n] for n in rng.integers(len(self.people), size=batch)[processes.share(batch)]]
        return _packed(chosen, self.points), step


def _packed(pairs: Sequence[Pair], points: int | None) -> list[dict[str, Tensor]]:
    return [pack([Sample.load(file) for file in group], points) for group in zip(*pairs, strict=True)]


def hinted_distances(networks: Networks, truth: Batch, seen: Batch) -> Tensor:
    """At the points of `truth`, in training."""
    depths, points = follow_the_depth(seen.depths, truth)
    advice = None
    if networks.hint and seen.hint is not None:
        advice = networks.hint.advise(depths, seen.normals, seen.mask, seen.hint)
    return networks.sdf(depths, seen.normals, truth.mask, points, advice)


class Hinting(Task):
    name = "hint"

    def __init__(self, networks: Networks, pairs: Pairs, held_out: Sequence[Pair]) -> None:
        self.networks, self.batches, self.held_out = networks, pairs, held_out
        self.device, self.hint = next(networks.parameters()).device, networks.with_hint()
        self.model = nn.ModuleDict({"hint": self.hint, "sdf": networks.sdf})

    def _corrected(self, seen: Batch) -> Tensor:
        assert seen.hint is not None
        return self.hint.correct(seen.depths, seen.normals, seen.mask, seen.hint)

    def losses(self, batch: Drawn) -> dict[str, Tensor]:
        groups, step = batch
        truth, seen = (augment.mirror(unpack(group, self.device), step) for group in groups)
        return {
            "depth": losses.mean_depth_loss(self._corrected(seen), truth.depths, truth.mask, truth.scene),
            "sdf": losses.distance_loss(hinted_distances(self.networks, truth, seen), truth.points[..., 3]),
        }

    def save(self, folder: Path) -> None:
        save_networks(self.networks, folder)

    def validate(self) -> Validation:
        """Depth errors before and after the hint, and the share of points on the wrong side."""
        rows = []
        torch.manual_seed(0)
        for pair in self.held_out:
            truth, seen = (unpack(group, self.device) for group in _packed([pair], None))
            errors = torch.cat([seen.depths, self._corrected(seen)]) - truth.depths
            errors = maps.masked_mean((errors - maps.masked_mean(errors[:, :1], seen.mask)).abs(), seen.mask)
            wrong = hinted_distances(self.networks, truth, seen) * truth.points[..., 3] < 0
            rows.append([*errors.flatten().tolist(), float(wrong.float().mean())])
        names = "front_before", "back_before", "front_depth", "back_depth", "wrong_side"
        return Validation(dict(zip(names, np.mean(rows, 0).tolist(), strict=True))) if rows else Validation()


def train_hint(pipeline: Pipeline, data: Path, samples: int, schedule: Schedule, output: Path) -> None:
    """On up to `samples` pictures of `data`. The normal and depth networks stay as they are."""
    processes.share(schedule.batch)  # refuses a bad size before the slow part
    networks, estimates = pipeline.networks, Estimates(pipeline, output / "estimates")
    people = estimates.of_samples(spaced(training_files(data / "training", networks.sizes.crop), samples))
    held_out = estimates.of_samples(sample_files(data / "validation"))
    torch.manual_seed(schedule.seed)
    train(
        Hinting(networks, Pairs(people, schedule, preset_of(networks.sizes).points), held_out),
        schedule,
        output,
    )
