"""Which poses and movements are likely, learned from motion capture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.tensors import Array, library

MOVING = [index for name, index in JOINT.items() if index and not name.endswith(("foot", "hand"))]
"""The joints below the pelvis that keypoints can turn. Their rotation vectors, in a row, are `angles`."""


@dataclass(frozen=True, eq=False)
class PosePrior:
    """A mixture of M Gaussians over the N angles."""

    means: np.ndarray
    """(M, N)."""
    whitening: np.ndarray
    """(M, N, N): `(angles - mean) @ whitening` is standard normal."""
    log_weights: np.ndarray
    """(M,), each with its Gaussian's normalisation."""
    limits: np.ndarray
    """(2, N) least and greatest angles."""
    neutral: np.ndarray
    """(N,) standing at ease."""
    examples: np.ndarray
    """(E, N) poses spread over everything that people do."""
    accelerations: np.ndarray
    """(6 + N,) typical sizes per second squared: the pelvis's position and rotation, then the angles."""

    @cached_property
    def _precisions(self) -> Array:
        return self.whitening @ self.whitening.swapaxes(1, 2)

    def pull(self, angles: Array, temperature: float, weight: float) -> tuple[Array, Array]:
        """Gradient (F, N) and curvature (F, N, N) of the negative log density, by the nearby Gaussians."""
        xp, offsets = library(angles), angles - self.means[:, None]
        slopes = offsets @ self._precisions
        odds = (self.log_weights[:, None] - xp.einsum("mfi,mfi->mf", slopes, offsets) / 2) / temperature
        shares = xp.exp(odds - xp.amax(odds, 0))
        shares = shares * weight / shares.sum(0)
        return xp.einsum("mf,mfi->fi", shares, slopes), xp.tensordot(shares.T, self._precisions, 1)
