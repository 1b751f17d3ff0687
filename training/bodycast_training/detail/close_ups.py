"""Renders small square pictures of heads, hands and cloth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bodycast_training.chance import log_uniform
from bodycast_training.detail.faces import vary_face
from bodycast_training.people.library import Library
from bodycast_training.people.tailoring import share, tailor
from bodycast_training.render.camera import Camera, aim
from bodycast_training.render.garments import Garments
from bodycast_training.render.samples import Sample
from bodycast_training.render.studio import Person, Shoot, Studio
from bodycast_training.render.workers import render_all, studio_of

SHAPE = 192, 192
KINDS = "head", "hand", "cloth"
_VIEWS = {"head": 7, "hand": 3, "cloth": 9}
_WINDOWS = {"head": (0.24, 0.34), "hand": (0.2, 0.3), "cloth": (0.36, 0.62)}
"""Metres across the picture."""
_VALIDATION_PEOPLE = 16


def _camera(kind: str, surface: np.ndarray, rng: np.random.Generator) -> Camera:
    """Looks at the middle of a head's or hand's `surface`, or anywhere on that of clothes."""
    yaw = rng.normal(0, 32) if rng.random() < 0.8 else rng.uniform(-180, 180)
    distance = log_uniform(rng, 1, 8)
    camera = aim(surface[::8], SHAPE, yaw, rng.normal(-2, 9), rng.normal(0, 7), distance)
    target = surface[rng.integers(len(surface))] if kind == "cloth" else camera.centre
    return replace(
        camera, centre=target + rng.normal(0, 0.012, 3), unit=log_uniform(rng, *_WINDOWS[kind]) / 2
    )


def close_ups(studio: Studio, seed: int, number: int, held_out: bool) -> Iterator[tuple[str, Sample]]:
    """Of one person in one pose. A person without a rig has none, since their parts cannot be told."""
    rng = np.random.default_rng([seed, number, held_out, 1])
    figure, child = studio.library.draw(rng, held_out)
    if figure.skeleton is None:
        return
    figure = vary_face(figure, rng)
    garments = Garments(figure, rng)
    shoot = Shoot(studio, Person(tailor(figure, garments.cloth, rng, child), garments), rng)
    posed, side = shoot.figure, rng.choice(["L", "R"])
    # Where folds are painted on, the true normals would teach the network to ignore real ones.
    modelled = any(material.normal_map is not None for material in figure.materials)
    parts = {
        "head": share(posed, "head") > 0.9,
        "hand": share(posed, f"hand.{side}", f"finger20.{side}") > 0.5,
        "cloth": (garments.coverable(posed) > 0.5) & (share(posed, "foot", "toe") < 0.5) & modelled,
    }
    for kind, chosen in parts.items():
        for _ in range(_VIEWS[kind] * (chosen.sum() > 16)):
            sample = shoot.photograph(_camera(kind, posed.vertices[chosen], rng), SHAPE, rng)
            yield kind, replace(sample, points=sample.points[:0])


def _write_person(assets: tuple[Path, ...], output: Path, seed: int, job: tuple[int, bool]) -> None:
    folder, name = output / ("validation" if job[1] else "training"), f"{job[0]:06}-seed{seed}"
    if not (done := folder / f"{name}.done").exists():
        for view, (kind, sample) in enumerate(close_ups(studio_of(assets), seed, *job)):
            sample.save(folder / kind / f"{name}-{view:02}.safetensors")
        done.touch()


def generate(assets: Sequence[Path], output: Path, people: int, seed: int, workers: int | None) -> None:
    """Into `output`/training and `output`/validation, with a folder for each of `KINDS`."""
    jobs = [
        (number, True) for number in range(min(people, _VALIDATION_PEOPLE) * Library(assets).has_held_out)
    ]
    jobs += [(number, False) for number in range(people)]
    for name in "training", "validation":
        for kind in KINDS:
            (output / name / kind).mkdir(parents=True, exist_ok=True)
    render_all(partial(_write_person, tuple(assets), output, seed), jobs, workers)
