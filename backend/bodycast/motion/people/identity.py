"""Who is who over time: through crossings, short gaps and long absences."""

from dataclasses import dataclass

import numpy as np

from bodycast.motion.people.grouping import Groups
from bodycast.motion.people.tracklets import chains, successors
from bodycast.motion.sticks import HIP, SHOULDER, bones
from bodycast.motion.tables import Table, within
from bodycast.motion.timeline import Figures
from bodycast.vectors import length

GAP = 1.0
"""Seconds for which a person's course can be guessed."""
_BRIEF = 0.3
"""Seconds. Whoever is seen for less is taken for a chance match."""
_SAME_BUILD = 0.06
"""The share by which limb lengths measured at different times differ."""
_SPRINT = 5.0
"""Heights a second."""


@dataclass(frozen=True, eq=False)
class _Builds(Table):
    lengths: np.ndarray
    """(N, 14) of the bones."""
    counts: np.ndarray
    """(N, 14) of the measurements behind each."""

    def difference(self, other: "_Builds") -> np.ndarray:
        """Above 1 for different people. Few measurements make no difference count for much."""
        counts = np.minimum(self.counts, other.counts)
        trust = counts / (counts + 5)
        apart = (trust * abs(self.lengths - other.lengths)).sum(-1)
        share = apart / ((trust * (self.lengths + other.lengths) / 2).sum(-1) + 1e-30)
        return share / (_SAME_BUILD + 0.15 / np.sqrt(counts.max(-1) + 1))


def identify(groups: Groups, figures: Figures, fps: float, count: int) -> np.ndarray:
    """(N,) a number for the person in each group, or -1 for a ghost. The take has `count` frames."""
    pieces = chains(successors(groups, fps))
    weights = groups.weights * np.where(np.isin(range(7), [SHOULDER, HIP]), 1, 0.1)[:, None]
    centres = np.einsum("npsi,nps->ni", groups.points, weights) / weights.sum((1, 2))[:, None]
    visits = _bridge(groups, figures, centres, pieces, fps)[pieces]
    return _recognise(groups, centres, visits, fps, min(_BRIEF * fps, count / 3))[visits]


def _bridge(
    groups: Groups, figures: Figures, centres: np.ndarray, pieces: np.ndarray, fps: float
) -> np.ndarray:
    """Chains pieces across short gaps, by where they were heading, their build and their 2D tracks."""
    order, counts = np.argsort(pieces, kind="stable"), np.bincount(pieces)
    stops = np.cumsum(counts)
    first, last = order[stops - counts], order[stops - 1]
    steps = np.minimum(counts - 1, round(0.2 * fps) + 1)
    time = groups.frame / fps

    def velocity(early: np.ndarray, late: np.ndarray) -> np.ndarray:
        return (centres[late] - centres[early]) / (time[late] - time[early] + 0.03)[:, None]

    leaving, coming = velocity(order[stops - 1 - steps], last), velocity(first, order[stops - counts + steps])
    by_start = np.argsort(groups.frame[first])
    a, b = within(groups.frame[last] + 1, groups.frame[last] + 1 + GAP * fps, groups.frame[first][by_start])
    b = by_start[b]
    end, start = last[a], first[b]
    gap = time[start] - time[end]
    expected = centres[end] + (leaving[a] + coming[b]) / 2 * gap[:, None]
    height = (np.bincount(pieces, groups.height) / counts)[a]
    astray = length(centres[start] - expected) / height / (0.25 + 0.5 * gap)
    swerve = length(leaving[a] - coming[b]) / height
    tracks = np.where(groups.members >= 0, figures.track[groups.members], -1)
    followed = ((tracks[end] == tracks[start]) & (tracks[end] >= 0)).sum(1)
    builds = _builds(groups, pieces)
    cost = astray + 0.7 * builds[a].difference(builds[b]) ** 2 - 0.4 * np.minimum(followed, 3)
    possible = np.flatnonzero(cost < 1.3)
    ranked = possible[np.argsort((cost + 2 * gap + 0.1 * swerve)[possible])]
    after, reached = np.full(len(counts), -1), set()
    for earlier, later in zip(a[ranked].tolist(), b[ranked].tolist(), strict=True):
        if after[earlier] < 0 and later not in reached:
            after[earlier] = later
            reached.add(later)
    return chains(after)


def _recognise(
    groups: Groups, centres: np.ndarray, visits: np.ndarray, fps: float, least: float
) -> np.ndarray:
    """Gives each visit, longest first, to the likest person who was not elsewhere at the time."""
    builds, counts = _builds(groups, visits), np.bincount(visits)
    rows = np.split(np.argsort(visits, kind="stable"), np.cumsum(counts))
    person = np.full(len(counts), -1)
    founders: list[int] = []
    known: list[np.ndarray] = []
    for visit in np.argsort(-counts, kind="stable"):
        own = rows[visit]
        difference = builds[np.array(founders, int)].difference(builds[visit])
        for candidate in np.argsort(difference)[: (difference < 1).sum()]:
            theirs = known[candidate]
            place = np.searchsorted(theirs, own)
            around = theirs[np.clip([place - 1, place], 0, len(theirs) - 1)]
            gap = abs(groups.frame[around] - groups.frame[own]) / fps
            way = length(centres[around] - centres[own]) / groups.height[around]
            if (gap > 0).all() and (way < 0.3 + _SPRINT * gap).all():
                if len(own) >= least or (way < 0.3).any():
                    person[visit], known[candidate] = candidate, np.insert(theirs, place, own)
                break
        else:
            if len(own) >= least:
                person[visit] = len(founders)
                founders.append(visit)
                known.append(own)
    return person


def _builds(groups: Groups, labels: np.ndarray) -> _Builds:
    """The median length of each bone for each label."""
    lengths, trust = bones(groups.points, groups.weights)
    keys = (labels[:, None] * 14 + np.arange(14))[trust > 0]
    lengths = lengths[trust > 0]
    counts = np.bincount(keys, minlength=14 * (labels.max() + 1))
    medians = np.r_[lengths[np.lexsort((lengths, keys))], 0][np.cumsum(counts) - (counts + 1) // 2]
    return _Builds(medians.reshape(-1, 14), counts.reshape(-1, 14))
