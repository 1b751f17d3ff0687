"""Places whose part of the body is beyond doubt."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bodycast.body.kinematics import joints_named
from bodycast.rigging.crossings import Balls
from bodycast.rigging.figure import NEXT, Figure
from bodycast.rigging.parts import ARMS, BEYOND, PART_OF_JOINT, TRUNK

_MARGIN = 0.008
"""How far under the figure's clothes they begin."""
_FINGER, _MITTEN, _GUESSED_FINGER = 0.011, 0.022, 0.006
_BURIED = 0.04
"""A forearm that is mostly this deep in the trunk was fitted wrongly. Cutting it out would ruin the trunk."""
_ALONG = np.linspace(0, 1, 12)[:, None]


def seeds(figure: Figure, crossed: list[Balls], hands: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points and their (N,) parts, the surest last. `hands` has the 21 joints of each that is known.

    A thin part is surer than a thick one, and so stays round. The body does not know how its fingers curl,
    so they count for least.
    """
    spokes = figure.points - figure.cores
    spokes *= (1 - _MARGIN / np.linalg.norm(spokes, axis=1, keepdims=True).clip(1e-6)).clip(0)
    filled = figure.cores[:, None] + _ALONG * spokes[:, None]
    fingers = figure.weights @ joints_named("wrist", "hand") > 0.5
    groups = [(filled[(figure.parts == part) & ~fingers], part) for part in range(TRUNK, -1, -1)]
    for balls in crossed:
        groups += [
            (centre + _ball(radius), part)
            for centre, radius, part in zip(balls.centres, balls.radii, balls.parts, strict=True)
        ]

    wrists = np.flatnonzero(joints_named("wrist"))
    gaps = cdist(figure.joints[wrists], np.reshape([hand[0] for hand in hands], (-1, 3)))
    known = {wrists[side]: hands[hand] for side, hand in zip(*linear_sum_assignment(gaps), strict=True)}
    for arm, wrist in zip(ARMS, wrists, strict=True):
        forearm = int(PART_OF_JOINT[wrist])
        if wrist in known:
            rays = np.insert(known[wrist][1:].reshape(5, 4, 3), 0, known[wrist][0], axis=1)
            bones = rays[:, :-1, None] + _ALONG[::2] * np.diff(rays, axis=1)[:, :, None]
            groups.append((bones[..., None, :] + _ball(_FINGER), forearm))
        elif _is_buried(figure, forearm):
            groups = [group for group in groups if not BEYOND[arm, group[1]]]
        else:
            bone = figure.joints[wrist] + 1.4 * _ALONG * (figure.joints[NEXT[wrist]] - figure.joints[wrist])
            guess = figure.points[fingers & (figure.parts == forearm), None] + _ball(_GUESSED_FINGER)
            groups = [(guess, forearm), *groups, (bone[:, None] + _ball(_MITTEN), forearm)]
    points = np.vstack([points.reshape(-1, 3) for points, _ in groups])
    return points, np.concatenate([np.full(points.size // 3, part) for points, part in groups])


def _ball(radius: float) -> np.ndarray:
    """(N, 3) points that fill it."""
    steps = int(np.ceil(radius / _MARGIN))
    cube = np.indices((2 * steps + 1,) * 3).reshape(3, -1).T / steps - 1
    return radius * cube[np.linalg.norm(cube, axis=1) <= 1]


def _is_buried(figure: Figure, forearm: int) -> bool:
    bone = figure.cores[(figure.parts == forearm) & (figure.weights @ joints_named("elbow") > 0.5)]
    skin, normals = figure.points[figure.parts == TRUNK], figure.normals[figure.parts == TRUNK]
    nearest = KDTree(skin).query(bone)[1]
    return bool(np.median(((skin[nearest] - bone) * normals[nearest]).sum(1)) > _BURIED)
