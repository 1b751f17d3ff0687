"""The keypoints as a robust reprojection error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodycast.motion.cameras import Camera

TAILS = 4.0
"""Degrees of freedom of the Student's t distribution that keypoint errors follow."""
LEAST_NOISE, AGREEMENT = 0.7, 0.7
_MEDIAN_SIZE = 1.29


@dataclass(frozen=True, eq=False)
class Evidence:
    """Keypoints with the lens taken out, and the lens's stretch at each, so errors still count in pixels."""

    cameras: Sequence[Camera]
    rays: np.ndarray
    """(F, V, K, 2)."""
    whitening: np.ndarray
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

    def _errors(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        local = np.stack([camera.to_local(points) for camera in self.cameras], 1)
        depth = np.maximum(local[..., 2:], 0.05)
        rays = local[..., :2] / depth
        return np.einsum("...ij,...j->...i", self.whitening, rays - self.rays), rays, depth

    def noise(self, points: np.ndarray) -> np.ndarray:
        """(V,) how many times larger than expected each view's errors are, at (F, K, 3) points."""
        sizes, seen = np.linalg.norm(self._errors(points)[0], axis=-1) / _MEDIAN_SIZE, self.seen
        noise = np.array(
            [np.median(sizes[:, v][at]) if (at := seen[:, v]).any() else np.nan for v in range(seen.shape[1])]
        )
        # A fit hides some of the noise, most of all with few views, and no view is much better than the rest.
        return np.fmax(noise, max(np.nanmedian(noise), LEAST_NOISE))

    def loosened(self, noise: np.ndarray) -> "Evidence":
        return replace(self, whitening=self.whitening / noise[:, None, None, None])

    def pull(self, points: np.ndarray, slack: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """Gradient (F, K, 3) and curvature (F, K, 3, 3) at (F, K, 3) points, summed over the views.

        `slack` widens what counts as an inlier, for points that are still far from their place.
        """
        errors, rays, depth = self._errors(points)
        squares = (errors**2).sum(-1, keepdims=True) / slack**2
        trust = (TAILS + 2) / (TAILS + squares)
        # Where most of a view's keypoints are off, the few that seem right are so by chance.
        seen = self.seen[..., None]
        agreement = (trust * seen).sum(2, keepdims=True) / np.maximum(seen.sum(2, keepdims=True), 1)
        trust = np.sqrt(trust * np.minimum(agreement / AGREEMENT, 1) ** 2)
        scaled = self.whitening * (trust / depth)[..., None]
        local = np.concatenate([scaled, -np.einsum("...ij,...j->...i", scaled, rays)[..., None]], -1)
        count, views, keypoints = errors.shape[:3]
        rows = np.empty((count, keypoints, views, 2, 4))
        for view, camera in enumerate(self.cameras):
            rows[:, :, view, :, :3] = (local[:, view].reshape(-1, 3) @ camera.rotation).reshape(
                count, -1, 2, 3
            )
        rows[..., 3] = (errors * trust).swapaxes(1, 2)
        stacked = rows.reshape(count, keypoints, -1, 4)
        products = stacked[..., :3].swapaxes(2, 3) @ stacked
        return products[..., 3], products[..., :3]
