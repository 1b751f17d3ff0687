"""From offsets that are right to a few frames to fractions of one."""

import numpy as np

from bodycast.motion.sync.crews import Crew
from bodycast.motion.sync.pairs import Pair
from bodycast.motion.sync.peaks import vertex

_REACH = 0.12
"""Seconds."""
_WORTH = 0.12
"""The fall in a view's `Match.error` that shows that it did not start with the others."""

_Key = tuple[int, int]


def refine(pairs: dict[_Key, Pair], crew: Crew, level: set[int], rate: float) -> dict[int, float]:
    """Delays in ticks. Views that start `level` with each other stay so, unless that is clearly wrong."""
    reach = max(round(_REACH * rate), 2)
    lags = {(a, b): crew[a] - crew[b] for a, b in pairs if a in crew and b in crew}
    windows = {key: range(lag - reach, lag + reach + 1) for key, lag in lags.items()}
    keys = [key for key, lag in lags.items() if pairs[key].at(lag, windows[key]).seconds]

    def error(key: _Key, lag: int) -> float:
        match = pairs[key].at(lag, windows[key])
        return match.error if match.seconds else 0.0

    def total(crew: Crew) -> float:
        return sum(error((a, b), crew[a] - crew[b]) for a, b in keys)

    for _ in range(reach):
        before = crew
        for view in crew:
            crew = min((crew | {view: crew[view] + step} for step in (0, -1, 1)), key=total)
        if crew == before:
            break

    # Each pair's error is close to a parabola, so a linear system gives the bottom of their sum.
    normal, target, gains = 1e-3 * np.eye(max(crew) + 1), np.zeros(max(crew) + 1), {}
    for a, b in keys:
        merits = [-error((a, b), crew[a] - crew[b] + step) for step in (-1, 0, 1)]
        slope, bend = (merits[2] - merits[0]) / 2, 2 * merits[1] - merits[0] - merits[2]
        normal[np.ix_([a, b], [a, b])] += max(bend, abs(slope)) * np.array([[1, -1], [-1, 1]])
        target[[a, b]] += slope, -slope
        gains[a, b] = vertex(*merits)[1] + error((a, b), 0) if 0 in windows[a, b] else np.inf
    fine = np.linalg.solve(normal, target)
    delays = {view: float(own + fine[view]) for view, own in crew.items()}
    if together := _together(level, gains):
        delays |= dict.fromkeys(together, float(np.mean([delays[view] for view in together])))
    return {view: delay - delays[min(crew)] for view, delay in delays.items()}


def _together(views: set[int], gains: dict[_Key, float]) -> set[int]:
    """What is left when those that gain most from another lag are taken out, one by one."""

    def gain(view: int) -> tuple[float, int]:
        own = [each for key, each in gains.items() if view in key and views.issuperset(key)]
        return float(np.mean(np.minimum(own or [0], 1))), view

    while views and (most := max(map(gain, views)))[0] > _WORTH:
        views = views - {most[1]}
    return views
