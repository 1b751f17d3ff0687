"""How near the face, the hands and the clothes come to those of held-out people."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bodycast.mesh import vertex_normals
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.raster import cover
from bodycast_training.detail.faces import nose_tip
from bodycast_training.people.tailoring import share
from bodycast_training.render.camera import aim
from bodycast_training.render.studio import Shoot, Studio
from bodycast_training.samples import Sample
from bodycast_training.vectors import dot, unit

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
