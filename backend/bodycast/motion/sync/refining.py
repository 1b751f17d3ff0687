"""From offsets that are right to a few frames to fractions of one."""

from functools import partial
from statistics import median_low

import numpy as np

from bodycast.motion.sync.crews import Crew
from bodycast.motion.sync.pairs import Pair
from bodycast.motion.sync.peaks import vertex

_REACH = 0.12
"""Seconds."""
_WORTH = 0.21
"""The fall in `Match.error` that shows that two views did not start together. More pairs need less each."""

_Key = tuple[int, int]


def refine(pairs: dict[_Key, Pair], crew: Crew, level: set[int], rate: float) -> dict[int, float]:
    """Delays in ticks. While most views start `level`, those stay so unless that is clearly wrong."""
    reach = max(round(_REACH * rate), 2)
    lags = {(a, b): crew[a] - crew[b] for a, b in pairs if a in crew and b in crew}
    windows = {key: range(lag - reach, lag + reach + 1) for key, lag in lags.items()}
    keys = [key for key, lag in lags.items() if pairs[key].at(lag, windows[key]).seconds]
    keys_of = {view: [key for key in keys if view in key] for view in crew}

    def error(key: _Key, lag: int) -> float:
        match = pairs[key].at(lag, windows[key])
        return match.error if match.seconds else 0.0

    def total(view: int, crew: Crew) -> float:
        return sum(error((a, b), crew[a] - crew[b]) for a, b in keys_of[view])

    for _ in range(reach):
        before = crew
        for view in crew:
            crew = min((crew | {view: crew[view] + step} for step in (0, -1, 1)), key=partial(total, view))
        if crew == before:
            break

    # Each pair's error is close to a parabola, so a linear system gives the bottom of their sum.
    normal, target = 1e-3 * np.eye(max(crew) + 1), np.zeros(max(crew) + 1)
    lowest = {}
    for a, b in keys:
        merits = [-error((a, b), crew[a] - crew[b] + step) for step in (-1, 0, 1)]
        slope, bend = (merits[2] - merits[0]) / 2, 2 * merits[1] - merits[0] - merits[2]
        normal[np.ix_([a, b], [a, b])] += max(bend, abs(slope)) * np.array([[1, -1], [-1, 1]])
        target[[a, b]] += slope, -slope
        lowest[a, b] = -vertex(*merits)[1]
    fine = np.linalg.solve(normal, target)
    delays = {view: float(own + fine[view]) for view, own in crew.items()}

    def gain(view: int) -> tuple[float, int]:
        """How much better the view fits where it is than level with the others."""
        tied = crew | dict.fromkeys(level, median_low(crew[other] for other in level - {view}))
        own = {(a, b): tied[a] - tied[b] for a, b in keys_of[view]}
        gains = [
            min(error(key, lag) - lowest[key], 1) if lag in windows[key] else 1 for key, lag in own.items()
        ]
        return sum(gains) / len(gains) ** 0.5 if gains else abs(tied[view] - crew[view]), view

    while len(level) > 1 and (most := max(map(gain, level)))[0] > _WORTH:
        level = level - {most[1]}
    if 2 * len(level) > len(crew):
        delays |= {view: float(np.mean([delays[other] for other in level])) for view in level}
    return {view: delay - delays[min(crew)] for view, delay in delays.items()}
