"""Mending keypoints whose left and right the detector exchanged.

A swap only changes the sign of the span from a right point to its left twin. Each view sees two of that
span's three components, and it changes little between frames. So the signs are chosen for the least sum of
four costs, all log odds: against the other views, the frame before, the adjoining joints, and the detector.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodycast.detect.skeletons import SKELETONS, mirrored
from bodycast.motion.cameras import Camera
from bodycast.motion.people.flips import best_flips
from bodycast.motion.sticks import ANKLE, EAR, ELBOW, HIP, KNEE, SHOULDER, WRIST, heights, stick_indices
from bodycast.motion.subject import Subject
from bodycast.motion.tables import blocks
from bodycast.motion.triangulation import centres_of, directions, intersect
from bodycast.vectors import length, unit

_PAIR_OF = {
    word: pair
    for pair, words in enumerate(
        ["ear eye mouth", "shoulder", "elbow", "wrist pinky index thumb", "hip", "knee", "ankle heel toe"]
    )
    for word in words.split()
}
_UPPER, _ARMS, _LEGS = [EAR, SHOULDER], [ELBOW, WRIST], [KNEE, ANKLE]
_PARTS = [
    [*range(7)],
    _UPPER + _ARMS,
    [SHOULDER, *_ARMS],
    _ARMS,
    [HIP, *_LEGS],
    _LEGS,
    [EAR],
    [SHOULDER],
    [HIP],
]
_MOVES = np.array([np.isin(range(7), part) for part in _PARTS], np.float32).T
"""(7, M): the sets of pairs that flip together."""
_JOINED = np.array([[SHOULDER, SHOULDER, SHOULDER, HIP], [EAR, ELBOW, HIP, KNEE]])
_CUTS = abs(_MOVES[_JOINED[0]] - _MOVES[_JOINED[1]])
_NOISE = 0.03
"""Of a span, in heights."""
_SPEED = np.array([0.3, 0.5, 1.2, 2.0, 0.3, 1.2, 2.0])
"""At which each span changes, in heights a second."""
_DETECTOR, _ADJOINING, _ONSET = 0.05, 0.3, 0.45
"""For each pair, the cost of a frame's swap, of differing from the next joint, and of a swap starting."""
_WORTHWHILE = 0.8
"""Noise alone can gain less."""
_MARGIN = 120


@dataclass(frozen=True, eq=False)
class _Evidence:
    pulls: np.ndarray
    """(F, 7, V, 3), whitened: the squared length of their signed sum is what one span in space explains."""
    total: np.ndarray
    """(F, 7, 1) what there is to explain, with the noise."""
    freedom: np.ndarray
    """(F, 7, 1) half the number of measurements beyond the three needed."""
    steady: np.ndarray
    """(F - 1, 7, V) the cost of the sign changing."""
    shown: np.ndarray
    """(F, 7, V)."""


def mend_swaps(cameras: Sequence[Camera], subject: Subject, skeleton: str, fps: float) -> Subject:
    chosen, count = stick_indices(skeleton), len(subject.frames)
    swapped = []
    for block in blocks(count, 2000):
        start = max(block.start - _MARGIN, 0)
        wide = slice(start, block.stop + _MARGIN)
        pixels, weights = subject.keypoints[wide][:, :, chosen], subject.confidence[wide][:, :, chosen]
        rays = np.stack([directions(camera, pixels[:, v]) for v, camera in enumerate(cameras)], 1)
        spans, trust, sight = _spans(centres_of(cameras), rays, weights)
        signs = _descend(_weigh(spans, trust, sight, subject.frames[wide] / fps))
        swapped.append(signs[block.start - start : block.stop - start] < 0)
    pairs = [
        next((_PAIR_OF[w] for w in name.split("_") if w in _PAIR_OF), EAR) for name in SKELETONS[skeleton]
    ]
    swap, twin = np.concatenate(swapped).swapaxes(1, 2)[..., pairs], mirrored(skeleton)
    return replace(
        subject,
        keypoints=np.where(swap[..., None], subject.keypoints[:, :, twin], subject.keypoints),
        confidence=np.where(swap, subject.confidence[..., twin], subject.confidence),
    )


def _spans(centres: np.ndarray, rays: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """(F, 7, V, 3) spans as each view sees them, in heights; their weights; the lines of sight."""
    sizes = heights(rays, weights).reshape(len(rays), 1, -1)
    left, right = np.moveaxis(rays.swapaxes(1, 2), 3, 0)
    on_left, on_right = np.moveaxis(weights.swapaxes(1, 2), 3, 0)
    trust, sight = np.minimum(on_left, on_right), unit(left + right)
    offsets = intersect(centres, sight, trust)[:, :, None] - centres
    distance = length(offsets)
    placed = ~np.isnan(distance) & (sizes > 0)
    height = np.median((sizes * distance)[placed]) if placed.any() else 1
    scale = np.where(placed, distance / height, (sizes > 0) / (sizes + 1e-9))
    # Where a view shows one twin only, the other views say where the middle is.
    lone = placed & (trust == 0) & (on_left + on_right > 0)
    lone[:, [EAR, HIP]] = False  # These are too near the middle for that.
    sight[lone] = unit(offsets[lone])
    half = np.where((on_left > 0)[..., None], left - sight, sight - right)
    trust[lone] = (on_left + on_right)[lone] / 4
    half -= sight * (half * sight).sum(-1, keepdims=True)
    return 2 * half * scale[..., None], trust, sight


def _weigh(spans: np.ndarray, trust: np.ndarray, sight: np.ndarray, times: np.ndarray) -> _Evidence:
    shown = trust > 0
    normal = (trust.sum(-1)[..., None, None] * 1.001 + 1e-9) * np.eye(3)
    normal -= (sight * trust[..., None]).swapaxes(-1, -2) @ sight
    pulls = (spans * trust[..., None]) @ np.linalg.cholesky(np.linalg.inv(normal))
    freedom = np.maximum(shown.sum(-1, keepdims=True) - 1.5, 0)
    total = (trust * length(spans) ** 2).sum(-1, keepdims=True) + _NOISE**2 * (freedom + 0.5)
    # Through a gap, the span is compared with the last one seen.
    last = np.maximum.accumulate(np.where(shown, np.arange(len(times))[:, None, None], 0))[:-1]
    earlier = np.take_along_axis(spans, last[..., None], 0)
    blur = 2 * _NOISE**2 + (_SPEED[:, None] * (times[1:, None, None] - times[last])) ** 2
    odds = np.log((blur + length(spans[1:] + earlier) ** 2) / (blur + length(spans[1:] - earlier) ** 2))
    sure = np.minimum(trust[1:], np.take_along_axis(trust, last, 0))
    steady = odds * np.sqrt(sure) + _ONSET * np.where(shown[1:], 1, 8)
    return _Evidence(pulls, total, freedom, steady, shown)


def _descend(evidence: _Evidence) -> np.ndarray:
    """(F, 7, V) signs. Each round flips stretches of one part, in one view or in all of them at once."""
    signs = np.ones_like(evidence.shown, float)
    for _ in range(10 + signs.shape[2]):
        pulls = evidence.pulls * signs[..., None]
        joint = np.einsum("fpvi->fpi", pulls)[:, :, None]
        now, flipped = (evidence.total - length(sums) ** 2 for sums in (joint, joint - 2 * pulls))
        across = (evidence.freedom * np.log(flipped / now)).swapaxes(1, 2) @ _MOVES
        own = _DETECTOR * (signs * (evidence.shown + 0.01)).swapaxes(1, 2) @ _MOVES
        own += _ADJOINING * (signs[:, _JOINED[0]] * signs[:, _JOINED[1]]).swapaxes(1, 2) @ _CUTS
        edges = (evidence.steady * signs[1:] * signs[:-1]).swapaxes(1, 2) @ _MOVES
        flips = best_flips(
            np.concatenate([own + across, own.sum(1, keepdims=True)], 1),
            np.concatenate([edges, edges.sum(1, keepdims=True)], 1),
            _WORTHWHILE,
        )
        if not flips.any():
            break
        signs[((flips[:, :-1] | flips[:, -1:]) @ _MOVES.T).swapaxes(1, 2) > 0] *= -1
    return signs
