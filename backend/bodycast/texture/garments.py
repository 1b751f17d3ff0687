"""What a limb wears at each height: the material that most likely goes on round its back.

A tie, a print, a hand or the shirt in an open jacket is narrow, or in the middle, or on one side only.
So each row's cells vote, those at the sides loudest, and a material has to last for some rows to win.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from bodycast.geometry.graphs import sums
from bodycast.texture.sleeves import Sleeve
from bodycast.vectors import ramp

_KINDS, _SPREAD = 12, 9.0
"""How many materials are tried, and the difference in `looks` within which two are alike."""


@dataclass(frozen=True, eq=False)
class Garments:
    colors: np.ndarray
    """(rows, 3)."""
    typical: np.ndarray
    """(rows, columns) bool: the seen cells that show their row's material."""
    stripes: np.ndarray
    """(rows, 3) to add to `colors`: whatever runs right along a row."""
    support: np.ndarray
    """(rows,): how much of each row was seen to be of its material."""


def lab(colors: np.ndarray) -> np.ndarray:
    """CIELAB, with lightness counting less because of shadows."""
    found = cv2.cvtColor(np.float32(colors / 255).reshape(1, -1, 3), cv2.COLOR_RGB2Lab)
    return found.reshape(colors.shape) * np.array([0.55, 1, 1], np.float32)


def alike(first: np.ndarray, second: np.ndarray, spread: float | np.ndarray = _SPREAD) -> np.ndarray:
    squares = sum((first[..., k] - second[..., k]) ** 2 for k in range(first.shape[-1]))
    return np.exp(np.maximum(squares * (-0.5 / spread**2), -60))  # denormal numbers are very slow


def looks(sleeve: Sleeve) -> np.ndarray:
    """(rows, columns, 4): the mean colour near each cell, and the contrast of its pattern."""
    colors, seen = lab(sleeve.colors), (sleeve.trust[..., None] > 0.3).astype(np.float32)
    near = cv2.blur(np.dstack([colors * seen, (colors**2).sum(2, keepdims=True) * seen, seen]), (7, 3))
    near = near[..., :4] / (near[..., 4:] + 1e-6)
    contrast = 0.6 * np.sqrt((near[..., 3] - (near[..., :3] ** 2).sum(2)).clip(0))
    # One edge between two materials is no pattern.
    near[..., 3] = cv2.erode(np.where(seen[..., 0], contrast, 99), np.ones((1, 9)))
    return near


def elect(
    sleeve: Sleeve, voices: np.ndarray, both_sides: bool = False, change: float = 2.5
) -> Garments | None:
    """None if next to nothing votes. A row without votes continues the one above.

    Args:
        voices: The weights of the cells' votes.
        both_sides: Whether a material should show on the left and on the right.
        change: What a change of material costs, in rows of unanimous votes.
    """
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
    scores = tally[..., :-1].sum(1) / (tally[..., -1:].sum(1) + 0.015 * width)
    if both_sides:
        sides = (tally[..., :-1] + 0.01 * width * scores[:, None]) / (tally[..., -1:] + 0.01 * width)
        scores = 0.3 * scores + 0.7 * sides.min(1)
    # Light and shade share a row, so half of it is nearly as good as all.
    chosen = _path(1.25 * (1 - np.exp(-scores / 0.5)), change)
    runs = np.cumsum(np.diff(chosen, prepend=chosen[0]) != 0)

    agreeing = weights * likeness[np.arange(len(rows)), chosen[rows]] + 1e-9
    seen = sleeve.colors[rows, columns]
    totals = sums(rows, np.c_[seen, np.ones(len(rows))] * agreeing[:, None], height)
    colors = np.zeros((height, 3), np.float32)
    for run in range(runs[-1] + 1):
        own = totals[runs == run]
        near = gaussian_filter1d(own, 8, 0, mode="constant") + 0.15 * own.sum(0) / len(own) + 1e-12
        colors[runs == run] = near[:, :3] / near[:, 3:]
    typical = alike(everywhere, kinds[chosen, None], spreads[chosen, None]) > 0.3
    whole = cv2.morphologyEx(typical.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5))) > 0
    typical = np.where(kinds[chosen, 3:] > 3, whole, typical)  # dots belong to their pattern

    means = totals[:, :3] / (totals[:, 3:] + 1e-9)
    scatter = np.bincount(rows, agreeing * np.square(seen - means[rows]).sum(1), height)
    strength = np.square(means - colors).sum(1) * totals[:, 3]
    level = ramp(strength / (strength + scatter + 1e-9), 0.35, 0.65)
    stripes = (means - colors) * (level * ramp(np.bincount(rows, minlength=height), 16, 32))[:, None]
    return Garments(colors, typical & (sleeve.trust > 0.3), stripes, totals[:, 3] / width)


def plain(sleeve: Sleeve, color: np.ndarray) -> Garments:
    height = len(sleeve.trust)
    return Garments(np.tile(color, (height, 1)), sleeve.trust > 1, np.zeros((height, 3)), np.zeros(height))


def commonest(colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(3,) among (N, 3) colours."""
    some = _drawn(colors, weights)
    likeness = alike(lab(some)[:, None], lab(some))
    near = likeness[likeness.sum(1).argmax()]
    return (near @ some / near.sum()).astype(np.float32)


def harmonised(outfit: list[Garments]) -> list[Garments]:
    """Evens out the light on rows that look like one material, so that a sleeve matches its jacket's back."""
    colors, support = (
        np.vstack([worn.colors for worn in outfit]),
        np.hstack([worn.support for worn in outfit]),
    )
    # Light scales a colour, so tones are compared by their ratios.
    logs = np.log(colors + 25)
    tones = np.c_[logs.mean(1) / 0.25, (logs - logs.mean(1, keepdims=True)) / 0.05]
    weights = alike(tones[:, None], tones[::3], 1.0) * support[::3]
    even = (weights @ colors[::3] + 0.02 * colors) / (weights.sum(1, keepdims=True) + 0.02)
    ends = np.cumsum([len(worn.colors) for worn in outfit])[:-1]
    return [replace(worn, colors=each) for worn, each in zip(outfit, np.split(even, ends), strict=True)]


def _kinds(found: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Typical looks, each as far as it can be from the others while many cells share it."""
    some = _drawn(found, weights)
    likeness = alike(some[:, None], some, 0.7 * _SPREAD)
    left, kinds = np.ones(len(some)), []
    for _ in range(_KINDS):
        near = likeness[(left * (likeness @ left)).argmax()]
        kinds.append(near @ some / near.sum())
        left *= 1 - near**0.5
    return np.array(kinds)


def _drawn(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A few hundred of the values, each as often as its weight says."""
    return values[
        np.searchsorted(np.cumsum(weights, dtype=float), (np.arange(300) + 0.5) / 300 * weights.sum())
    ]


def _path(scores: np.ndarray, change: float) -> np.ndarray:
    """The kind for each row that gathers the most of the (rows, kinds) scores, less the changes."""
    best = np.empty_like(scores)
    total = np.zeros(scores.shape[1])
    for row, score in enumerate(scores):
        best[row] = total = np.maximum(total, total.max() - change) + score
    path = [int(total.argmax())]
    for total in best[-2::-1]:  # going up, a change comes as soon as it costs nothing more
        path.append(path[-1] if total[path[-1]] > total.max() - change + 1e-3 else int(total.argmax()))
    return np.array(path[::-1])
