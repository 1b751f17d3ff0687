"""Which figures in different views show the same person, one instant at a time."""

from dataclasses import dataclass

import numpy as np

from bodycast.motion.sticks import (
    HIP,
    MATCH,
    SHOULDER,
    Likeness,
    compare,
    heights,
    length,
    likeness,
    mirror,
    unit,
)
from bodycast.motion.tables import best, blocks, equal
from bodycast.motion.timeline import Figures
from bodycast.motion.tracklets import Sticks, distinct
from bodycast.motion.triangulation import intersect, meet

PAIR_MATCH = 0.045
"""The most by which two views of one person miss each other's epipolar lines."""
_PROPOSALS = 6
_PARTNERS = 16
"""In a large rig, each figure is tried against about this many others."""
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


def epipolar(centres: np.ndarray, a: Figures, b: Figures) -> Likeness:
    """How nearly the rays of figures in two views lie in common half-planes through both cameras."""
    base = unit(centres[b.view] - centres[a.view]).astype(np.float32)
    # Rays times this matrix are their cross products with the baseline.
    cross = np.cross(np.eye(3, dtype=np.float32), base[:, None])
    first, second = ((figure.points.reshape(-1, 14, 3) @ cross).reshape(-1, 7, 2, 3) for figure in (a, b))
    slack = [f.height[:, None, None] / (length(n) + 1e-6) for f, n in ((a, first), (b, second))]
    first, second = unit(first), unit(second)
    straight = length(first - second) / np.hypot(slack[0], slack[1])
    crossed = length(first - second[:, :, ::-1]) / np.hypot(slack[0], slack[1][..., ::-1])
    return likeness(straight, crossed, a.weights, b.weights)


def from_two(centres: np.ndarray, a: Figures, b: Figures, crossed: np.ndarray) -> tuple[Sticks, np.ndarray]:
    """The people that pairs of figures would be, and the log ratio of the heights the views give them."""
    halves = np.add.reduceat(crossed, [0, HIP], axis=1) > 0.02
    turn = np.repeat(halves, [HIP, 7 - HIP], axis=1)
    weights = np.minimum(a.weights, mirror(b.weights, turn))
    starts = [centres[figure.view][:, None, None] for figure in (a, b)]
    points = meet(starts[0], a.points, starts[1], mirror(b.points, turn))
    sizes = [
        heights(rays, weights) * (length(points - start) * weights).sum((1, 2)) + 1e-30
        for rays, start in zip((a.points, mirror(b.points, turn)), starts, strict=True)
    ]
    return Sticks(a.frame, points, weights, heights(points, weights)), abs(np.log(sizes[0] / sizes[1]))


def sight(centres: np.ndarray, people: Sticks, figures: Figures) -> tuple[np.ndarray, np.ndarray, Likeness]:
    """Each person against each figure of their frame: the rows of both, and how alike they look."""
    person, row = equal(people.frame, figures.frame)
    rays = unit((people.points[person] - centres[figures.view[row], None, None]).astype(np.float32))
    seen = figures.points[row], figures.weights[row], figures.height[row]
    return person, row, compare(rays, people.weights[person], *seen)


def _group(centres: np.ndarray, figures: Figures, span: int) -> Groups:
    """Takes the best-supported person out of every frame, again and again, then shares the figures out."""
    found, rest = [], figures
    while not found or len(found[-1]):
        groups = _gather(centres, _propose(centres, rest, span), rest)
        found.append(groups)
        free = np.isin(rest.frame, groups.frame)
        free[groups.members[groups.members >= 0]] = False
        rest = rest[free]
    groups = Groups.joined(found)
    groups = groups[np.argsort(groups.frame, kind="stable")]
    return _gather(centres, groups[distinct(groups)], figures)


def _propose(centres: np.ndarray, figures: Figures, span: int) -> Sticks:
    """At most one person for each frame."""
    first, second = equal(figures.frame, figures.frame)
    views = figures.view[first], figures.view[second]
    lots = np.random.default_rng(0).random((len(centres),) * 2)
    tried = (views[0] < views[1]) & (lots[views] * np.bincount(first)[first] < _PARTNERS)
    a, b = figures[first[tried]], figures[second[tried]]
    alike = epipolar(centres, a, b)
    tracks = a.track * (b.track.max(initial=0) + 1) + b.track
    stretch = a.frame // span
    together = np.unique(tracks * (np.ptp(np.r_[stretch, 0]) + 1) + stretch, return_inverse=True)[1]
    distance, gain = (
        (np.bincount(together, values) / np.bincount(together))[together]
        for values in (alike.distance, alike.gain)
    )
    near = np.flatnonzero(distance < PAIR_MATCH)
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
