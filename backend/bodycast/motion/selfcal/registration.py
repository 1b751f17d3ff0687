"""Lays one view's rough figures over those of other views, without knowing who is who.

Each point is known well across its line of sight and badly along it. So lines of sight are made to meet,
and the guessed depths settle only what that leaves open, such as which of two mirror images is the real one.
"""

from dataclasses import dataclass

import numpy as np

from bodycast.body.kinematics import to_matrices
from bodycast.motion.selfcal.lifting import Cloud
from bodycast.motion.smplify.start import align
from bodycast.motion.sticks import length
from bodycast.motion.tables import best, equal

_PROPOSALS, _TRIES = 64, 4
_SLACKS = 0.3, 0.15, 0.08, 0.04, 0.02, 0.0
"""Metres of further doubt, one for each step."""
_TAILS = 4.0
_CHANCE = 0.22
"""Metres: the spread in each direction of two points that have nothing to do with each other."""


@dataclass(frozen=True, eq=False)
class Registration:
    turn: np.ndarray
    shift: np.ndarray
    """`fixed = turn @ moving + shift`."""
    merit: float
    """Log odds against chance."""
    fixed: np.ndarray
    moving: np.ndarray
    """The rows that show the same person."""


def register(fixed: Cloud, moving: Cloud) -> Registration | None:
    """Any two figures of one instant propose a pose. The best proposals that differ are refined."""
    first, second = equal(fixed.frame, moving.frame)
    enough = (fixed.shown[first] & moving.shown[second]).sum(1) >= 4
    first, second = first[enough], second[enough]
    if not len(first):
        return None
    targets, sources = fixed.points[first], moving.points[second]
    shared = (fixed.shown[first] & moving.shown[second]).astype(float)
    proposers = np.random.default_rng(0).permutation(len(first))[:_PROPOSALS]
    poses = [align(sources[pair], targets[pair][None], shared[pair][None]) for pair in proposers]
    support = np.array(
        [(shared / (0.3**2 + length(sources @ r[0].T + t - targets) ** 2) ** 2).sum() for r, t in poses]
    )
    found: list[Registration] = []
    while len(found) < _TRIES and support.any():
        chosen = support.argmax()
        turn, shift = poses[chosen]
        result, matched = _refine(fixed[first], moving[second], first, second, turn[0], shift[0])
        found.append(result)
        support[chosen] = support[np.isin(proposers, matched)] = 0
    winner = max(found, key=lambda each: each.merit)
    return winner if winner.merit > 0 else None


def fuse(fixed: Cloud, moving: Cloud, found: Registration) -> Cloud:
    """Everybody in either, better known where both show them."""
    moving = moving.moved(found.turn, found.shift)
    a, b = fixed[found.fixed], moving[found.moving]
    gain = a.doubt @ np.linalg.inv(a.doubt + b.doubt)
    points = a.points + (gain @ (b.points - a.points)[..., None])[..., 0]
    cloud = Cloud.joined(
        [
            Cloud(a.frame, points, a.doubt - gain @ a.doubt, a.shown | b.shown),
            fixed[np.delete(np.arange(len(fixed)), found.fixed)],
            moving[np.delete(np.arange(len(moving)), found.moving)],
        ]
    )
    return cloud[np.argsort(cloud.frame, kind="stable")]


def _refine(
    a: Cloud, b: Cloud, first: np.ndarray, second: np.ndarray, turn: np.ndarray, shift: np.ndarray
) -> tuple[Registration, np.ndarray]:
    """`a` and `b` are rows `first` and `second` of two clouds. Also says which of these pairs match."""
    shared = a.shown & b.shown
    for slack in _SLACKS:
        now = b.moved(turn, shift)
        misses = now.points - a.points
        precision, volume = _inverted(a.doubt + now.doubt + slack**2 * np.eye(3))
        squares = np.einsum("nki,nkij,nkj->nk", misses, precision, misses)
        odds = np.log(np.hypot(_CHANCE, 2 * slack) ** 3 / np.sqrt(volume))
        odds -= (_TAILS + 3) / 2 * np.log1p(squares / _TAILS)
        merits = (np.maximum(odds + 1.5, -2) * shared).sum(1)
        pairs = best(first, merits)
        pairs = pairs[best(second[pairs], merits[pairs])]
        pairs = pairs[merits[pairs] > 0]
        if not (slack and len(pairs)):
            break
        weights = (precision * (shared / (_TAILS + squares))[..., None, None])[pairs]
        middle = now.points[pairs].mean((0, 1))
        moves = np.zeros((*weights.shape[:2], 6, 3))
        moves[..., :3, :] = np.cross(np.eye(3), (now.points[pairs] - middle)[..., None, :])
        moves[..., 3:, :] = np.eye(3)
        pushes = moves @ weights
        curvature = np.tensordot(pushes, moves, ([0, 1, 3], [0, 1, 3])) + 1e-3 * np.eye(6)
        step = -np.linalg.solve(curvature, np.einsum("nkji,nki->j", pushes, misses[pairs]))
        change = to_matrices(step[:3])
        turn, shift = change @ turn, change @ (shift - middle) + middle + step[3:]
    return Registration(turn, shift, float(merits[pairs].sum()), first[pairs], second[pairs]), pairs


def _inverted(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses and determinants of symmetric 3 by 3 matrices, several times faster than LAPACK's."""
    a, b, c, _, d, e, _, _, f = np.moveaxis(matrices.reshape(*matrices.shape[:-2], 9), -1, 0)
    xx, xy, xz, yz = d * f - e * e, c * e - b * f, b * e - c * d, b * c - a * e
    volume = a * xx + b * xy + c * xz
    entries = np.stack([xx, xy, xz, xy, a * f - c * c, yz, xz, yz, a * d - b * b], -1)
    return (entries / volume[..., None]).reshape(matrices.shape), volume
