"""Which poses and movements are likely, learned from motion capture."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bodycast.body.kinematics import JOINT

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
    smoothing: float = 1.0
    """The user's say in how much accelerations count."""

    def pull(self, angles: np.ndarray, temperature: float, weight: float) -> tuple[np.ndarray, np.ndarray]:
        """Gradient (F, N) and curvature (F, N, N) of the negative log density, by the nearby Gaussians."""
        white = (angles - self.means[:, None]) @ self.whitening
        shares = weight * softmax(
            (self.log_weights[:, None] - 0.5 * (white**2).sum(-1)) / temperature, axis=0
        )
        gradient = ((white * shares[..., None]) @ self.whitening.swapaxes(1, 2)).sum(0)
        return gradient, np.tensordot(shares.T, self.whitening @ self.whitening.swapaxes(1, 2), 1)
