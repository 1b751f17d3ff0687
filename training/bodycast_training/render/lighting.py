"""Random light with shadows: a sky, and a lamp or sun."""

import cv2
import numpy as np

from bodycast.vectors import dot, unit
from bodycast_training.chance import log_uniform, pick
from bodycast_training.render.raster import Rasteriser
from bodycast_training.render.solid import DepthMap, Solid
from bodycast_training.render.surface import Pixels
from bodycast_training.rotations import Y, tilt

_SKY_SHAPE = (16, 32)


def prepare_sky(panorama: np.ndarray) -> np.ndarray:
    """An equirectangular picture as (pixels, 3) light, weighted by the solid angle of each pixel."""
    small = cv2.resize(panorama[..., :3], _SKY_SHAPE[::-1], interpolation=cv2.INTER_AREA)
    return (small.clip(0) * np.sqrt(1 - _sky_directions()[..., 1:2] ** 2)).reshape(-1, 3)


def _sky_directions() -> np.ndarray:
    polar, around = (np.indices(_SKY_SHAPE) + 0.5) * np.pi / _SKY_SHAPE[0]
    return np.stack([np.sin(polar) * np.sin(around), np.cos(polar), np.sin(polar) * np.cos(around)], -1)


class Lighting:
    def __init__(
        self, rasteriser: Rasteriser, solid: Solid, normals: np.ndarray, skies: list[np.ndarray]
    ) -> None:
        self.rasteriser, self.skies = rasteriser, skies
        self.directions = solid.directions.astype(np.float32)
        lifted = rasteriser.figure.vertices + 0.006 * normals
        self.openness = np.column_stack([view.clearance(lifted) > -0.008 for view in solid.maps]).astype("f4")
        """(V, directions): whether each vertex sees the sky in each direction."""

    def _sky(self, rng: np.random.Generator, even: bool) -> np.ndarray:
        """(directions, 3), with a mean of one."""
        light = np.ones((len(self.directions), 3))
        if not even and self.skies and rng.random() < 0.7:
            sources = _sky_directions().reshape(-1, 3) @ tilt(0, rng.uniform(0, 360), 0)
            light = np.exp(12 * (self.directions @ sources.T - 1)) @ self.skies[rng.integers(len(self.skies))]
            light = light / light.mean(0) ** rng.uniform(0.6, 1)  # cameras balance most of the cast away
        elif not even:
            light *= np.exp(self.directions @ rng.normal([0, 1.3, 0], 0.9))[:, None]
        return (light / light.mean()).astype(np.float32)

    def shade(
        self,
        pixels: Pixels,
        openness: np.ndarray,
        positions: np.ndarray,
        to_eye: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """(N, 3) uint8 sRGB. `openness` is `self.openness` at each pixel."""
        setup = pick(rng, {"sky": 33, "sun": 40, "even": 15, "flash": 12})
        sky = self._sky(rng, even=setup in ("even", "flash")) * 4 / len(self.directions)
        bounce = rng.uniform(0.3, 0.9) if setup == "even" else rng.uniform(0.02, 0.28)
        reaching = bounce + (1 - bounce) * openness
        facing = pixels.normals @ self.directions.T
        diffuse = (np.maximum(facing, 0) * reaching) @ sky
        eye = unit(to_eye.mean(0))
        glints = np.maximum(pixels.normals @ unit(self.directions + eye).T, 0)
        for _ in range(5):
            glints *= glints
        specular = (glints * openness) @ sky * 4
        if setup in ("sun", "flash"):
            towards = unit(
                eye + rng.normal(0, 0.3, 3) if setup == "flash" else rng.normal(0.6 * eye + 0.7 * Y, 0.6)
            )
            towards = towards.astype(np.float32)
            power = (log_uniform(rng, 0.4, 5) * rng.normal([1.04, 1, 0.95], 0.03)).astype(np.float32)
            lit = np.maximum(pixels.normals @ towards, 0)
            if setup == "sun":
                lit *= self._unshadowed(positions + 0.007 * pixels.smooth, towards, rng)
            glint = np.maximum(dot(pixels.normals, unit(to_eye + towards)), 0) ** log_uniform(rng, 8, 60)
            diffuse += np.outer(lit, power)
            specular += np.outer(glint * lit * 2, power)
        white, contrast = float(np.percentile(diffuse[::7, 1], 85)), rng.uniform(1, 1.5)
        linear = pixels.albedo * (diffuse / white) ** contrast + specular * (pixels.gloss / white)[:, None]
        linear = linear.astype(np.float32) * log_uniform(rng, 0.7, 1.45)
        shoulder = np.sqrt(np.sqrt(1 + np.square(np.square(linear))))
        return (255 * (linear / shoulder) ** (1 / 2.2)).astype(np.uint8)

    def _unshadowed(self, points: np.ndarray, towards: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shadows = DepthMap(self.rasteriser, towards, 0.004)
        taps = rng.normal(0, log_uniform(rng, 0.002, 0.02), (8, 3))
        taps += np.outer(1.5 * np.linalg.norm(taps, axis=1) - taps @ towards, towards)
        return np.mean([shadows.clearance(points + tap) > -0.004 for tap in taps.astype("f4")], 0, "f4")
