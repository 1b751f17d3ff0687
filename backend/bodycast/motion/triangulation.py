"""Points from their rays in several views."""

from collections.abc import Sequence

import numpy as np

from bodycast.motion.cameras import Camera
from bodycast.motion.subject import Subject
from bodycast.motion.tables import blocks
from bodycast.vectors import dot, length, unit

_INLIER = 0.06
"""Of the person's height: three times what a mediocre detector is off by."""
_PROPOSERS = 6
"""Pairs of this many of the most confident views propose where a disputed point is."""


def centres_of(cameras: Sequence[Camera]) -> np.ndarray:
    return np.array([camera.centre for camera in cameras])


def directions(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """(..., 2) pixels to (..., 3) unit rays in the world's axes."""
    rays = camera.to_rays(np.asarray(pixels, float).reshape(-1, 2))
    return unit(rays @ camera.rotation[:2] + camera.rotation[2]).reshape(*pixels.shape[:-1], 3)


def intersect(centres: np.ndarray, along: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(..., 3) points nearest to (..., V, 3) unit rays from (V, 3) centres; NaN unless two have weight."""
    origin, shape = centres.mean(0), weights.shape[:-1]
    along = np.ascontiguousarray(along.reshape(-1, len(centres), 3).T, float)
    weights, centres = np.ascontiguousarray(weights.reshape(-1, len(centres)).T, float), (centres - origin).T
    weighted = along * weights
    normal = (weights.sum(0) * (1 + 1e-9) + 1e-30) * np.eye(3)[..., None] - np.einsum(
        "ivn,jvn->ijn", weighted, along
    )
    target = centres @ weights - np.einsum("ivn,vn->in", weighted, np.einsum("ivn,iv->vn", along, centres))
    known = (weights > 0).sum(0) >= 2
    points = np.einsum("ijn,jn->ni", inverted(np.where(known, normal, np.nan))[0], target)
    return np.ascontiguousarray(points + origin).reshape(*shape, 3)


def inverted(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses and determinants of symmetric (3, 3, ...) matrices, many times faster than LAPACK's."""
    (a, b, c), (_, d, e), (_, _, f) = matrices
    xx, xy, xz, yz = d * f - e * e, c * e - b * f, b * e - c * d, b * c - a * e
    volume = a * xx + b * xy + c * xz
    return np.array([[xx, xy, xz], [xy, a * f - c * c, yz], [xz, yz, a * d - b * b]]) / volume, volume


def meet(start: np.ndarray, along: np.ndarray, other_start: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(..., 3) midpoints of the shortest lines between pairs of unit rays."""
    base = other_start - start
    cosine, first, second = (dot(a, b)[..., None] for a, b in ((along, other), (along, base), (other, base)))
    reach = along * (first - cosine * second) + other * (cosine * first - second)
    return start + (base + reach / np.maximum(1 - cosine**2, 1e-7)) / 2


def robust_triangulation(cameras: Sequence[Camera], subject: Subject) -> tuple[np.ndarray, np.ndarray]:
    """(F, K, 3) points, NaN unless two views agree, and (F, V, K) whether each view is among those."""
    centres = centres_of(cameras)
    parts = []
    for block in blocks(len(subject.frames), 2048 // len(cameras)):
        pixels, weights = subject.keypoints[block], subject.confidence[block].swapaxes(1, 2).astype(float)
        along = np.stack([directions(camera, pixels[:, v]) for v, camera in enumerate(cameras)], 2)
        parts.append(_consensus(centres, along, weights))
    points, inliers = map(np.concatenate, zip(*parts, strict=True))
    return points, inliers.swapaxes(1, 2)


def _consensus(centres: np.ndarray, along: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points = intersect(centres, along, weights)
    if np.isnan(points).all():
        return points, np.zeros(weights.shape, bool)
    tolerance = _INLIER * _height(centres, points, along, weights)
    disputed = ((_misses(centres, points, along)[0] > tolerance / 2) & (weights > 0)).any(-1)
    proposed, support = _proposals(centres, along[disputed], weights[disputed], tolerance)
    each = np.arange(len(proposed))
    points[disputed] = proposed[each, support.argmax(-1)]
    # A wrong ray often meets a right one by chance. The frames around break such ties, with half a vote.
    astray = length(proposed - _running_median(points)[disputed][:, None]) / tolerance
    points[disputed] = proposed[each, (support + np.nan_to_num(0.5 / (1 + astray**2))).argmax(-1)]
    for _ in range(2):
        miss, distance = _misses(centres, points, along)
        inliers = (miss < tolerance) & (weights > 0)
        # A detector's error is a share of the person's size in the picture, and near views see more detail.
        trust = weights * tolerance / distance / (1 + (miss / tolerance) ** 2)
        points = intersect(centres, along, np.where(inliers, trust, 0))
    return points, inliers & ~np.isnan(points[..., :1])


def _misses(centres: np.ndarray, points: np.ndarray, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(..., V) how far each ray passes from its point, much if that is behind the camera; and its range."""
    offsets = points[..., None, :] - centres
    distance = length(offsets)
    return length(offsets - along * distance[..., None]), distance


def _height(centres: np.ndarray, points: np.ndarray, along: np.ndarray, weights: np.ndarray) -> float:
    """Roughly, from how far the keypoints spread in the pictures: wrong rays do not inflate that."""
    middle = unit(np.einsum("fkvi,fkv->fvi", along, weights))
    spread = np.where(weights > 0, length(along - middle[:, None]), 0).max(1)
    sizes = spread[:, None] * length(points[..., None, :] - centres)
    return 1.8 * float(np.percentile(sizes[(weights > 0) & ~np.isnan(sizes)], 70)) + 1e-30


def _running_median(points: np.ndarray) -> np.ndarray:
    padded = np.pad(points, ((2, 2), (0, 0), (0, 0)), constant_values=np.nan)
    ranked = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 5, 0))
    return np.take_along_axis(ranked, np.isfinite(ranked).sum(-1, keepdims=True) // 2, -1)[..., 0]


def _proposals(
    centres: np.ndarray, along: np.ndarray, weights: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """From (N, V, 3) rays, the (N, P, 3) points where two meet, and (N, P) how many views support each."""
    ranked = np.argsort(-weights, -1)[:, :_PROPOSERS]
    first, second = (ranked[:, side] for side in np.triu_indices(ranked.shape[1], 1))
    each = np.arange(len(along))[:, None]
    proposed = meet(centres[first], along[each, first], centres[second], along[each, second])
    miss = _misses(centres, proposed, along[:, None])[0]
    support = (np.maximum(1 - (miss / (1.3 * reach)) ** 2, 0) * np.sqrt(weights[:, None])).sum(-1)
    support[np.minimum(weights[each, first], weights[each, second]) == 0] = -1
    return proposed, support
