"""How well the strokes of two views, paired up, obey one epipolar geometry."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from bodycast.motion.cameras import Camera
from bodycast.motion.sticks import length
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
    misses, _, across_a, across_b = _misses(matrix, a, b)
    first, second = np.einsum("nki,nki->nk", across_a, a.moves), np.einsum("nki,nki->nk", across_b, b.moves)
    weights, energy = np.minimum(a.weights, b.weights), first**2 + second**2
    share = weights / (energy + _JITTER**2)
    miss, drift = (weights * np.minimum(error, _WRONG) for error in (misses, abs(first + second)))
    terms = weights, miss, drift, share * energy, -2 * share * first * second
    brisk = weights * (np.maximum(length(a.moves), length(b.moves)) > _WRONG)
    return Accord(*(term.sum(1) for term in (*terms, brisk)))


def fundamental(a: Strokes, b: Strokes) -> np.ndarray:
    """The matrix that fits the pairs best, by reweighted least squares."""
    weights = np.minimum(a.weights, b.weights) + 1e-6
    shifts = [np.eye(3), np.eye(3)]
    for shift, strokes in zip(shifts, (a, b), strict=True):
        shift[2, :2] = -np.einsum("nk,nki->i", weights, strokes.places[..., :2]) / weights.sum()
    first, second = (s.places.reshape(-1, 3) @ shift for s, shift in zip((a, b), shifts, strict=True))
    terms = (first[:, :, None] * second[:, None]).reshape(-1, 9)

    def solve(trust: np.ndarray) -> np.ndarray:
        share = (trust / trust.sum()).ravel()
        mean = share @ terms
        moments = (terms.T * share) @ terms - np.outer(mean, mean) + _PERSPECTIVE * _PRODUCTS
        # Dividing by the slope keeps the fit unbiased when cameras face each other, with the person between.
        slopes = np.kron(_PLANE, (second.T * share) @ second) + np.kron((first.T * share) @ first, _PLANE)
        entries = eigh(moments[:8, :8], slopes[:8, :8] + 1e-9 * np.eye(8))[1][:, 0]
        return shifts[0] @ np.r_[entries, -mean[:8] @ entries].reshape(3, 3) @ shifts[1].T

    matrix = solve(weights)
    for _ in range(3):
        misses, scale = _misses(matrix, a, b)[:2]
        matrix = solve(weights / (1 + (misses / _TYPICAL) ** 2) / (scale**2 + scale.mean() ** 2))
    return matrix


def _misses(matrix: np.ndarray, a: Strokes, b: Strokes) -> tuple[np.ndarray, ...]:
    """Sampson distances in heights, their divisors, and their slopes along a move in each picture."""
    single = matrix.astype(np.float32)
    in_a = (b.places.reshape(-1, 3) @ single.T).reshape(b.places.shape)
    in_b = (a.places.reshape(-1, 3) @ single).reshape(a.places.shape)
    slopes = in_a[..., :2] * a.height[:, None, None], in_b[..., :2] * b.height[:, None, None]
    scale = np.sqrt(sum(np.einsum("nki,nki->nk", slope, slope) for slope in slopes)) + 1e-12
    misses = abs(np.einsum("nki,nki->nk", a.places, in_a)) / scale
    return misses, scale, slopes[0] / scale[..., None], slopes[1] / scale[..., None]
