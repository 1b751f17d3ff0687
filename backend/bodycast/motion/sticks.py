"""People as stick figures, (..., 7, 2, 3): seven left-right pairs of points, in space or as unit rays.

Distances are in body heights, so they depend neither on the picture's size nor on the calibration's unit.
"""

from dataclasses import dataclass

import numpy as np

from bodycast.detect.skeletons import LIMBS, indices
from bodycast.vectors import length

EAR, SHOULDER, ELBOW, WRIST, HIP, KNEE, ANKLE = range(7)
FAR = 0.2
"""A point that is further off than this is simply wrong."""
MATCH = 0.09
"""Two figures that are closer than this can be one person."""
_SLOTS = np.arange(14).reshape(7, 2)
_STARTS = np.r_[_SLOTS[[SHOULDER, SHOULDER, ELBOW, SHOULDER, HIP, KNEE]].ravel(), _SLOTS[[SHOULDER, HIP], 0]]
_ENDS = np.r_[_SLOTS[[EAR, ELBOW, WRIST, HIP, KNEE, ANKLE]].ravel(), _SLOTS[[SHOULDER, HIP], 1]]
_BONES = np.repeat(np.array([0.13, 0.16, 0.14, 0.29, 0.24, 0.23, 0.2, 0.12], np.float32), [2] * 6 + [1] * 2)
_FORESHORTENING = 0.9
_ONES = np.ones(14, np.float32)
"""A product adds short rows several times as fast as `sum` does."""


def stick_indices(skeleton: str) -> np.ndarray:
    """(7, 2) keypoint numbers."""
    return np.reshape(indices(skeleton, ["left_ear", "right_ear", *LIMBS]), (7, 2))


def bones(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 14) lengths and their weights, of N figures."""
    points, weights = points.reshape(-1, 14, 3), weights.reshape(-1, 14)
    spans = points.take(_STARTS, 1) - points.take(_ENDS, 1)
    return length(spans), np.minimum(weights.take(_STARTS, 1), weights.take(_ENDS, 1))


def heights(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N,) standing heights from whichever bones show, else 0. For rays they are angles."""
    lengths, trust = bones(points, weights)
    return (lengths * trust) @ _BONES / (trust @ _BONES**2 * _FORESHORTENING + 1e-20)


@dataclass(frozen=True, eq=False)
class Likeness:
    """Of N pairs of figures, whichever way round left and right are."""

    distance: np.ndarray
    """(N,) mean over the points that both show, at most `FAR`."""
    gain: np.ndarray
    """(N,) positive for a match, and the larger the closer and the more complete it is."""
    crossed: np.ndarray
    """(N, 7) positive where one's left is the other's right."""


def likeness(straight: np.ndarray, crossed: np.ndarray, first: np.ndarray, second: np.ndarray) -> Likeness:
    """From (N, 7, 2) errors with the second figure as it is and mirrored, and the figures' weights."""
    weights = np.minimum(first, second), np.minimum(first, twins(second))
    merits = [w * np.fmax(FAR - e, 0) for w, e in zip(weights, (straight, crossed), strict=True)]
    kept, turned = (merit[..., 0] + merit[..., 1] for merit in merits)
    shared = np.where((turned > kept).repeat(2, 1), *(each.reshape(-1, 14) for each in weights[::-1]))
    total, merit = shared @ _ONES + 1e-9, np.maximum(kept, turned) @ _ONES[:7]
    distance = np.where((shared > 0) @ _ONES >= 3, FAR - merit / total, FAR)
    return Likeness(distance, (MATCH - distance) * total / (total + 3), turned - kept)


def compare(
    first: np.ndarray, first_weights: np.ndarray, second: np.ndarray, weights: np.ndarray, height: np.ndarray
) -> Likeness:
    scale = height[:, None, None]
    return likeness(
        length(first - second) / scale, length(first - twins(second)) / scale, first_weights, weights
    )


def twins(values: np.ndarray) -> np.ndarray:
    """(N, 7, 2, ...) with left and right exchanged."""
    return values.take([1, 0], 2)


def mirror(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """`twins` at (N, 7) `where`, and the values elsewhere."""
    return np.where(where.reshape(*where.shape, *[1] * (values.ndim - 2)), twins(values), values)
