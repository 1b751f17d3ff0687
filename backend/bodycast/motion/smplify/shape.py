"""One shape for the whole take, solved together with the poses of a few frames."""

from collections.abc import Sequence

import numpy as np

from bodycast.motion.smplify.elimination import Elimination, growth
from bodycast.motion.smplify.silhouettes import Outline, outline_terms
from bodycast.motion.smplify.state import Motion
from bodycast.motion.smplify.terms import Linearised, Problem

WORTH = 6
"""How many independent frames a take is worth. The detector's errors on one person mostly repeat."""
_SLACKS = 20, 10, 5, 2, 1, 1, 1
_OUTLINE_STEPS = 4, 5
_HEIGHT_SPREAD = 0.002


def fit_shape(
    problem: Problem, motion: Motion, outlines: Sequence[Outline], height: float | None
) -> tuple[np.ndarray, Motion]:
    """The shape, and these frames' poses. `height` is the standing height in metres, if it is known."""
    body = problem.body
    shape = np.zeros(body.shape_dirs.shape[2])
    size, weight = len(shape), min(WORTH / len(motion), 1)
    stiffness, target = np.zeros((size, size)), np.zeros(size)
    for number, slack in enumerate(_SLACKS):
        local = Linearised(problem, shape, motion, slack)
        moves, changes = growth(problem, local.rotations)
        pushes = local.weights @ moves
        poses = Elimination(local, pushes)
        own = moves.reshape(-1, size).T @ np.column_stack([pushes.reshape(-1, size), local.forces.ravel()])
        curvature, gradient = np.split(weight * (own - poses.explained), [size], 1)
        if outlines and number in _OUTLINE_STEPS:
            slope, stiffness = outline_terms(body, shape, local.rotations, local.joints, changes, outlines)
            target = stiffness @ shape - slope
        curvature = curvature + stiffness + np.eye(size)
        gradient = gradient[:, 0] + stiffness @ shape - target + shape
        if height is not None:
            rise = body.rest_vertices(shape)[:, 1]
            taller = (body.shape_dirs[rise.argmax(), 1] - body.shape_dirs[rise.argmin(), 1]) / _HEIGHT_SPREAD
            curvature += np.outer(taller, taller)
            gradient += taller * (np.ptp(rise) - height) / _HEIGHT_SPREAD
        step = -np.linalg.solve(curvature, gradient)
        shape, motion = shape + step, motion.moved(poses.following(step))
    return shape, motion
