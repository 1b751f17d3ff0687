"""Skin weights: the body's where the surface is near it and faces the same way, and smooth in between."""

import numpy as np

from bodycast.rigging.figure import Figure
from bodycast.rigging.parts import ARMS, BEYOND, ROOTS, TRUNK, divide
from bodycast.rigging.patches import Patches

_NEAR = 0.04
_BLUR = 0.015
_YOKE = 0.2
"""An arm that meets the rest farther than this from its shoulder is stuck to it by mistake."""


def skin_weights(patches: Patches, figure: Figure) -> np.ndarray:
    """(V, 24)."""
    matches = [
        figure.match(patches.points, patches.normals, figure.parts == part) for part in range(len(ROOTS))
    ]
    gaps, nearest = (np.stack(each, 1) for each in zip(*matches, strict=True))
    parts = divide(patches, gaps, figure.joints)
    gaps, nearest = (each[np.arange(patches.count), parts] for each in (gaps, nearest))
    holds = np.exp(-((gaps / _NEAR) ** 2))

    ends, middles = parts[patches.pairs], patches.points[patches.pairs].mean(0)
    torn = np.zeros(len(middles), bool)
    for arm in 2, 3:
        far = np.linalg.norm(middles - figure.joints[ROOTS[arm]], axis=1) > _YOKE
        torn |= np.not_equal(*BEYOND[arm][ends]) & far
    weights = patches.spread(figure.weights[nearest], (holds + 1e-4) / _BLUR**2, ~torn)
    global DEBUG
    DEBUG = parts, torn
    return four_joints(patches.to_vertices(weights, torn))


def four_joints(weights: np.ndarray) -> np.ndarray:
    """Lowering all by the fifth largest keeps the field continuous where the four change."""
    weights = (weights - np.partition(weights, -5, axis=1)[:, [-5]].clip(0.005)).clip(0)
    return weights / weights.sum(1, keepdims=True)
