"""How well figures in different views, or a figure and a person in space, fit each other."""

import numpy as np

from bodycast.motion.people.tracklets import Sticks
from bodycast.motion.sticks import HIP, Likeness, compare, heights, length, likeness, mirror, unit
from bodycast.motion.tables import equal
from bodycast.motion.timeline import Figures
from bodycast.motion.triangulation import meet

PAIR_MATCH = 0.045
"""The most by which two views of one person miss each other's epipolar lines."""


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
