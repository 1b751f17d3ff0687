"""How well figures in different views, or a figure and a person in space, fit each other."""

import numpy as np

from bodycast.body.kinematics import skew
from bodycast.motion.people.tracklets import Sticks
from bodycast.motion.sticks import HIP, Likeness, compare, heights, likeness, mirror, twins
from bodycast.motion.tables import equal, within
from bodycast.motion.timeline import Figures
from bodycast.motion.triangulation import meet
from bodycast.vectors import length, unit

PAIR_MATCH = 0.045
"""The most by which two views of one person miss each other's epipolar lines."""
_PARTNERS = 16
"""In a large rig, each of a crowd is tried against about this many others."""


def across_views(figures: Figures, views: int, crowd: np.ndarray) -> tuple[Figures, Figures]:
    """Pairs of figures at one instant, in two views. Where the (N,) `crowd` is large, views draw lots."""
    lots = np.where(np.tri(views, dtype=bool), 1, np.random.default_rng(0).random((views, views)))
    # Each view's lots lie in a range of their own, so that one search serves all the figures.
    ranked, own = (np.sort(lots) + 2 * np.arange(views)[:, None]).ravel(), 2 * figures.view
    first, drawn = within(own, own + np.minimum(_PARTNERS / crowd, 1 - 1e-9), ranked)
    wanted = figures.frame[first] * views + np.argsort(lots).ravel()[drawn]
    among, second = equal(wanted, figures.frame * views + figures.view)
    return figures[first[among]], figures[second]


def epipolar(centres: np.ndarray, a: Figures, b: Figures) -> Likeness:
    """How nearly the rays of figures in two views lie in common half-planes through both cameras."""
    base = unit(centres[b.view] - centres[a.view]).astype(np.float32)
    # Rays times this matrix are their cross products with the baseline.
    cross = skew(base)
    first, second = ((figure.points.reshape(-1, 14, 3) @ cross).reshape(-1, 7, 2, 3) for figure in (a, b))
    sines = length(first), length(second)
    slack = [(f.height[:, None, None] / (sine + 1e-6)) ** 2 for f, sine in zip((a, b), sines, strict=True)]
    first, second = first / (sines[0] + 1e-15)[..., None], second / (sines[1] + 1e-15)[..., None]
    straight = length(first - second) / np.sqrt(slack[0] + slack[1])
    crossed = length(first - twins(second)) / np.sqrt(slack[0] + twins(slack[1]))
    return likeness(straight, crossed, a.weights, b.weights)


def from_two(centres: np.ndarray, a: Figures, b: Figures, crossed: np.ndarray) -> tuple[Sticks, np.ndarray]:
    """The people that pairs of figures would be, and the log ratio of the heights the views give them."""
    halves = np.add.reduceat(crossed, [0, HIP], axis=1) > 0.02
    turn = np.repeat(halves, [HIP, 7 - HIP], axis=1)
    weights = np.minimum(a.weights, mirror(b.weights, turn))
    starts = [centres[figure.view].repeat(14, 0).reshape(-1, 7, 2, 3) for figure in (a, b)]
    both = a.points, mirror(b.points, turn)
    points = meet(starts[0], both[0], starts[1], both[1])
    sizes = [
        heights(rays, weights) * (length(points - start) * weights).sum((1, 2)) + 1e-30
        for rays, start in zip(both, starts, strict=True)
    ]
    return Sticks(a.frame, points, weights, heights(points, weights)), abs(np.log(sizes[0] / sizes[1]))


def sight(centres: np.ndarray, people: Sticks, figures: Figures) -> tuple[np.ndarray, np.ndarray, Likeness]:
    """Each person against each figure of their frame: the rows of both, and how alike they look."""
    person, row = equal(people.frame, figures.frame)
    seen = figures[row]
    eyes = centres[seen.view].repeat(14, 0).reshape(seen.points.shape)
    rays = unit((people.points.take(person, 0) - eyes).astype(np.float32))
    return person, row, compare(rays, people.weights.take(person, 0), seen.points, seen.weights, seen.height)
