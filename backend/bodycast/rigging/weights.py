"""Skin weights: the figure's where the surface is near it and faces the same way, and smooth in between."""

import numpy as np

from bodycast.body.kinematics import JOINT, PARENTS
from bodycast.rigging.division import Division
from bodycast.rigging.figure import NEXT
from bodycast.rigging.hem import CROTCH
from bodycast.rigging.parts import ARMS, BEYOND, LEGS, PART_OF_JOINT, ROOTS, TRUNK
from bodycast.rigging.patches import Patches

_NEAR = 0.04
"""How unlike the figure a patch may be, and still keep its weights."""
_BLUR = 0.015
_YOKE = 0.2
"""An arm that meets the rest farther than this from its shoulder is stuck to it by mistake."""
_CREASE = 0.01, 0.07
"""Between these distances under a bent joint, the two sides stop sharing weights."""
_SKIRT = 0.16
"""How far to each side of its middle a skirt is free to follow both legs."""


def skin_weights(division: Division) -> np.ndarray:
    """(V, 25): the weights, then from 0 to 1 how deep in a shoulder's or a hip's crease each vertex is."""
    patches, figure, parts = division.patches, division.figure, division.parts
    weights, holds = figure.weights[division.nearest], np.exp(-((division.gaps / _NEAR) ** 2))
    torn, creases = np.zeros(len(patches.lengths), bool), np.zeros(patches.count)
    for part in range(TRUNK):
        crease = _crease(patches.points, figure.joints, ROOTS[part])
        foreign = BEYOND[part][parts, None] != BEYOND[part][PART_OF_JOINT]
        weights *= 1 - 0.999 * crease[:, None] * foreign
        weights /= weights.sum(1, keepdims=True)
        away = np.linalg.norm(patches.points - figure.joints[ROOTS[part]], axis=1)
        if part in (*ARMS, *LEGS):
            creases += crease * (away < 1.5 * _YOKE)
        if part in ARMS:
            torn |= np.not_equal(*BEYOND[part][parts[patches.pairs]]) & (away[patches.pairs[0]] > _YOKE)

    def spread(holds: np.ndarray) -> np.ndarray:
        return patches.spread(weights, (holds + 1e-4) / _BLUR**2, torn)

    weights = spread(holds * _tightness(patches, figure.joints, spread(holds)))
    return patches.to_vertices(np.column_stack([weights, creases.clip(0, 1)]), torn)


def _crease(points: np.ndarray, joints: np.ndarray, joint: int) -> np.ndarray:
    """From 0 to 1: how far each point is in the fold of a joint, if it is bent by more than a right angle."""
    above = joints[PARENTS[joint]] - joints[joint]
    if PART_OF_JOINT[joint] in (*ARMS, *LEGS):
        above = (joints[JOINT["neck"]] - joints[JOINT["pelvis"]]) * (1 if PARENTS[joint] == 0 else -1)
    above, below = (bone / np.linalg.norm(bone) for bone in (above, joints[NEXT[joint]] - joints[joint]))
    depths = (points - joints[joint]) @ (above + below) / max(np.linalg.norm(above + below), 1e-9)
    return np.interp(depths, _CREASE, (0, 1)) * np.interp(above @ below, (-0.3, 0.3), (0, 1))


def _tightness(patches: Patches, joints: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From 1 down to 0 along the line where cloth passes from one leg to the other."""
    left, right = BEYOND[LEGS][:, PART_OF_JOINT] @ weights.T
    hips, knees = (joints[which].mean(0) for which in (ROOTS[LEGS], NEXT[ROOTS[LEGS]]))
    below = (patches.points - hips) @ (knees - hips) / np.linalg.norm(knees - hips) - CROTCH
    first, second = patches.pairs
    middle = first[((left > right)[first] != (left > right)[second]) & (below[first] > 0.03)]
    if not len(middle):
        return np.ones(patches.count)
    reach = np.interp(below, (-0.05, 0.15), (1e-6, _SKIRT))
    return (patches.distances(middle) / reach).clip(0, 1) ** 4


def four_joints(weights: np.ndarray) -> np.ndarray:
    """Lowering all by the fifth largest keeps the field continuous where the four change."""
    weights = (weights - np.sort(weights, 1)[:, -5:-4].clip(0.005)).clip(0)
    weights[:, 0] += (totals := np.einsum("nj->n", weights)) == 0
    return weights / np.where(totals == 0, 1, totals)[:, None]
