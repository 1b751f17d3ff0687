"""SelfPIFu's ablations: what the distance network should read, and what each self-supervised loss adds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bodycast.photo.networks.models import Networks
from bodycast.photo.pipeline import Pipeline
from bodycast.photo.solid.field import Field
from bodycast_training.arguments import Schedule
from bodycast_training.photo.adaptation import LOSSES, Adaptation, Mixture
from bodycast_training.photo.batches import Batch, training_files
from bodycast_training.photo.estimates import Estimates, Pair
from bodycast_training.photo.presets import preset_of
from bodycast_training.render.samples import spaced
from bodycast_training.trainer import train


@dataclass(frozen=True)
class Variant:
    reads: str
    """One of "picture", "normals" and "depth"."""
    true_maps: bool = False
    """Whether it is given the renderer's maps rather than estimates, in training and in the test."""
    used: Collection[str] = ()
    """The self-supervised losses of the second phase."""


VARIANTS = {
    "picture": Variant("picture"),
    "true-normals": Variant("normals", true_maps=True),
    "true-depth": Variant("depth", true_maps=True),
    "M1": Variant("normals"),
    "M2": Variant("depth"),
    "M3": Variant("depth", used=["surface"]),
    "M4": Variant("depth", used=LOSSES),
}


class _Phase(Adaptation):
    """The same network for every variant, with the other inputs blank and the labels left unbent."""

    def __init__(self, networks: Networks, mixture: Mixture, variant: Variant) -> None:
        super().__init__(networks, mixture, [], variant.used)
        self.reads = variant.reads

    def _shown(self, seen: Batch) -> Batch:
        colours = {"picture": 2 * seen.picture - 1, "normals": seen.normals, "depth": 0 * seen.normals}
        front = seen.depths[:, :1] * (self.reads == "depth")
        return replace(seen, normals=colours[self.reads], depths=front.repeat(1, 2, 1, 1), hint=None)

    def field(self, seen: Batch, index: int) -> Field:
        return super().field(self._shown(seen), index)

    def distances(self, truth: Batch, seen: Batch) -> Tensor:
        shown = self._shown(seen)
        return self.networks.sdf(shown.depths, shown.normals, shown.mask, truth.points[..., :3])

    def save(self, folder: Path) -> None:
        """Nothing: the product could not use these networks, and the checkpoint holds them."""


def ablate(
    pipeline: Pipeline,
    data: Path,
    photos: Sequence[Path],
    test_photos: Sequence[Path],
    samples: int,
    schedule: Schedule,
    output: Path,
) -> dict[str, dict[str, float]]:
    """Trains each variant from scratch, and then for a quarter as many steps at a tenth of the rate."""
    networks, estimates = pipeline.networks, Estimates(pipeline, output / "estimates")
    files = spaced(training_files(data / "training", networks.sizes.crop), samples)
    tests = training_files(data / "validation", networks.sizes.crop)
    real = estimates.of_photos(photos, output / "skipped.txt")
    real_tests = estimates.of_photos(test_photos, output / "skipped-tests.txt")
    estimated = estimates.of_samples(files), estimates.of_samples(tests)
    true: list[list[Pair]] = [[(file, file) for file in group] for group in (files, tests)]
    gentle = replace(
        schedule,
        steps=-(-schedule.steps // 4),
        learning_rate=schedule.learning_rate / 10,
        seed=schedule.seed + 1000,
    )
    report, folder = {}, output / f"seed{schedule.seed}"
    for name, variant in VARIANTS.items():
        people, held_out = true if variant.true_maps else estimated
        torch.manual_seed(schedule.seed)
        networks.sdf = Networks(replace(networks.sizes, depth_only=False)).sdf.to(pipeline.device)
        # Variants that differ only in their losses resume from one finished first phase.
        first = f"first-{'true-' * variant.true_maps}{variant.reads}", replace(variant, used=()), schedule
        for title, kind, plan in first, (name, variant, gentle):
            task = _Phase(networks, Mixture(people, real, plan, preset_of(networks.sizes).points), kind)
            task.name = title
            train(task, plan, folder)
        with torch.no_grad():
            gaps = torch.cat([task.gaps(file, 2000)[1] for file in real_tests])
            iou = np.mean([task.iou(pair) for pair in held_out])
        scores = {
            "iou": float(iou),
            "photo_gap_mm": float(gaps.mean()),
            "photo_gap_median_mm": float(gaps.median()),
        }
        report[name] = {key: round(value, 4) for key, value in scores.items()}
    return report
