"""Brings people, cameras and light together into training samples."""

from dataclasses import dataclass

import numpy as np

from bodycast.formats.pictures import read_exr
from bodycast.photo import frustum
from bodycast.photo.scene import Scene
from bodycast_training.people.figure import Figure, read_texture
from bodycast_training.people.library import Library
from bodycast_training.people.posing import strike_pose
from bodycast_training.people.tailoring import tailor
from bodycast_training.render.camera import Camera
from bodycast_training.render.garments import Garments
from bodycast_training.render.lighting import Lighting, prepare_sky
from bodycast_training.render.raster import Rasteriser
from bodycast_training.render.solid import Solid
from bodycast_training.render.surface import Surface
from bodycast_training.samples import Sample
from bodycast_training.vectors import unit

POINTS = 8000


@dataclass(frozen=True)
class Person:
    figure: Figure
    garments: Garments


class Studio:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.panoramas = [np.nan_to_num(read_exr(path)[..., :3]).astype(np.float32) for path in library.skies]
        self.skies = [prepare_sky(panorama) for panorama in self.panoramas]
        self.fabrics = [read_texture(str(path)) for path in library.fabrics]

    def cast(self, rng: np.random.Generator, held_out: bool) -> Person:
        figure, child = self.library.draw(rng, held_out)
        garments = Garments(figure, rng)
        return Person(tailor(figure, garments.cloth, rng, child) if figure.skeleton else figure, garments)


class Shoot:
    """One person holding one pose, who can be photographed any number of times."""

    def __init__(
        self, studio: Studio, person: Person, rng: np.random.Generator, everyday: bool = False
    ) -> None:
        self.figure = strike_pose(person.figure, studio.library.clips, rng, everyday)
        self.height = person.figure.height
        self.rasteriser = Rasteriser(self.figure)
        self.solid = Solid(self.rasteriser, rng.uniform(0, 7))
        self.surface = Surface(self.figure, person.garments, studio.fabrics)
        self.lighting = Lighting(self.rasteriser, self.solid, self.surface.normals, studio.skies)
        self.points = self.solid.training_points(rng, POINTS)
        self.distances = self.solid.signed_distance(self.points)

    def photograph(
        self, camera: Camera, shape: tuple[int, int], rng: np.random.Generator, bottom: float = np.inf
    ) -> Sample:
        """The photo ends at `bottom`, a y in the crop."""
        projected = camera.project(self.figure.vertices)
        on_screen = np.hstack([frustum.to_pixels(projected, shape), projected[:, 2:]])
        shown = int(np.clip((bottom + 1) / 2, 0, 1) * shape[0]), shape[1]
        fragments = self.rasteriser.fragments(on_screen, shown)
        positions, front = np.split(
            fragments.blend @ np.hstack([self.figure.vertices, projected[:, 2:]]), [3], 1
        )
        back = -self.rasteriser.draw(on_screen * np.array([1, 1, -1], np.float32), shown)[0][fragments.mask]
        to_eye = unit(camera.to_eye(positions))
        pixels = self.surface.pixels(fragments, to_eye, rng)
        colors = self.lighting.shade(pixels, fragments.blend @ self.lighting.openness, positions, to_eye, rng)

        offset = front.mean()
        points = np.column_stack([camera.project(self.points) - [0, 0, offset], self.distances / camera.unit])
        limits = [shape[1] / shape[0], 1]
        inside = np.flatnonzero((np.abs(points[:, :2]) < limits).all(1) & (points[:, 1] < bottom))
        surface = self.solid.points[::8]
        extent = np.ptp(surface[camera.project(surface)[:, 1] < bottom, 1])
        return Sample(
            mask=np.pad(fragments.mask, ((0, shape[0] - shown[0]), (0, 0))),
            colors=colors,
            normals=np.rint(pixels.normals @ camera.rotation.T * 127).astype(np.int8),
            depths=(np.column_stack([front, back]) - offset).astype(np.float16),
            points=points[np.resize(rng.permutation(inside), POINTS)].astype(np.float16),
            scene=Scene(
                camera.rotation[:, 1], camera.perspective, self.height, self.height / extent
            ).to_vector(),
        )
