"""Which figures in different views show the same person, one instant at a time."""

from dataclasses import dataclass, replace

import numpy as np

from bodycast.motion.people.matching import PAIR_MATCH, across_views, epipolar, from_two, sight
from bodycast.motion.people.tracklets import Sticks, distinct
from bodycast.motion.sticks import MATCH, SHOULDER, heights, mirror
from bodycast.motion.tables import best, blocks, sharing
from bodycast.motion.timeline import Figures
from bodycast.motion.triangulation import intersect
from bodycast.vectors import unit

_PROPOSALS = 6
_SIZE_RATIO = 1.7
"""Foreshortening can make one view's estimate of a height this much larger than another's."""


@dataclass(frozen=True, eq=False)
class Groups(Sticks):
    """The points are in space."""

    members: np.ndarray
    """(N, V) rows of the `Figures`, or -1. At least two are there."""


def find_groups(centres: np.ndarray, figures: Figures, span: int) -> Groups:
    """Two tracks are judged by how they agree over `span` frames, which chance seldom keeps up."""
    parts = []
    for block in blocks(figures.frame.max(initial=0) + 1, span * (1024 // len(centres) // span + 1)):
        start, stop = np.searchsorted(figures.frame, [block.start, block.stop])
        groups = _group(centres, figures[start:stop], span)
        groups.members[groups.members >= 0] += start
        parts.append(groups)
    return Groups.joined(parts)


def _group(centres: np.ndarray, figures: Figures, span: int) -> Groups:
    """Takes the best-supported person out of every frame, again and again, then shares the figures out."""
    found: list[Groups] = []
    tracks, numbers = np.unique(figures.track, return_inverse=True)
    rest, closest = replace(figures, track=numbers), np.full((len(tracks), len(centres)), np.inf)
    while not found or len(found[-1]):
        groups = _gather(centres, _propose(centres, rest, span, closest), rest)
        found.append(groups)
        free = np.isin(rest.frame, groups.frame)
        free[groups.members[groups.members >= 0]] = False
        rest = rest[free]
    groups = Groups.joined(found)
    groups = groups[np.argsort(groups.frame, kind="stable")]
    return _gather(centres, groups[distinct(groups)], figures)


def _propose(centres: np.ndarray, figures: Figures, span: int, closest: np.ndarray) -> Sticks:
    """At most one person for each frame. `closest` keeps each track's best distance to each view."""
    a, b = across_views(figures, len(centres), sharing(figures.frame))
    alike = epipolar(centres, a, b)
    keys = (a.frame // span * len(closest) + a.track) * len(closest) + b.track
    _, together, counts = np.unique(keys, return_inverse=True, return_counts=True)
    distance, gain = ((np.bincount(together, x) / counts)[together] for x in (alike.distance, alike.gain))
    # While its true partner is hidden, a track must not settle for somebody in a similar pose.
    luck = 0.01 / np.sqrt(counts[together])
    np.minimum.at(closest, (np.r_[a.track, b.track], np.r_[b.view, a.view]), np.tile(distance + luck, 2))
    usual = np.minimum(closest[a.track, b.view], closest[b.track, a.view])
    near = np.flatnonzero(distance < np.minimum(PAIR_MATCH, 1.5 * usual + 0.004 + luck))
    near = near[best(a.frame[near], gain[near], _PROPOSALS)]
    people, unequal = from_two(centres, a[near], b[near], alike.crossed[near])
    person, row, seen = sight(centres, people, figures)
    gains = np.zeros((len(people), len(centres)))
    np.maximum.at(gains, (person, figures.view[row]), seen.gain)
    merit = gains.sum(1) + 2 * gain[near] - 0.03 * unequal
    sound = (unequal < np.log(_SIZE_RATIO)) & ((gains > 0).sum(1) >= 2) & people.weights[:, SHOULDER].any(-1)
    people, merit = people[sound], merit[sound]
    return people[best(people.frame, merit)]


def _gather(centres: np.ndarray, people: Sticks, figures: Figures) -> Groups:
    """Gives each person the figure that is most like them in each view, and places them anew."""
    person, row, seen = sight(centres, people, figures)
    chosen = np.flatnonzero(seen.distance < MATCH)
    chosen = chosen[best(row[chosen], -seen.distance[chosen])]
    chosen = chosen[best(person[chosen] * len(centres) + figures.view[row[chosen]], seen.gain[chosen])]
    taken, crossed = figures[row[chosen]], seen.crossed[chosen] > 0
    slots = person[chosen], taken.view
    members = np.full((len(people), len(centres)), -1)
    rays, weights = np.zeros((*members.shape, 7, 2, 3)), np.zeros((*members.shape, 7, 2))
    members[slots], rays[slots] = row[chosen], unit(mirror(taken.points, crossed).astype(float))
    weights[slots] = mirror(taken.weights, crossed)
    points = intersect(centres, np.moveaxis(rays, 1, 3), np.moveaxis(weights, 1, 3))
    trust = np.sort(weights, 1)[:, -2].astype(np.float32)
    points = np.nan_to_num(points)
    groups = Groups(people.frame, points, trust, heights(points, trust), members)
    return groups[groups.height > 0]
