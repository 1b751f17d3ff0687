"""Lays one view's rough figures over those of other views, without knowing who is who.

Each point is known well across its line of sight and badly along it. So lines of sight are made to meet,
and the guessed depths settle only what that leaves open, such as which of two mirror images is the real one.
"""

from dataclasses import dataclass

import numpy as np

from bodycast.body.kinematics import skew, to_matrices
from bodycast.motion.selfcal.lifting import Cloud
from bodycast.motion.smplify.start import align
from bodycast.motion.tables import best, equal
from bodycast.motion.triangulation import inverted

_PROPOSALS, _TRIES = 64, 4
_SLACKS = 0.3, 0.15, 0.08, 0.04, 0.02, 0.0
"""Metres of further doubt, one for each step."""
_TAILS = 4.0
_TURNS = skew(np.eye(3))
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
    a, b = fixed[first], moving[second]
    shared = (a.shown & b.shown).astype(float)
    proposers = np.random.default_rng(0).permutation(len(first))[:_PROPOSALS]
    turns, shifts = align(b.points[proposers], a.points[proposers], shared[proposers])
    sources, targets = (np.array(each.points[shared > 0].T, np.float32, order="C") for each in (b, a))
    misses = turns.astype(np.float32) @ sources + shifts.astype(np.float32)[..., None] - targets
    support = (1 / (0.3**2 + np.einsum("pin,pin->pn", misses, misses)) ** 2).sum(1)
    found: list[Registration] = []
    while len(found) < _TRIES and support.any():
        chosen = support.argmax()
        result, matched = _refine(a, b, first, second, turns[chosen], shifts[chosen])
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
    # With the axes first, NumPy's loops run long.
    targets, sources = (each.points.reshape(-1, 3).T.copy() for each in (a, b))
    doubts = [each.doubt.reshape(-1, 9).T.copy() for each in (a, b)]
    for slack in _SLACKS:
        points = turn @ sources + shift[:, None]
        doubt = doubts[0] + (turn[:, None, :, None] * turn[:, None]).reshape(9, 9) @ doubts[1]
        doubt[::4] += slack**2
        precision, volume = inverted(doubt.reshape(3, 3, -1))
        pulls = np.einsum("ijn,jn->in", precision, points - targets)
        squares = np.einsum("in,in->n", pulls, points - targets).reshape(shared.shape)
        odds = np.log(np.hypot(_CHANCE, 2 * slack) ** 3 / np.sqrt(volume)).reshape(shared.shape)
        odds -= (_TAILS + 3) / 2 * np.log1p(squares / _TAILS)
        merits = (np.maximum(odds + 1.5, -2) * shared).sum(1)
        pairs = best(first, merits)
        pairs = pairs[best(second[pairs], merits[pairs])]
        pairs = pairs[merits[pairs] > 0]
        if not (slack and len(pairs)):
            break
        at, trust = (
            (14 * pairs[:, None] + np.arange(14)).ravel(),
            (shared / (_TAILS + squares))[pairs].ravel(),
        )
        middle = points[:, at].mean(1)
        moves = np.empty((6, 3, len(at)))
        moves[:3], moves[3:] = _TURNS @ (points.take(at, 1) - middle[:, None]), np.eye(3)[..., None]
        pushes = np.einsum("ain,ijn->ajn", moves, precision.take(at, 2) * trust).reshape(6, -1)
        curvature = pushes @ moves.reshape(6, -1).T + 1e-3 * np.eye(6)
        step = -np.linalg.solve(curvature, moves.reshape(6, -1) @ (pulls.take(at, 1) * trust).ravel())
        change = to_matrices(step[:3])
        turn, shift = change @ turn, change @ (shift - middle) + middle + step[3:]
    return Registration(turn, shift, float(merits[pairs].sum()), first[pairs], second[pairs]), pairs
