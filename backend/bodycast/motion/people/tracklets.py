"""Following stick figures from frame to frame, for as long as there is no doubt."""

from dataclasses import dataclass

import numpy as np

from bodycast.motion.sticks import FAR, compare
from bodycast.motion.tables import Table, blocks, equal, within

_DUPLICATE = 0.045
_STEP = 0.14
"""The most that a figure changes between two sightings."""
_CLEAR = 1.5
"""How much further off the runner-up must be."""
_BLINK = 0.2
"""Seconds for which a figure may vanish."""


@dataclass(frozen=True, eq=False)
class Sticks(Table):
    frame: np.ndarray
    """(N,) never falling."""
    points: np.ndarray
    """(N, 7, 2, 3)."""
    weights: np.ndarray
    """(N, 7, 2), 0 for a point that does not show."""
    height: np.ndarray
    """(N,)."""

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        parts = []
        for block in blocks(len(first), 4096):
            a, b = self[first[block]], self[second[block]]
            height = np.maximum(a.height, b.height)
            parts.append(compare(a.points, a.weights, b.points, b.weights, height).distance)
        return np.concatenate(parts)


def distinct(sticks: Sticks) -> np.ndarray:
    """(N,) false for a figure that repeats a more complete one, or a part of it."""
    first, second = equal(sticks.frame, sticks.frame)
    first, second = first[first < second], second[first < second]
    total = sticks.weights.sum((1, 2))
    weaker = np.where(total[first] < total[second], first, second)
    keep = np.ones(len(sticks), bool)
    keep[weaker[sticks.distances(first, second) < _DUPLICATE]] = False
    return keep


def successors(sticks: Sticks, fps: float) -> np.ndarray:
    """(N,) the row in which each figure is next seen, or -1 where it ends or could be mistaken."""
    after = np.full(len(sticks), -1)
    open_end, open_start = np.ones((2, len(sticks)), bool)
    for gap in np.unique(np.geomspace(1, max(2, _BLINK * fps), 5).round().astype(int)):
        ends, starts = np.flatnonzero(open_end), np.flatnonzero(open_start)
        first, second = within(sticks.frame[ends] + 1, sticks.frame[ends] + gap, sticks.frame[starts])
        first, second = ends[first], starts[second]
        if not len(first):
            continue
        distance = sticks.distances(first, second)
        near = distance < _STEP
        sure = near & _unrivalled(first, distance) & _unrivalled(second, distance)
        after[first[sure]] = second[sure]
        # A doubtful link is not tried again over a longer gap, where its rival would be out of sight.
        open_end[first[near]] = open_start[second[near]] = False
    return after


def chains(after: np.ndarray) -> np.ndarray:
    """(N,) a number from 0 that linked rows share. No two rows lead to the same one."""
    first, linked = np.arange(len(after)), np.flatnonzero(after >= 0)
    first[after[linked]] = linked
    for _ in range(len(after).bit_length()):  # each round doubles how far back a row looks
        first = first[first]
    return (np.cumsum(first == np.arange(len(after))) - 1)[first]


def _unrivalled(keys: np.ndarray, distance: np.ndarray) -> np.ndarray:
    order = np.lexsort((distance, keys))
    ranked = distance[order]
    leads = np.diff(keys[order], prepend=-1) != 0
    rival = np.where(np.roll(leads, -1), FAR * _CLEAR, np.roll(ranked, -1))
    result = np.empty(len(keys), bool)
    result[order] = leads & (rival > _CLEAR * ranked + 0.01)
    return result
