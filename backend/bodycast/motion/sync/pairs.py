"""What the motion says about the lag between two views."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bodycast.motion.sync.geometry import accord, fundamental
from bodycast.motion.sync.peaks import peaks
from bodycast.motion.sync.strokes import STEP, Rhythm
from bodycast.motion.tables import best, equal

_SAMPLES = 48, 192
_PROPOSALS = 8
_BRIEF = 0.3
"""Seconds. Any two strokes look alike over less."""
_ASTRAY, _CHANCE = 0.015, 0.04
"""Heights by which keypoints miss their epipolar lines: seldom at the right lag, and never."""


@dataclass(frozen=True)
class Match:
    """Of two views at one lag: the means of `Accord` over the figures that pair up best."""

    seconds: float = 0.0
    """For which both show somebody."""
    miss: float = 0.0
    drift: float = 0.0
    action: float = 0.0
    unison: float = 0.0
    """As a share of the action."""
    brisk: float = 0.0
    placed: bool = False
    """Whether a calibration has both views see somebody in one place, if only for a part of the time."""

    @property
    def evidence(self) -> float:
        """About 0 for people who stand still or move differently, and 1 to 10 at the right lag."""
        unison = max(self.unison, 0)
        closeness = np.log(_CHANCE / (self.miss + 0.002) / (1.05 - unison))
        return float(unison * max(closeness, 0) * np.log1p(self.seconds * self.action / _BRIEF))

    @property
    def error(self) -> float:
        """Lowest at the right lag, among lags close to it."""
        return float(np.log((self.miss + 0.002) * (self.drift + 0.001)))

    @property
    def refutes(self) -> bool:
        """Whether the views surely show different moments."""
        # Jitter alone drifts twice as far as it misses.
        astray = self.miss > _ASTRAY or _ASTRAY < self.drift < 1.7 * self.miss
        apart = self.miss > _CHANCE or (astray and self.brisk > 0.1 and self.unison < 20 * self.miss)
        return apart and not self.placed


class Pair:
    """A lag is the second view's tick minus the first's, at the same moment."""

    def __init__(self, first: Rhythm, second: Rhythm, rate: float, matrix: np.ndarray | None) -> None:
        """Without the essential matrix, a fundamental one is fitted at each lag."""
        self._first, self._second, self._rate, self._matrix = first, second, rate, matrix
        self._matches: dict[tuple[int, int, int], Match] = {}

    def at(self, lag: int, around: range | None = None) -> Match:
        """All the lags `around` are measured on the same instants of the first view, so that they compare."""
        first, second, lags = self._first, self._second, around or [lag]
        key = lag, max(first.start, second.start - lags[0]), min(first.stop, second.stop - lags[-1])
        if key not in self._matches:
            self._matches[key] = self._measure(*key)
        return self._matches[key]

    @cached_property
    def proposals(self) -> list[int]:
        """The lags that beat those around them."""
        # With a calibration, so close a match leaves no need to search.
        if self._matrix is not None and self.at(0).unison > 0.7 and self.at(0).miss < 0.01:
            return [self._climb(0)]
        lags, likeness = self._first.likeness(self._second)
        found = [0, *lags[peaks(likeness, round(STEP * self._rate))[:_PROPOSALS]].tolist()]
        most = max(self.at(lag).evidence for lag in found)
        return sorted({self._climb(lag) for lag in found if self.at(lag).evidence > 0.3 * most})

    def _climb(self, lag: int) -> int:
        for step in max(round(STEP / 3 * self._rate), 1), 1:
            while (top := max(lag, lag - step, lag + step, key=lambda x: self.at(x).evidence)) != lag:
                lag = top
        return lag

    def _measure(self, lag: int, start: int, stop: int) -> Match:
        first, second = self._first, self._second
        if stop - start < max(_BRIEF * self._rate, 3):
            return Match()
        ticks = first.sample(start, stop, np.clip((first.stop - first.start) // 8, *_SAMPLES))
        ours = equal(ticks, first.strokes.tick)[1]
        among, theirs = equal(first.strokes.tick[ours] + lag, second.strokes.tick)
        if len(theirs) < 3:
            return Match()
        a, b = first.strokes[ours[among]], second.strokes[theirs]
        # Two tracks are judged by all their instants together, which chance seldom keeps up.
        tracks = np.unique(a.track * (b.track.max() + 1) + b.track, return_inverse=True)[1]
        matrix = self._matrix
        if matrix is None:
            products = (a.tamed.swapaxes(1, 2) @ b.tamed).reshape(-1, 4)
            alike = best(a.tick, np.sum([np.bincount(tracks, each) ** 2 for each in products.T], 0)[tracks])
            matrix = fundamental(a[alike], b[alike])
        sums = accord(matrix, a, b)
        # The reward for action keeps a motionless bystander, who fits at any lag, from being chosen.
        merit = sums.unison + 1.2 * sums.action + 0.5 * sums.weight - 20 * sums.miss
        sums = sums[best(a.tick, (np.bincount(tracks, merit) / (np.bincount(tracks) + 1))[tracks])]
        weight, action = sums.weight.sum() + 1e-9, sums.action.sum() + 1e-9
        return Match(
            (stop - start) / self._rate * len(sums) / len(ticks),
            sums.miss.sum() / weight,
            sums.drift.sum() / weight,
            action / weight,
            sums.unison.sum() / action,
            sums.brisk.sum() / weight,
            self._matrix is not None and np.mean(sums.miss < _ASTRAY * sums.weight) > 0.15,
        )
