"""What a limb wears at each height: the material that most likely goes on round its back.

A tie, a print, a hand or the shirt in an open jacket is narrow, or in the middle, or on one side only.
So each row's cells vote, those at the sides loudest, and a material has to last for some rows to win.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from bodycast.texture.sleeves import Sleeve
from bodycast.texture.surface import sums

_KINDS, _SPREAD = 12, 9.0
"""How many materials are tried, and the difference in `looks` within which two are alike."""
_CHANGE = 2.0
"""What a change of material costs, in rows of unanimous votes."""


@dataclass(frozen=True, eq=False)
class Garments:
    colors: np.ndarray
    """(rows, 3)."""
    runs: np.ndarray
    """(rows,) numbers of the stretches of one material, counting from 0."""
    typical: np.ndarray
    """(rows, columns) bool: the seen cells that show their row's material."""
    support: np.ndarray
    """(rows,): how much of each row was seen to be of its material."""


def lab(colors: np.ndarray) -> np.ndarray:
    """CIELAB, with lightness counting less because of shadows."""
    found = cv2.cvtColor(np.float32(colors / 255).reshape(1, -1, 3), cv2.COLOR_RGB2Lab)
    return found.reshape(colors.shape) * np.array([0.55, 1, 1], np.float32)


def alike(first: np.ndarray, second: np.ndarray, spread: float | np.ndarray = _SPREAD) -> np.ndarray:
    return np.exp(-0.5 * np.square(first - second).sum(-1) / spread**2)


def looks(sleeve: Sleeve) -> np.ndarray:
    """(rows, columns, 4): the mean colour near each cell, and the contrast of its pattern."""
    colors, seen = lab(sleeve.colors), (sleeve.trust[..., None] > 0.3).astype(np.float32)
    near = cv2.blur(np.dstack([colors * seen, (colors**2).sum(2, keepdims=True) * seen, seen]), (7, 3))
    near = near[..., :4] / (near[..., 4:] + 1e-6)
    near[..., 3] = 0.6 * np.sqrt((near[..., 3] - (near[..., :3] ** 2).sum(2)).clip(0))
    return near


def elect(sleeve: Sleeve, voices: np.ndarray, both_sides: bool) -> Garments | None:
    """`voices` weigh the cells' votes. A row without any continues its neighbours; None if all are so."""
    height, width = sleeve.trust.shape
    rows, columns = np.nonzero((sleeve.trust > 0.3) & (voices > 0))
    if len(rows) < 2 * _KINDS:
        return None
    everywhere = looks(sleeve)
    found, weights = everywhere[rows, columns], (voices * sleeve.trust)[rows, columns]
    kinds = _kinds(found, weights)
    spreads = _SPREAD + 0.6 * kinds[:, 3]
    likeness = alike(found[:, None], kinds, spreads)
    tally = sums(
        2 * rows + (2 * columns >= width), np.c_[likeness, np.ones(len(rows))] * weights[:, None], 2 * height
    )
    tally = tally.reshape(height, 2, -1)
    whole = tally.sum(1)
    scores = whole[:, :-1] / (whole[:, -1:] + 0.015 * width)
    if both_sides:
        sides = (tally[..., :-1] + 0.01 * width * scores[:, None]) / (tally[..., -1:] + 0.01 * width)
        scores = 0.3 * scores + 0.7 * sides.min(1)
    chosen = _path(scores)
    runs = np.cumsum(np.diff(chosen, prepend=chosen[0]) != 0)

    agreeing = weights * likeness[np.arange(len(rows)), chosen[rows]] + 1e-9
    totals = sums(rows, np.c_[sleeve.colors[rows, columns], np.ones(len(rows))] * agreeing[:, None], height)
    colors = np.zeros((height, 3), np.float32)
    for run in range(runs[-1] + 1):
        own = totals[runs == run]
        near = gaussian_filter1d(own, 8, 0, mode="constant") + 0.15 * own.sum(0) / len(own) + 1e-12
        colors[runs == run] = near[:, :3] / near[:, 3:]
    typical = (alike(everywhere, kinds[chosen, None], spreads[chosen, None]) > 0.3) & (sleeve.trust > 0.3)
    return Garments(colors, runs, typical, totals[:, 3] / width)


def _kinds(found: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Typical looks, each as far as it can be from the others while many cells share it."""
    some = np.searchsorted(np.cumsum(weights), (np.arange(300) + 0.5) / 300 * weights.sum())
    likeness = alike(found[some, None], found[some], 0.7 * _SPREAD)
    left, kinds = np.ones(len(some)), []
    for _ in range(_KINDS):
        near = likeness[(left * (likeness @ left)).argmax()]
        kinds.append(near @ found[some] / near.sum())
        left *= 1 - near**0.5
    return np.array(kinds)


def _path(scores: np.ndarray) -> np.ndarray:
    """The kind for each row that gathers the most of the (rows, kinds) scores, less the changes."""
    best = np.empty_like(scores)
    total = np.zeros(scores.shape[1])
    for row, score in enumerate(scores):
        best[row] = total = np.maximum(total, total.max() - _CHANGE) + score
    path = [int(total.argmax())]
    for total in best[-2::-1]:
        path.append(path[-1] if total[path[-1]] > total.max() - _CHANGE + 1e-6 else int(total.argmax()))
    return np.array(path[::-1])
