"""Renders a seeded data set on all cores. Stopped half way, it carries on where it was."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bodycast_training.people.library import Library
from bodycast_training.render.camera import random_camera
from bodycast_training.render.samples import Sample
from bodycast_training.render.studio import Shoot, Studio
from bodycast_training.render.workers import render_all, studio_of

POSES, VIEWS = 3, 3
"""Per person, and per pose."""
VALIDATION_PEOPLE = 8


def person_samples(
    studio: Studio, shape: tuple[int, int], seed: int, number: int, held_out: bool
) -> Iterator[Sample]:
    rng = np.random.default_rng([seed, number, held_out])
    person = studio.cast(rng, held_out)
    for _ in range(POSES):
        shoot = Shoot(studio, person, rng)
        for _ in range(VIEWS):
            camera, bottom = random_camera(shoot.solid.points[::4], shape, rng)
            yield shoot.photograph(camera, shape, rng, bottom)


def _write_person(
    assets: tuple[Path, ...], output: Path, shape: tuple[int, int], seed: int, job: tuple[int, bool]
) -> None:
    number, held_out = job
    folder = output / ("validation" if held_out else "training")
    paths = [folder / f"{number:06}-{view}-seed{seed}.safetensors" for view in range(POSES * VIEWS)]
    if not all(path.exists() for path in paths):
        for path, sample in zip(paths, person_samples(studio_of(assets), shape, seed, *job), strict=True):
            sample.save(path)


def generate(
    assets: Sequence[Path], output: Path, count: int, shape: tuple[int, int], seed: int, workers: int | None
) -> None:
    """At least `count` samples in `output`/training, and a few of held-out people in `output`/validation."""
    library = Library(assets)
    jobs = [(number, True) for number in range(VALIDATION_PEOPLE if library.has_held_out else 0)]
    jobs += [(number, False) for number in range(-(-count // (POSES * VIEWS)))]
    for name in "training", "validation":
        (output / name).mkdir(parents=True, exist_ok=True)
    render_all(partial(_write_person, tuple(assets), output, shape, seed), jobs, workers)
