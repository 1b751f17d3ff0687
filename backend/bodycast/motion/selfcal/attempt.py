"""One try at the cameras: rough places from lifted figures, then rounds of refinement with the bodies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodycast.motion.cameras import Camera
from bodycast.motion.fitting import Fitter
from bodycast.motion.selfcal.adjusting import Actor, adjust
from bodycast.motion.selfcal.casting import cast
from bodycast.motion.selfcal.judging import median_misses
from bodycast.motion.selfcal.lenses import FocalPrior
from bodycast.motion.selfcal.lifting import Cloud, inside_out
from bodycast.motion.selfcal.placing import place

ROUNDS = (16, (10, 5, 3, 2, 1.5, 1)), (40, (6, 3, 1.5, 1, 1, 1, 1))
"""Frames, and the slack of each step. People are matched anew before each round."""
_GOOD, _HOPELESS = 0.018, 0.06
"""Median misses in metres."""


@dataclass(frozen=True, eq=False)
class Attempt:
    actors: list[Actor]
    """Empty if no two views show the same person."""
    placed: np.ndarray
    """(V,)."""


def best_attempt(
    fitter: Fitter, cameras: Sequence[Camera], unknown: np.ndarray, clouds: Sequence[Cloud]
) -> Attempt:
    """In an unusual pose, lifting may reverse depth. The cameras then fit a body whose joints bend backwards.

    Args:
        cameras: At the origin.
        unknown: (V,) whether each focal length is to be found.
    """
    first = _attempt(fitter, cameras, unknown, clouds)
    if not first.placed.any() or (
        first.actors and np.median(median_misses(first.actors)[first.placed]) < _GOOD
    ):
        return first
    second = _attempt(fitter, cameras, unknown, [inside_out(cloud) for cloud in clouds])
    return min(first, second, key=_cost)


def _cost(attempt: Attempt) -> float:
    return np.minimum(median_misses(attempt.actors), _HOPELESS).mean() if attempt.actors else np.inf


def _attempt(
    fitter: Fitter, lenses: Sequence[Camera], unknown: np.ndarray, clouds: Sequence[Cloud]
) -> Attempt:
    poses, cameras = place(clouds), list(lenses)
    placed = np.isin(range(len(cameras)), [*poses])
    for view, (rotation, translation) in poses.items():
        cameras[view] = replace(cameras[view], rotation=rotation, translation=translation)
    views = [view if keep else view.only(slice(0)) for view, keep in zip(fitter.views, placed, strict=True)]
    for frames, slacks in ROUNDS:
        if not (actors := cast(replace(fitter, views=views), cameras, frames)):
            break
        actors = adjust(actors, FocalPrior(placed & unknown), slacks)
        cameras = list(actors[0].problem.evidence.cameras)
    return Attempt(actors, placed)
