"""From everybody that each camera saw to the people who were there."""

from collections.abc import Sequence

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.motion.cameras import Camera
from bodycast.motion.people.grouping import find_groups
from bodycast.motion.people.identity import GAP, identify
from bodycast.motion.people.swaps import mend_swaps
from bodycast.motion.subject import Subject
from bodycast.motion.tables import best, equal
from bodycast.motion.timeline import Figures, blend, find_figures
from bodycast.motion.triangulation import centres_of


def find_subjects(cameras: Sequence[Camera], views: Sequence[Sightings], fps: float) -> list[Subject]:
    """Everybody whom two cameras saw at once, largest first by apparent size over all views and frames."""
    figures = find_figures(cameras, views, fps)
    groups = find_groups(centres_of(cameras), figures, max(1, round(fps)))
    if not len(groups):
        return []
    person = identify(groups, figures, fps, views[0].count)
    owner = np.full(len(figures), -1)
    group, view = np.nonzero(groups.members >= 0)
    owner[groups.members[group, view]] = person[group]
    paired = groups.members[(groups.members >= 0).sum(1) == 2]
    owner[np.intersect1d(paired, _interruptions(figures, owner))] = -1
    owner = _follow_tracks(figures, owner, len(views))
    owned = np.flatnonzero(owner >= 0)
    rows = np.split(owned[np.argsort(owner[owned], kind="stable")], np.cumsum(np.bincount(owner[owned])))
    rows = sorted(
        filter(len, rows), key=lambda own: -prominence(figures.height[own]) * _cameras(figures[own])
    )
    return [mend_swaps(cameras, subject_of(views, figures[own], fps), views[0].skeleton, fps) for own in rows]


def prominence(heights: np.ndarray) -> float:
    """Standing close to one camera adds nothing."""
    return np.minimum(heights, np.percentile(heights, 40)).sum()


def _cameras(figures: Figures) -> float:
    """How many see somebody at once, on average. Few point at a bystander, however near."""
    return len(figures) / len(np.unique(figures.frame))


def _interruptions(figures: Figures, owner: np.ndarray) -> np.ndarray:
    """Rows given to someone other than their track's usual owner, who has it before and after."""
    owned = np.flatnonzero(owner >= 0)
    track = figures.track[owned]
    keys = track * (owner.max() + 1) + owner[owned]
    _, first, claim, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
    usual = best(track[first], counts)
    usual = usual[np.searchsorted(track[first[usual]], track)]
    return owned[(claim != usual) & (owned[first[usual]] < owned) & (owned < owned[last[usual]])]


def _follow_tracks(figures: Figures, owner: np.ndarray, views: int) -> np.ndarray:
    """Gives figures that matched no other view to the person whom their track shows before or after."""
    order = np.argsort(figures.track, kind="stable")
    track, frame, own = figures.track[order], figures.frame[order], owner[order]
    owned, stray = np.flatnonzero(own >= 0), np.flatnonzero(own < 0)
    if not len(owned):
        return owner
    place = np.searchsorted(owned, stray)
    around = owned[np.clip([place - 1, place], 0, len(owned) - 1)]
    wait = np.where(track[around] == track[stray], abs(frame[around] - frame[stray]), np.inf)
    nearest = np.where(wait[0] <= wait[1], *around)
    guess = own.copy()
    guess[stray] = np.where(track[nearest] == track[stray], own[nearest], -1)
    # A track that mostly fails to match while the other views see the person is somebody else's.
    instant = guess * (frame.max() + 1) + frame
    missed = (own < 0) & np.isin(instant, instant[owned])
    claim = np.unique(track * (own.max() + 2) + guess, return_inverse=True)[1]
    credible = (np.bincount(claim, own >= 0) >= np.bincount(claim, missed))[claim]
    claims = np.flatnonzero((guess >= 0) & (credible | (own >= 0)))
    claims = claims[best(instant[claims] * views + figures.view[order[claims]], own[claims])]
    result = np.full(len(owner), -1)
    result[order[claims]] = guess[claims]
    return result


def subject_of(views: Sequence[Sightings], figures: Figures, fps: float) -> Subject:
    seen = np.unique(figures.frame)
    steps = np.diff(seen, append=seen[-1] + 1)
    steps[steps > GAP * fps + 1] = 1
    frames = np.arange(steps.sum()) + np.repeat(seen - np.cumsum(steps) + steps, steps)
    confidence = np.zeros((len(frames), len(views), views[0].confidence.shape[1]))
    keypoints, rows = np.zeros((*confidence.shape, 2)), np.full(confidence.shape[:2], -1)
    place = equal(figures.frame, frames)[1]
    for index, view in enumerate(views):
        mine = figures.view == index
        own, at = figures[mine], (place[mine], index)
        keypoints[at], confidence[at] = blend(view, own.row, own.other, own.share)
        rows[at] = own.row
    return Subject(frames, keypoints, confidence, rows)
