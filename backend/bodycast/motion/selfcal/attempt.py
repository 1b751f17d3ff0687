"""One try at the cameras: rough places from lifted figures, then rounds of refinement with the bodies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodycast.motion.cameras import Camera
from bodycast.motion.selfcal.adjusting import Actor, adjust
from bodycast.motion.selfcal.casting import cast
from bodycast.motion.selfcal.judging import FAR, LEAST_FRAMES, SUSPECT, median_misses
from bodycast.motion.selfcal.lifting import Cloud, inside_out
from bodycast.motion.selfcal.placing import place
from bodycast.motion.smplify.fitting import Fitter

ROUNDS = (16, (10, 5, 3, 2, 1.5, 1)), (40, (6, 3, 1.5, 1, 1, 1, 1, 1, 1, 1))
"""Frames, and the slack of each step. People are matched anew before each round."""
_MEASUREMENTS = 20
"""How many independent ones a frame's keypoints are worth, beyond those that set the pose."""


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
        unknown: (V,) whether each lens is to be found.
    """
    first = _attempt(fitter, cameras, unknown, clouds)
    if not first.placed.any() or _convincing(first):
        return first
    second = _attempt(fitter, cameras, unknown, [inside_out(cloud) for cloud in clouds])
    return min(first, second, key=_cost)


def _convincing(attempt: Attempt) -> bool:
    """A few frames never are. Two views hide more of a fault than three do."""
    if sum(len(actor.motion) for actor in attempt.actors) < LEAST_FRAMES:
        return False
    misses = median_misses(attempt.actors)[attempt.placed]
    return np.median(misses) < (SUSPECT if len(misses) > 2 else 0.6 * SUSPECT)


def _cost(attempt: Attempt) -> float:
    """A frame's negative log likelihood. An unlikely pose can fit the keypoints as well as the true one."""
    if not attempt.actors:
        return np.inf
    prior, angles = attempt.actors[0].problem.prior, attempt.actors[0].motion.angles
    white = (angles - prior.means[:, None]) @ prior.whitening
    unlikely = (0.5 * (white**2).sum(-1) - prior.log_weights[:, None]).min(0).mean()
    return _MEASUREMENTS * np.log(np.minimum(median_misses(attempt.actors), FAR).mean()) + unlikely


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
        actors = adjust(actors, placed & unknown, slacks)
        cameras = list(actors[0].problem.evidence.cameras)
    return Attempt(actors, placed)
