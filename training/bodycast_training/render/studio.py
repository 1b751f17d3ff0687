"""Brings people, cameras and light together into training samples."""

from dataclasses import dataclass

import numpy as np

from bodycast.formats.pictures import read_exr
from bodycast.photo import frustum
from bodycast.photo.scene import Scene
from bodycast.vectors import unit
from bodycast_training.people.figure import Figure, read_texture
from bodycast_training.people.library import Library
from bodycast_training.people.posing import strike_pose
from bodycast_training.people.tailoring import tailor
from bodycast_training.render.camera import Camera
from bodycast_training.render.garments import Garments
from bodycast_training.render.lighting import Lighting, prepare_sky
from bodycast_training.render.raster import Rasteriser
from bodycast_training.render.samples import Sample
from bodycast_training.render.solid import Solid
from bodycast_training.render.surface import Surface

POINTS = 8000
_LOWEST_VIEW = -0.3
"""Looking up more steeply would carve skirts hollow."""
_LININGS = 0.03, 0.07
"""Metres of solid behind the front of a hanging garment, and before its back."""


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


def _lined(
    distances: np.ndarray, places: np.ndarray, mask: np.ndarray, linings: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Thickens sheets of cloth along the view: too thin to be placed, they would be learned as rags.

    `linings` has the front and back depth, and the thickness at each, for each pixel of the mask.
    """
    columns, rows = np.rint(frustum.to_pixels(places, shape)).astype(int).T
    columns, rows = columns.clip(0, mask.shape[1] - 1), rows.clip(0, mask.shape[0] - 1)
    front, back, near, far = linings[mask.cumsum().reshape(mask.shape)[rows, columns] - 1].T
    behind, before = places[:, 2] - front, back - places[:, 2]
    depth = np.minimum(np.minimum(behind, before), np.maximum(near - behind, far - before))
    return np.where(mask[rows, columns] & (depth > 0) & (distances > 0), -np.minimum(depth, 0.01), distances)


class Shoot:
    """One person holding one pose, who can be photographed any number of times."""

    def __init__(
        self, studio: Studio, person: Person, rng: np.random.Generator, everyday: bool = False
    ) -> None:
        self.figure = strike_pose(person.figure, studio.library.clips, rng, everyday)
        self.height = person.figure.height
        self.rasteriser = Rasteriser(self.figure)
        self.solid = Solid(self.rasteriser, rng.uniform(0, 7), lowest=_LOWEST_VIEW)
        self.surface = Surface(self.figure, person.garments, studio.fabrics)
        self.lighting = Lighting(self.rasteriser, self.solid, self.surface.normals, studio.skies)
        self.points = self.solid.training_points(rng, POINTS)
        self.distances = self.solid.signed_distance(self.points)
        self._hangs = self.figure.made_of("coat", "plain", "hair")[self.figure.faces[:, 0]]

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
        behind, rearmost = self.rasteriser.draw(on_screen * np.array([1, 1, -1], np.float32), shown)
        back = -behind[fragments.mask]
        to_eye = unit(camera.to_eye(positions))
        pixels = self.surface.pixels(fragments, to_eye, rng)
        colors = self.lighting.shade(pixels, fragments.blend @ self.lighting.openness, positions, to_eye, rng)

        offset = front.mean()
        places = camera.project(self.points)
        hanging = self._hangs[np.column_stack([fragments.faces, rearmost[fragments.mask]])]
        linings = np.column_stack([front, back, hanging * _LININGS / camera.unit])
        distances = _lined(self.distances / camera.unit, places, fragments.mask, linings, shape)
        points = np.column_stack([places - [0, 0, offset], distances])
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
