"""One shape for the whole take, solved together with the poses of a few frames."""

from collections.abc import Sequence

import numpy as np

from bodycast.motion.smplify.chain import joint_changes
from bodycast.motion.smplify.silhouettes import Outline, outline_terms
from bodycast.motion.smplify.solver import Linearised, Problem, shortened
from bodycast.motion.smplify.state import Motion

FRAMES = 24
WORTH = 6
"""How many independent frames a take is worth. The detector's errors on one person mostly repeat."""
_SLACKS = 20, 10, 5, 2, 1, 1, 1
_OUTLINE_STEPS = 4, 5
_HEIGHT_SPREAD = 0.002


def fit_shape(
    problem: Problem, motion: Motion, outlines: Sequence[Outline], height: float | None
) -> tuple[np.ndarray, Motion]:
    """The shape, and these frames' poses. `height` is the standing height in metres, if it is known."""
    body, landmarks = problem.body, problem.landmarks
    shape = np.zeros(body.shape_dirs.shape[2])
    size, weight = len(shape), min(WORTH / len(motion), 1)
    stiffness, target = np.zeros((size, size)), np.zeros(size)
    for number, slack in enumerate(_SLACKS):
        local = Linearised(problem, shape, motion, slack)
        bones = landmarks.bones
        changes = joint_changes(body.joint_dirs, local.rotations)
        moves = changes[:, bones] + local.rotations[:, bones] @ landmarks.dirs
        pushes = local.weights @ moves
        coupling = local.chain.back(pushes)
        lower = np.tril(local.curvature, -1)
        whole = np.tril(local.curvature) + lower.swapaxes(1, 2)
        # The poses are eliminated: what they can explain says nothing about the shape.
        answers = np.linalg.solve(whole, np.dstack([coupling, local.gradient]))
        explained = np.tensordot(coupling, answers, ([0, 1], [0, 1]))
        own = moves.reshape(-1, size).T @ np.column_stack([pushes.reshape(-1, size), local.forces.ravel()])
        curvature, gradient = np.split(weight * (own - explained), [size], 1)
        if outlines and number in _OUTLINE_STEPS:
            slope, stiffness = outline_terms(body, shape, local.rotations, local.joints, changes, outlines)
            target = stiffness @ shape - slope
        curvature = curvature + stiffness + np.eye(size)
        gradient = gradient[:, 0] + stiffness @ shape - target + shape
        if height is not None:
            rise = body.rest_vertices(shape)[:, 1]
            growth = (body.shape_dirs[rise.argmax(), 1] - body.shape_dirs[rise.argmin(), 1]) / _HEIGHT_SPREAD
            curvature += np.outer(growth, growth)
            gradient += growth * (np.ptp(rise) - height) / _HEIGHT_SPREAD
        step = -np.linalg.solve(curvature, gradient)
        shape, motion = shape + step, motion.moved(shortened(-answers @ np.append(step, 1)))
    return shape, motion
