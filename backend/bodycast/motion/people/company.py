"""Who is who over time, when there is only one camera."""

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.motion.cameras import Camera
from bodycast.motion.people.association import prominence, subject_of
from bodycast.motion.people.swaps import mend_swaps
from bodycast.motion.sticks import HIP, SHOULDER
from bodycast.motion.subject import Subject
from bodycast.motion.timeline import find_figures
from bodycast.vectors import length

_BRIEF = 0.3
"""Seconds. Whoever is seen for less is taken for a false detection."""
_NEAR, _PACE = 0.45, 1.0
"""In heights, how far from where somebody vanished they may come back, and how much further each second."""


def follow_people(camera: Camera, view: Sightings, fps: float) -> list[Subject]:
    """Largest first. A track continues the person who vanished nearest to where it begins."""
    figures = find_figures([camera], [view], fps)
    if not len(figures):
        return []
    weights = figures.weights * np.where(np.isin(range(7), [SHOULDER, HIP]), 1, 0.1)[:, None]
    centres = np.einsum("npsi,nps->ni", figures.points, weights) / weights.sum((1, 2))[:, None]
    _, first, track = np.unique(figures.track, return_index=True, return_inverse=True)
    last = len(track) - 1 - np.unique(track[::-1], return_index=True)[1]
    person, ends = np.zeros(len(first), int), np.zeros(0, int)
    for number in np.argsort(first):
        begin = first[number]
        gap, height = (figures.frame[begin] - figures.frame[ends]) / fps, figures.height[begin]
        way = length(centres[ends] - centres[begin]) / height + abs(np.log(figures.height[ends] / height))
        cost = np.where((gap > 0) & (way < _NEAR + _PACE * gap), way + 0.2 * np.minimum(gap, 2), np.inf)
        if np.isfinite(cost).any():
            person[number] = cost.argmin()
            ends[person[number]] = last[number]
        else:
            person[number], ends = len(ends), np.append(ends, last[number])
    owner = person[track]
    counts = np.bincount(owner)
    rows = np.split(np.argsort(owner, kind="stable"), np.cumsum(counts))
    people = [figures[own] for own in rows if len(own) >= min(_BRIEF * fps, counts.max() / 3)]
    people.sort(key=lambda own: -prominence(own.height))
    return [mend_swaps([camera], subject_of([view], own, fps), view.skeleton, fps) for own in people]
