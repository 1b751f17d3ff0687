"""How well the strokes of two views, paired up, obey one epipolar geometry."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dsygv

from bodycast.motion.cameras import Camera
from bodycast.motion.sync.strokes import Strokes
from bodycast.motion.tables import Table

_JITTER = 0.01
"""Heights. A shorter move says little."""
_TYPICAL, _WRONG = 0.015, 0.08
"""Heights by which a keypoint misses its epipolar line."""
_PLANE = np.diag([1.0, 1, 0])
_PRODUCTS = np.kron(_PLANE, _PLANE)
_PERSPECTIVE = 5e-7
"""Holds the fit to an affine geometry, until the keypoints spread far enough to show another."""


@dataclass(frozen=True, eq=False)
class Accord(Table):
    """For each pair of figures, sums over their keypoints."""

    weight: np.ndarray
    miss: np.ndarray
    """Heights from the epipolar lines."""
    drift: np.ndarray
    """Heights by which that distance changes during the stroke."""
    action: np.ndarray
    """Up to 1 for each keypoint that moves across those lines."""
    unison: np.ndarray
    """As much as `action` if they move alike in both views, and 0 on average if they are unrelated."""
    brisk: np.ndarray
    """Of the keypoints that move by more than any jitter, in either view."""


def essential(first: Camera, second: Camera) -> np.ndarray:
    """The matrix that gives 0 between two cameras' rays to one point."""
    base = second.centre - first.centre
    return first.rotation @ np.cross(np.eye(3), base / (np.linalg.norm(base) + 1e-30)) @ second.rotation.T


def accord(matrix: np.ndarray, a: Strokes, b: Strokes) -> Accord:
    misses, scale, slopes = _misses(matrix, a, b)
    moves = [each.moves.transpose(2, 0, 1) for each in (a, b)]
    first, second = ((dx * x + dy * y) / scale for (dx, dy), (x, y) in zip(slopes, moves, strict=True))
    weights, energy = np.minimum(a.weights, b.weights), first**2 + second**2
    share = weights / (energy + _JITTER**2)
    miss, drift = (weights * np.minimum(error, _WRONG) for error in (misses, abs(first + second)))
    brisk = weights * (np.maximum(*(x * x + y * y for x, y in moves)) > _WRONG**2)
    terms = np.array([weights, miss, drift, share * energy, -2 * share * first * second, brisk])
    return Accord(*terms @ np.ones(14, terms.dtype))


def fundamental(a: Strokes, b: Strokes) -> np.ndarray:
    """The matrix that fits the pairs best, by reweighted least squares."""
    weights = np.minimum(a.weights, b.weights) + 1e-6
    shifts = [np.eye(3), np.eye(3)]
    for shift, strokes in zip(shifts, (a, b), strict=True):
        shift[2, :2] = -(weights.ravel() @ strokes.places.reshape(-1, 3))[:2] / weights.sum()
    first, second = (shift.T @ s.places.reshape(-1, 3).T for s, shift in zip((a, b), shifts, strict=True))
    terms = (first[:, None] * second).reshape(9, -1)

    def solve(trust: np.ndarray) -> np.ndarray:
        squares = (terms * (trust / trust.sum()).ravel()) @ terms.T
        mean = squares[8]
        moments = squares - mean[:, None] * mean + _PERSPECTIVE * _PRODUCTS
        # Dividing by the slope keeps the fit unbiased when cameras face each other, with the person between.
        slopes = 1e-9 * np.eye(9)
        for axis in 0, 1:
            slopes[3 * axis : 3 * axis + 3, 3 * axis : 3 * axis + 3] += squares[6:, 6:]
            slopes[axis::3, axis::3] += squares[2::3, 2::3]
        entries = dsygv(moments[:8, :8], slopes[:8, :8])[1][:, 0]
        return shifts[0] @ np.append(entries, -mean[:8] @ entries).reshape(3, 3) @ shifts[1].T

    matrix = solve(weights)
    for _ in range(3):
        misses, scale, _ = _misses(matrix, a, b)
        matrix = solve(weights / (1 + (misses / _TYPICAL) ** 2) / (scale**2 + scale.mean() ** 2))
    return matrix


def _misses(matrix: np.ndarray, a: Strokes, b: Strokes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, 14) Sampson distances in heights, their divisors, and (2, 2, N, 14) slopes in each picture."""
    single = matrix.astype(np.float32)
    in_a = (single @ b.places.reshape(-1, 3).T).reshape(3, -1, 14)
    in_b = (single.T[:2] @ a.places.reshape(-1, 3).T).reshape(2, -1, 14)
    slopes = np.array([in_a[:2] * a.height[:, None], in_b * b.height[:, None]])
    scale = np.sqrt((slopes * slopes).sum((0, 1))) + 1e-12
    return abs(a.places[..., 0] * in_a[0] + a.places[..., 1] * in_a[1] + in_a[2]) / scale, scale, slopes
