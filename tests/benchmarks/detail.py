"""Errors of the face, hands and clothes of held-out people: `detail.py ASSETS [PEOPLE [WEIGHTS]]`."""

import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from scipy import ndimage

from bodycast.detail import Detail
from bodycast.geometry.raster import cover
from bodycast.mesh import vertex_normals
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.photo.pipeline import Pipeline, Shot
from bodycast.vectors import dot, unit
from bodycast_training.detail.faces import nose_tip
from bodycast_training.people.tailoring import share
from bodycast_training.render.camera import aim
from bodycast_training.render.samples import Sample
from bodycast_training.render.studio import Shoot, Studio
from bodycast_training.render.workers import studio_of

_PICTURE = 1024, 768
_SEED = 2_000_003
_FACE = 0.075
"""Metres round the tip of the nose."""


@dataclass(frozen=True)
class Sitting:
    """A picture of a whole person, without perspective, and the truth about it."""

    sample: Sample
    parts: dict[str, np.ndarray]
    """(H, W) masks."""
    millimetres: float
    """In a pixel."""

    @staticmethod
    def of(studio: Studio, number: int) -> "Sitting":
        rng = np.random.default_rng([_SEED, number])
        person = studio.cast(rng, held_out=True)
        shoot = Shoot(studio, person, rng, everyday=True)
        camera, posed = aim(shoot.solid.points, _PICTURE, (0, 35, 0, -35)[number % 4]), shoot.figure
        rest, nose = person.figure.vertices, nose_tip(person.figure)
        face = np.linalg.norm(rest - (np.inf if nose is None else nose), axis=1) < _FACE
        zones = {"face": np.pad(face, (0, len(posed.vertices) - len(rest)))}
        zones |= {f"hand.{side}": share(posed, f"hand.{side}") for side in "LR"}
        for side in "LR":
            zones[f"hand.{side}"] += share(posed, *(f"finger{f}{n}.{side}" for f, n in np.ndindex(5, 3)))
        zones["clothes"] = person.garments.coverable(posed)
        seen = camera.project(posed.vertices)
        fragments = shoot.rasteriser.fragments(
            np.hstack([frustum.to_pixels(seen, _PICTURE), seen[:, 2:]]), _PICTURE
        )
        sample = shoot.photograph(camera, _PICTURE, rng)
        parts = {
            name: sample.dense((fragments.blend @ zone.astype(float))[:, None] > 0.5)[..., 0]
            for name, zone in zones.items()
        }
        return Sitting(sample, parts, 2000 * camera.unit / _PICTURE[0])

    def errors(
        self, points: np.ndarray, faces: np.ndarray, crop: Crop, perspective: float
    ) -> dict[str, list[float]]:
        """For each part that is seen: the normals' mean error in degrees, and the depth's in millimetres."""
        pixels = points * crop.unit + np.append(crop.centre, 0)
        covered = cover(pixels[faces, :2], _PICTURE)
        covered = covered.nearest(covered.blend(pixels[faces, 2]))
        normals = unit(covered.blend(vertex_normals(frustum.from_frustum(points, perspective), faces)[faces]))
        true_normals, true_depths = (
            self.sample.dense(v).reshape(-1, v.shape[1])[covered.pixels].astype(float)
            for v in (self.sample.normals, self.sample.depths)
        )
        degrees = np.degrees(np.arccos(dot(normals, unit(true_normals)).clip(-1, 1)))
        gaps = (covered.blend(pixels[faces, 2]) - true_depths[:, 0] * _PICTURE[0] / 2) * self.millimetres
        chosen = {
            name: ndimage.binary_erosion(part).ravel()[covered.pixels] for name, part in self.parts.items()
        }
        return {
            name: [degrees[at].mean(), np.abs(gaps[at] - np.median(gaps[at])).mean()]
            for name, at in chosen.items()
            if at.sum() > 200
        }


def main(assets, people="12", weights=None):
    studio = studio_of((Path(assets),))
    pipeline = Pipeline(weights and Path(weights), torch.device("cpu"))
    unchanged = {"reshape": lambda _, volume, *rest: volume, "add_relief": lambda _, *mesh: mesh[:2]}
    ways = {
        "without detail": patch.multiple(Detail, **unchanged),
        "without detail.safetensors": patch.object(pipeline, "close_up", pipeline.networks.normals),
        "with detail": patch.object(pipeline, "close_up", pipeline.close_up),
    }
    errors, seconds = defaultdict(list), defaultdict(float)
    for number in range(int(people)):
        sitting = Sitting.of(studio, number)
        study = pipeline.look(Shot(sitting.sample.dense(sitting.sample.colors), sitting.sample.mask))
        for way, change in ways.items():
            start = time.process_time()
            with change:
                mesh = pipeline.surface(study)
            seconds[way] += (time.process_time() - start) / int(people)
            for part, row in sitting.errors(*mesh, study.crop, study.estimate.scene.perspective).items():
                errors[part.partition(".")[0], way].append(row)
    for (part, way), rows in sorted(errors.items()):
        degrees, millimetres = np.mean(rows, 0)
        print(f"{part} ({len(rows)}) {way}: {degrees:.1f} degrees, {millimetres:.1f} mm")
    for way, spent in seconds.items():
        print(f"surface {way}: {spent:.1f} CPU s")


if __name__ == "__main__":
    main(*sys.argv[1:])
