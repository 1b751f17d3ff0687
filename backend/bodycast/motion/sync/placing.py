"""Offsets from the motion, using all pairs of views together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len

from bodycast.detect.sightings import Sightings
from bodycast.motion.cameras import Camera, partners
from bodycast.motion.sync.crews import Crew, Link, join
from bodycast.motion.sync.geometry import essential
from bodycast.motion.sync.pairs import Match, Pair
from bodycast.motion.sync.refining import refine
from bodycast.motion.sync.strokes import STEP, Rhythm, find_strokes
from bodycast.motion.timeline import plain_camera

_FINEST = 65
"""Ticks a second."""
_LEAST, _SNUG = 0.5, 0.011
"""A match may be chance below this much evidence, or below its miss in units of so many heights."""
_FAINT = 0.15
"""Evidence that is too little to move a view, but enough to leave it where it is."""
_CLEAR = 1.25
"""How much more evidence a lag needs than any other."""


@dataclass(frozen=True)
class Placement:
    delays: dict[int, float]
    """Seconds to add to the times of the largest set of views that agree."""
    refuted: set[int]
    """Views that show something else than those, as they are timed now."""
    ambiguous: set[int]
    """Views that match them at several offsets."""


def place(views: Sequence[Sightings], fps: float, cameras: Sequence[Camera] | None) -> Placement:
    """The views have times, which are kept unless the motion clearly asks for others."""
    rig = _Rig(views, fps / np.ceil(fps / _FINEST), cameras)
    crews = join([{view: 0} for view in range(len(views))], rig.link)
    main = min(crews, key=lambda crew: (-len(crew), sum(rig.refuted(crew, other) for other in crews)))
    refuted, ambiguous = set(), set()
    for crew in crews:
        if rig.refuted(main, crew):
            refuted |= set(crew)
        if any(rig.convincing(main, crew, delay) for _, delay in rig.ranked(main, crew)[:1]):
            ambiguous |= set(crew)
    level = {view for view in main if (times := views[view].times) is not None and times[0] == 0}
    delays = refine(rig.pairs, main, level, rig.rate)
    return Placement({view: delay / rig.rate for view, delay in delays.items()}, refuted, ambiguous)


class _Rig:
    def __init__(self, views: Sequence[Sightings], rate: float, cameras: Sequence[Camera] | None) -> None:
        self.rate = rate
        lenses = cameras or [plain_camera(view) for view in views]
        strokes = [find_strokes(camera, view, rate) for camera, view in zip(lenses, views, strict=True)]
        longest = max((np.ptp(each.tick) + 1 for each in strokes if len(each)), default=1)
        size = next_fast_len(2 * longest, True)
        rhythms = {view: Rhythm(each, size) for view, each in enumerate(strokes) if len(each)}
        self.pairs = {
            (a, b): Pair(rhythms[a], rhythms[b], rate, essential(cameras[a], cameras[b]) if cameras else None)
            for a, b in partners(list(rhythms))
        }
        self._partners: list[list[tuple[int, Pair, int]]] = [[] for _ in views]
        for (a, b), pair in self.pairs.items():
            self._partners[a].append((b, pair, 1))
            self._partners[b].append((a, pair, -1))

    def matches(self, first: Crew, second: Crew, delay: int) -> list[Match]:
        return [pair.at(lag - sign * delay) for pair, lag, sign in self._between(first, second)]

    def evidence(self, first: Crew, second: Crew, delay: int) -> float:
        return float(np.mean([match.evidence for match in self.matches(first, second, delay)] or 0))

    def convincing(self, first: Crew, second: Crew, delay: int) -> bool:
        misses = [match.miss for match in self.matches(first, second, delay) if match.seconds]
        return bool(misses) and self.evidence(first, second, delay) > max(_LEAST, np.median(misses) / _SNUG)

    def ranked(self, first: Crew, second: Crew) -> list[tuple[float, int]]:
        """The evidence and the delay for each distinct way to join two crews, best first."""
        delays = {
            sign * (lag - proposal)
            for pair, lag, sign in self._between(first, second)
            for proposal in pair.proposals
        }
        ranked: list[tuple[float, int]] = []
        for evidence, delay in sorted(((self.evidence(first, second, d), d) for d in delays), reverse=True):
            if all(abs(delay - other) > STEP * self.rate for _, other in ranked):
                ranked.append((evidence, delay))
        return ranked

    def refuted(self, first: Crew, second: Crew) -> bool:
        """Whether two crews show different moments, as they are timed now."""
        evidence, delay = (*self.ranked(first, second), (0.0, 0))[0]
        # Poor keypoints match badly at every offset, but least badly at the right one.
        poor = evidence > _FAINT and abs(delay) < STEP / 2 * self.rate
        matches = self.matches(first, second, 0)
        return not poor and 2 * sum(match.refutes for match in matches) > len(matches)

    def link(self, first: Crew, second: Crew) -> Link | None:
        if not self._between(first, second):
            return None
        (most, delay), (rival, _), *_ = *self.ranked(first, second), (0.0, 0), (0.0, 0)
        if not self.convincing(first, second, delay):
            return None
        present = self.evidence(first, second, 0)
        if most > _CLEAR * rival:
            return (most - rival) * len(self._between(first, second)) ** 0.5, delay
        return (0.0, 0) if _CLEAR * present > most else None

    def _between(self, first: Crew, second: Crew) -> list[tuple[Pair, int, int]]:
        """Each pair with a view in both crews, its lag, and 1 if its views are in that order, else -1."""
        return [
            (pair, sign * (ours - second[other]), sign)
            for one, ours in first.items()
            for other, pair, sign in self._partners[one]
            if other in second and first is not second
        ]
