"""The keypoints as a robust reprojection error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bodycast.motion.cameras import Camera
from bodycast.tensors import Array, library, like, packed

TAILS = 4.0
"""Degrees of freedom of the Student's t distribution that keypoint errors follow."""
LEAST_NOISE, AGREEMENT = 0.7, 0.7
_MEDIAN_SIZE = 1.29


@dataclass(frozen=True, eq=False)
class Misses:
    """Each view's two errors at each point, in standard deviations and scaled by how far it is trusted."""

    errors: Array
    """(V, 2, F, K)."""
    slopes: Array
    """(V, 2, 3, F, K) along the world's axes."""

    def pull(self) -> tuple[Array, Array]:
        """Gradient (F, K, 3) and curvature (F, K, 3, 3) at the points, summed over the views."""
        einsum = library(self.errors).einsum
        gradient = einsum("vrifk,vrfk->fki", self.slopes, self.errors)
        return packed(gradient), packed(einsum("vrifk,vrjfk->fkij", self.slopes, self.slopes))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Keypoints with the lens taken out, and the lens's stretch at each, so errors still count in pixels."""

    cameras: Sequence[Camera]
    rays: Array
    """(F, V, K, 2)."""
    whitening: Array
    """(F, V, K, 2, 2) from a ray's error to standard deviations; 0 for a missing keypoint."""

    @staticmethod
    def of(
        cameras: Sequence[Camera], pixels: np.ndarray, spreads: np.ndarray, pelvis: np.ndarray
    ) -> "Evidence":
        """From (F, V, K, 2) keypoints, whose errors are `spreads` metres at the person's distance."""
        rays, whitening = np.zeros(pixels.shape), np.zeros((*pixels.shape, 2))
        for view, camera in enumerate(cameras):
            seen = np.isfinite(spreads[:, view])
            ray = camera.to_rays(pixels[:, view][seen].astype(float))
            at = camera.to_pixels(ray)
            stretch = np.stack([camera.to_pixels(ray + step) - at for step in 1e-5 * np.eye(2)], -1) / 1e-5
            distance = np.linalg.norm(pelvis - camera.centre, axis=1)[np.nonzero(seen)[0]]
            noise = np.hypot(spreads[:, view][seen] * camera.matrix[0, 0] / distance, 0.5)
            # A lens model folds over beyond the area that it was measured on, and has no inverse there.
            sound = np.abs(at - pixels[:, view][seen]).max(1, initial=0) < 1
            rays[:, view][seen] = np.where(sound[:, None], ray, 0)
            whitening[:, view][seen] = np.where(sound[:, None, None], stretch / noise[:, None, None], 0)
        return Evidence(cameras, rays, whitening)

    def __getitem__(self, frames: slice | np.ndarray) -> "Evidence":
        return Evidence(self.cameras, self.rays[frames], self.whitening[frames])

    @property
    def seen(self) -> np.ndarray:
        return self.whitening[..., 0, 0] != 0

    @cached_property
    def _planes(self) -> tuple[Array, ...]:
        """Rays, whitening, rotations and translations. With frames and points last, loops run long."""
        xp = library(self.rays)
        rays, whitening = (xp.moveaxis(values, (0, 2), (-2, -1)) for values in (self.rays, self.whitening))
        poses = like(np.array([np.c_[camera.rotation, camera.translation] for camera in self.cameras]), rays)
        return packed(rays), packed(whitening), poses[..., :3], poses[..., 3:]

    def _errors(self, points: Array) -> tuple[Array, Array, Array]:
        """(V, 2, F, K) errors and rays, and (V, 1, F, K) depths, of (F, K, 3) points."""
        seen_at, whitening, rotations, translations = self._planes
        local = (rotations @ points.reshape(-1, 3).T + translations).reshape(-1, 3, *points.shape[:2])
        depth = local[:, 2:].clip(0.05)
        rays = local[:, :2] / depth
        return _times(whitening, rays - seen_at), rays, depth

    def noise(self, points: np.ndarray) -> np.ndarray:
        """(V,) how many times larger than expected each view's errors are, at (F, K, 3) points."""
        sizes = np.linalg.norm(self._errors(points)[0], axis=1) / _MEDIAN_SIZE
        seen = self.seen.swapaxes(0, 1)
        noise = [np.median(size[at]) if at.any() else np.nan for size, at in zip(sizes, seen, strict=True)]
        # A fit hides some of the noise, most of all with few views, and no view is much better than the rest.
        return np.fmax(noise, max(np.nanmedian(noise), LEAST_NOISE))

    def loosened(self, noise: np.ndarray) -> "Evidence":
        return replace(self, whitening=self.whitening / noise[:, None, None, None])

    def misses(self, points: Array, slack: float = 1) -> Misses:
        """At (F, K, 3) points. `slack` widens what counts as an inlier, for those far from their place."""
        xp, (_, whitening, rotations, _) = library(points), self._planes
        errors, rays, depth = self._errors(points)
        trust = (TAILS + 2) / (TAILS + (errors[:, :1] ** 2 + errors[:, 1:] ** 2) / slack**2)
        # Where most of a view's keypoints are off, the few that seem right are so by chance.
        seen = whitening[:, :1, 0] != 0
        agreement = (trust * seen).sum(-1) / seen.sum(-1).clip(1)
        trust = xp.sqrt(trust) * (agreement / AGREEMENT).clip(0, 1)[..., None]
        scaled = whitening * (trust / depth)[:, None]
        local = xp.concatenate([scaled, -_times(scaled, rays)[:, :, None]], 2)
        slopes = rotations.swapaxes(1, 2)[:, None] @ local.reshape(len(local), 2, 3, -1)
        return Misses(errors * trust, slopes.reshape(local.shape))


def _times(matrices: Array, vectors: Array) -> Array:
    """(V, 2, 2, ...) times (V, 2, ...)."""
    return matrices[:, :, 0] * vectors[:, :1] + matrices[:, :, 1] * vectors[:, 1:]
