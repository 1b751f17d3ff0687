"""Ties each frame to its neighbours, and solves for all of them at once."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import solveh_banded

TAILS = 3.0
"""Degrees of freedom of accelerations. Heavy tails let a kick keep its peak while a pause is held still."""


@dataclass(frozen=True, eq=False)
class Smoothness:
    """Inverse standard deviations of each unknown's differences, 0 across a break in the footage."""

    first: np.ndarray
    """(F - 1, `UNKNOWNS`)."""
    second: np.ndarray
    """(F - 2, `UNKNOWNS`)."""
    strength: float = 1.0
    """Of the second differences. It leaves the tails where they are, or a strong one would make kinks."""

    def solve(
        self, gradient: np.ndarray, curvature: np.ndarray, differences: np.ndarray, slack: float
    ) -> np.ndarray:
        """The Gauss-Newton step, given the frames' own (F, U) gradients and upper (F, U, U) curvatures."""
        count, size = gradient.shape
        bends = np.diff(differences, axis=0)
        first, second = self.first**2, self.second**2
        squares = (second * bends**2).reshape(-1, size // 3, 3).sum(-1).repeat(3, 1)
        second = self.strength**2 * second * (TAILS + 3) / (TAILS + squares / slack**2)
        forces = first * differences - np.diff(np.pad(second * bends, ((1, 1), (0, 0))), axis=0)[: count - 1]
        gradient = gradient - np.diff(np.pad(forces, ((1, 1), (0, 0))), axis=0)

        # LAPACK's lower band: `band[frame, unknown, k]` is the entry k rows below the diagonal.
        band = np.zeros((count, size, 2 * size + 1))
        frame, row, item = band.strides
        as_strided(band, (count, size, size), (frame, row - item, item))[:] = curvature
        band[..., size:] = 0  # the lower triangles landed here
        first, second = np.pad(first, ((1, 1), (0, 0))), np.pad(second, ((2, 2), (0, 0)))[: count + 2]
        band[..., 0] += first[:-1] + first[1:] + second[:-2] + 4 * second[1:-1] + second[2:]
        band[..., size] = -first[1:] - 2 * (second[1:-1] + second[2:])
        band[..., 2 * size] = second[2:]
        matrix = band.reshape(count * size, -1).T
        step = solveh_banded(matrix, gradient.ravel(), overwrite_ab=True, lower=True, check_finite=False)
        return -step.reshape(count, size)
