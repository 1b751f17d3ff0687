"""People as stick figures, (..., 7, 2, 3): seven left-right pairs of points, in space or as unit rays.

Distances are in body heights, so they depend neither on the picture's size nor on the calibration's unit.
"""

from dataclasses import dataclass

import numpy as np

from bodycast.detect.skeletons import LIMBS, indices

EAR, SHOULDER, ELBOW, WRIST, HIP, KNEE, ANKLE = range(7)
FAR = 0.2
"""A point that is further off than this is simply wrong."""
MATCH = 0.09
"""Two figures that are closer than this can be one person."""
_STARTS = [SHOULDER, SHOULDER, ELBOW, SHOULDER, HIP, KNEE]
_ENDS = [EAR, ELBOW, WRIST, HIP, KNEE, ANKLE]
_BONES = np.repeat(np.array([0.13, 0.16, 0.14, 0.29, 0.24, 0.23, 0.2, 0.12], np.float32), [2] * 6 + [1] * 2)
_FORESHORTENING = 0.9


def stick_indices(skeleton: str) -> np.ndarray:
    """(7, 2) keypoint numbers."""
    return np.reshape(indices(skeleton, ["left_ear", "right_ear", *LIMBS]), (7, 2))


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (length(vectors)[..., None] + 1e-30)


def bones(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 14) lengths and their weights, of N figures."""
    slots = np.arange(14).reshape(7, 2)
    start, end = np.r_[slots[_STARTS].ravel(), slots[[SHOULDER, HIP], 0]], slots[_ENDS].ravel()
    end = np.r_[end, slots[[SHOULDER, HIP], 1]]
    points, weights = points.reshape(-1, 14, 3), weights.reshape(-1, 14)
    return length(points[:, start] - points[:, end]), np.minimum(weights[:, start], weights[:, end])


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
    weights = np.minimum(first, second), np.minimum(first, second[..., ::-1])
    merits = [w * np.fmax(FAR - e, 0) for w, e in zip(weights, (straight, crossed), strict=True)]
    kept, turned = (merit[..., 0] + merit[..., 1] for merit in merits)
    shared = np.where((turned > kept)[..., None], weights[1], weights[0]).reshape(-1, 14)
    total = shared.sum(-1) + 1e-9
    distance = np.where((shared > 0).sum(-1) >= 3, FAR - np.maximum(kept, turned).sum(-1) / total, FAR)
    return Likeness(distance, (MATCH - distance) * total / (total + 3), turned - kept)


def compare(
    first: np.ndarray, first_weights: np.ndarray, second: np.ndarray, weights: np.ndarray, height: np.ndarray
) -> Likeness:
    scale = height[:, None, None]
    return likeness(
        length(first - second) / scale, length(first - second[:, :, ::-1]) / scale, first_weights, weights
    )


def mirror(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """(N, 7, 2, ...) with left and right exchanged at (N, 7) `where`."""
    return np.where(where.reshape(*where.shape, *[1] * (values.ndim - 2)), values[:, :, ::-1], values)
