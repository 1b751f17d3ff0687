"""The self-supervised stage: the distance network learns from synthetic people and unlabelled photos."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from bodycast.photo import frustum
from bodycast.photo.networks.models import Networks
from bodycast.photo.networks.weights import save_networks
from bodycast.photo.pipeline import Pipeline
from bodycast.photo.refining.agreement import REACH, Seen, agreement_losses
from bodycast.photo.refining.tracer import trace
from bodycast.photo.solid.field import Field, field_of
from bodycast_training import processes
from bodycast_training.arguments import Schedule
from bodycast_training.photo import losses
from bodycast_training.photo.augment import mirror
from bodycast_training.photo.batches import Batch, pack, training_files, unpack
from bodycast_training.photo.estimates import Estimates, Pair, estimate_in
from bodycast_training.photo.hinting import hinted_distances
from bodycast_training.photo.presets import preset_of
from bodycast_training.render.samples import Sample, sample_files, spaced
from bodycast_training.task import Task, Validation
from bodycast_training.trainer import train

LOSSES = "volume", "surface"
_RAYS = 2048
Drawn = tuple[list[dict[str, Tensor]], list[int], int]


@dataclass(frozen=True)
class Mixture(Dataset[Drawn]):
    """Each example is one synthetic person and one photo."""

    people: Sequence[Pair]
    photos: Sequence[Path]
    schedule: Schedule
    points: int

    def __getitem__(self, step: int) -> Drawn:
        """Packed samples, their estimates and the photos'; a seed for each example; the step."""
        rng, batch = np.random.default_rng([self.schedule.seed, step]), self.schedule.batch
        drawn = rng.integers([len(self.people), len(self.photos), 2**31], size=(batch, 3))
        people, photos, seeds = drawn[processes.share(batch)].T.tolist()
        files = *zip(*(self.people[n] for n in people), strict=True), [self.photos[n] for n in photos]
        return [pack([Sample.load(file) for file in group], self.points) for group in files], seeds, step


class Adaptation(Task):
    name = "adapt"

    def __init__(
        self, networks: Networks, mixture: Mixture, held_out: Sequence[Pair], used: Collection[str] = LOSSES
    ) -> None:
        self.networks, self.batches, self.held_out, self.used = networks, mixture, held_out, used
        self.model, self.device = nn.ModuleDict({"sdf": networks.sdf}), next(networks.parameters()).device
        if networks.hint:
            networks.hint.requires_grad_(False)

    def field(self, seen: Batch, index: int) -> Field:
        found = estimate_in(seen, index)
        if self.networks.hint and seen.hint is not None:
            advice = self.networks.hint.advise(
                found.depths, found.normals, found.mask, seen.hint[index, None]
            )
            found = replace(found, advice=advice)
        return field_of(self.networks.sdf, found)

    def distances(self, truth: Batch, seen: Batch) -> Tensor:
        """At the points of `truth`, in training."""
        return hinted_distances(self.networks, truth, seen)

    def losses(self, batch: Drawn) -> dict[str, Tensor]:
        groups, seeds, step = batch
        truth, seen, real = (mirror(unpack(group, self.device), step) for group in groups)
        terms = {"synthetic": losses.distance_loss(self.distances(truth, seen), truth.points[..., 3])}
        for index, seed in enumerate(seeds if self.used else []):
            generator, visible = torch.Generator().manual_seed(seed), Seen.of(estimate_in(real, index))
            found = agreement_losses(self.field(real, index), visible, _RAYS, generator)
            terms |= {name: terms.get(name, 0) + found[name] / len(seeds) for name in self.used}
        return terms

    def save(self, folder: Path) -> None:
        save_networks(self.networks, folder)

    def load(self, file: str | Path) -> Batch:
        return unpack(pack([Sample.load(file)], None), self.device)

    def iou(self, pair: Pair) -> float:
        """Over the sample's labelled points, most of which are near the surface."""
        truth, seen = map(self.load, pair)
        points = truth.points[0]
        ours = (
            self.field(seen, 0)(points[:, :2])(torch.arange(len(points), device=self.device), points[:, 2])
            < 0
        )
        return float((ours & (points[:, 3] < 0)).sum() / (ours | (points[:, 3] < 0)).sum())

    def gaps(self, file: str | Path, count: int) -> tuple[Tensor, Tensor]:
        """Places in an estimate, and the millimetres from its depth to the traced surface, at most 30."""
        batch = self.load(file)
        seen = Seen.of(estimate_in(batch, 0)).some(count, torch.Generator().manual_seed(0))
        limit = 2 * seen.reach
        depth, hit = trace(self.field(batch, 0)(seen.places), seen.front - limit, seen.front + limit)
        gaps = torch.where(hit, (depth - seen.front).abs().clamp(max=limit), limit)
        return seen.places, gaps * (1000 * REACH / seen.reach)

    def validate(self) -> Validation:
        """The picture shows each gap, from blue for none to red for 5 mm."""
        if not self.held_out:
            return Validation()
        height, width = self.networks.sizes.crop
        shape, tiles, means = (height // 4, width // 4), [], []
        for _, file in self.held_out:
            places, gaps = (values.cpu().numpy() for values in self.gaps(file, shape[0] * shape[1]))
            columns, rows = np.rint(frustum.to_pixels(places, shape)).astype(int).T
            tiles.append(np.zeros((*shape, 3), np.uint8))
            tiles[-1][rows, columns] = [0, 64, 255] + (gaps[:, None] / 5).clip(0, 1) * [255, 0, -255]
            means.append(gaps.mean())
        iou = np.mean([self.iou(pair) for pair in self.held_out])
        return Validation({"iou": float(iou), "gap_mm": float(np.mean(means))}, np.hstack(tiles))


def adapt(
    pipeline: Pipeline, data: Path, photos: Sequence[Path], samples: int, schedule: Schedule, output: Path
) -> None:
    """Fine-tunes the pipeline's distance network on the photos and on up to `samples` pictures of `data`."""
    processes.share(schedule.batch)  # refuses a bad size before the slow part
    files = spaced(training_files(data / "training", pipeline.networks.sizes.crop), samples)
    estimates = Estimates(pipeline, output / "estimates")
    real = estimates.of_photos(photos, output / "skipped.txt")
    held_out = estimates.of_samples(spaced(sample_files(data / "validation"), 8))
    train(
        Adaptation(
            pipeline.networks,
            Mixture(estimates.of_samples(files), real, schedule, preset_of(pipeline.networks.sizes).points),
            held_out,
        ),
        schedule,
        output,
    )
