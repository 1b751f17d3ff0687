"""Whole frames from calibrated cameras: a posed figure in front of a floor and a sky."""

import cv2
import numpy as np

from bodycast.body.kinematics import UPRIGHT
from bodycast.motion.cameras import Camera
from bodycast.vectors import unit
from bodycast_training.people.figure import Figure
from bodycast_training.render.garments import Garments
from bodycast_training.render.lighting import Lighting
from bodycast_training.render.raster import Rasteriser, sample
from bodycast_training.render.solid import Solid
from bodycast_training.render.studio import Studio
from bodycast_training.render.surface import Surface
from bodycast_training.rotations import Z


def looking_at(name: str, eye: np.ndarray, target: np.ndarray, focal: float, size: tuple[int, int]) -> Camera:
    """A level camera without distortion, in a world with Z up."""
    ahead = unit(target - eye)
    right = unit(np.cross(ahead, Z))
    rotation = np.array([right, np.cross(ahead, right), ahead])
    matrix = np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])
    return Camera(name, size, matrix, np.zeros(8), rotation, -rotation @ eye)


def backdrop(camera: Camera, studio: Studio, rng: np.random.Generator) -> np.ndarray:
    """What the camera sees without the figure. The same `rng` gives every camera the same place."""
    assert camera.size
    width, height = camera.size
    pixels = np.indices((height // 2, width // 2))[::-1].reshape(2, -1).T * 2 + 0.5
    rays = unit(np.column_stack([camera.to_rays(pixels), np.ones(len(pixels))]) @ camera.rotation)
    sky = (
        studio.panoramas[rng.integers(len(studio.panoramas))] if studio.panoramas else rng.random((8, 16, 3))
    )
    around = np.arctan2(rays[:, 0], rays[:, 1]) / (2 * np.pi) + rng.random()
    colors = sample(np.abs(sky).clip(0, 50), np.column_stack([around, np.arccos(rays[:, 2]) / np.pi]))
    colors /= colors + np.median(sky[::8, ::8]) * rng.uniform(1, 4)
    ground = camera.centre[:2] + rays[:, :2] * camera.centre[2] / np.maximum(-rays[:, 2:], 1e-6)
    near = np.linalg.norm(ground, axis=1) < rng.uniform(3, 8)
    tiles = rng.uniform(0.03, 0.4) * (rng.normal(1, 0.1, 3) + rng.normal(0, 0.15, (32, 32, 1)))
    colors[near] = sample(tiles, ground[near] / rng.uniform(2, 12))
    small = (255 * colors.clip(0, 1) ** (1 / 2.2)).astype(np.uint8).reshape(height // 2, width // 2, 3)
    return cv2.resize(small, camera.size)


class Tableau:
    """One posed figure, Y up, which cameras in a world with Z up can film."""

    def __init__(self, figure: Figure, garments: Garments, studio: Studio) -> None:
        self._rasteriser = Rasteriser(figure)
        self._surface = Surface(figure, garments, studio.fabrics)
        shadows = Solid(self._rasteriser, views=10, pixel=0.012, step=16)
        self._lighting = Lighting(self._rasteriser, shadows, self._surface.normals, studio.skies)

    def film(self, camera: Camera, behind: np.ndarray, light: int, paint: int | None) -> np.ndarray:
        """An RGB frame. `light` and `paint` are seeds; without `paint` the figure keeps its colours."""
        vertices = self._rasteriser.figure.vertices
        world = vertices @ UPRIGHT.T
        on_screen = np.column_stack([camera.project(world), camera.to_local(world)[:, 2]])
        fragments = self._rasteriser.fragments(on_screen, (behind.shape[0], behind.shape[1]))
        frame = behind.copy()
        if fragments.mask.any():
            positions = fragments.blend @ vertices
            to_eye = unit(camera.centre @ UPRIGHT - positions).astype(np.float32)
            pixels = self._surface.pixels(
                fragments, to_eye, None if paint is None else np.random.default_rng(paint)
            )
            openness = fragments.blend @ self._lighting.openness
            frame[fragments.mask] = self._lighting.shade(
                pixels, openness, positions, to_eye, np.random.default_rng(light)
            )
        return cv2.GaussianBlur(frame, (3, 3), 0.6)
