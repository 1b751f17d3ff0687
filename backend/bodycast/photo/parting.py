"""Cuts thin gaps into the solid, wherever it has fused limbs that are far apart on the body."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bodycast.body.kinematics import JOINT, PARENTS
from bodycast.body.posed import PosedBody
from bodycast.photo import frustum
from bodycast.photo.lattice import Lattice
from bodycast.photo.surface import bridge
from bodycast.photo.volume import Volume
from bodycast.rigging.figure import HEIGHT, NEXT, Figure, fit_figure, joints_named
from bodycast.rigging.hem import along_legs, find_hem
from bodycast.rigging.parts import BEYOND, LIMBS, PART_OF_JOINT, ROOTS
from bodycast.rigging.territories import territories

_STEP = 0.012
"""The cells in which the parts are told apart. Lengths are those of a person `HEIGHT` tall."""
_COARSEST = 0.02
"""With larger cells than this, a gap would take too much of an arm."""
_ROUNDING = 0.022
_ARMPIT, _CROOK = 0.09, 0.09
"""How near to the shoulder, and to an elbow or a knee, nothing is cut."""
_FOLDED = -0.2
"""The cosine of the angle from which a limb may touch itself."""
_MARGIN = 0.008
_HAND, _FINGER, _MITTEN = 0.12, 0.011, 0.022
_CRUMB, _FARTHEST, _ROD = 4e-5, 0.3, 0.022


def part_limbs(
    volume: Volume, body: PosedBody, perspective: float, hands: Sequence[np.ndarray] = ()
) -> Volume:
    """`body` is in camera axes and crop units.

    `hands` has the (21, 3) frustum joints, wrist first, of each hand that was modelled in the volume.
    """
    scale = HEIGHT / body.height
    if (cell := volume.cell * scale) > _COARSEST:
        return volume
    volume = replace(volume, distances=volume.distances.copy())
    lattice = Lattice(volume, perspective, scale, max(round(_STEP / cell), 1))
    points, normals = lattice.surface()
    if not len(points):
        return volume
    figure = fit_figure(body.moved(np.eye(3), scale, np.zeros(3)), points, normals)
    hands = [scale * frustum.from_frustum(joints, perspective) for joints in hands]
    places, parts = seeds(figure, hands)
    cells = np.ravel_multi_index(
        tuple(lattice.to_cells(places).round().astype(int).T), lattice.distances.shape, mode="clip"
    )
    shares = territories(lattice.solidity, cells, parts)
    lattice, shares = mend(lattice, shares)

    points = lattice.to_points(lattice.cells)
    fingers = figure.joints[joints_named("hand")]
    rounding = _ROUNDING * (cdist(points, fingers).min(1) / _HAND - 0.7).clip(0.3, 1)
    hem = find_hem(figure.joints, lattice.is_inside)
    for ours, theirs, spared in _cuts(figure, points, hem):
        ours, theirs = shares @ ours, shares @ theirs
        spared = np.maximum(spared, (0.5 - ours - theirs) * 4 * lattice.step)
        lattice.cut(np.tanh(4 * (ours - theirs)), spared.clip(-lattice.step), rounding)
    global DEBUG
    DEBUG = figure, lattice.to_points(lattice.cells), shares, lattice.distances[*lattice.cells.T], hem
    return volume


def mend(lattice, shares):
    """Joins each large piece of a limb to the rest of it, and gives crumbs to their neighbours."""
    shape, cells = lattice.distances.shape, lattice.cells
    grid = np.zeros((*shape, len(ROOTS)), np.float32)
    grid[*cells.T] = shares
    solid = lattice.distances[*cells.T] < 0
    for limb in BEYOND[LIMBS]:
        own = cells[(shares @ limb > 0.5) & solid]
        if not len(own):
            continue
        low = own.min(0)
        box = np.zeros(own.max(0) - low + 1, bool)
        box[*(own - low).T] = True
        labels = ndimage.label(box)[0][*(own - low).T]
        sizes = np.bincount(labels)
        first, *others = np.argsort(-sizes)[:-1]
        joined = own[labels == first]
        for label in others:
            piece = own[labels == label]
            if sizes[label] * lattice.step**3 < _CRUMB:
                continue
            gaps, nearest = KDTree(joined).query(piece)
            if gaps.min() * lattice.step > _FARTHEST:
                continue
            near = gaps < gaps.min() + 2
            start, end = piece[near].mean(0), joined[nearest[near]].mean(0)
            radius = _ROD / lattice.step
            bridge(
                lattice.volume.distances,
                (start - 1) * lattice.stride,
                (end - 1) * lattice.stride,
                radius * lattice.stride,
            )
            around = np.ones(shape, np.float32)
            bridge(around, start, end, radius + 1)
            grid[around < 0] = grid[*piece[gaps.argmin()]] * limb / (grid[*piece[gaps.argmin()]] @ limb)
            joined = np.vstack([joined, piece])
    lattice = replace(lattice)
    return lattice, grid[*lattice.cells.T]


def seeds(figure: Figure, hands: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Points well inside the figure, and their parts.

    Thin parts come last, so that they stay round. Fingers come first: the body does not know how they curl.
    """
    spokes = figure.points - figure.cores
    spokes *= (1 - _MARGIN / np.linalg.norm(spokes, axis=1, keepdims=True).clip(1e-6)).clip(0)
    outwards = np.linspace(0, 1, 12)[:, None]
    fingers = figure.weights @ joints_named("hand", "wrist") > 0.5
    order = np.argsort(-figure.parts, kind="stable")
    order = order[~fingers[order]]
    places = [(figure.cores[order, None] + outwards * spokes[order, None]).reshape(-1, 3)]
    parts = [figure.parts[order].repeat(len(outwards))]
    wrists = np.flatnonzero(joints_named("wrist"))
    ball = np.argwhere(np.ones((5, 5, 5))) / 2 - 1
    ball = ball[np.linalg.norm(ball, axis=1) <= 1]
    owners = dict(
        zip(
            *linear_sum_assignment(
                cdist(figure.joints[wrists], np.reshape([hand[0] for hand in hands], (-1, 3)))
            ),
            strict=True,
        )
    )
    for side, wrist in enumerate(wrists):
        if side in owners:
            hand = hands[owners[side]]
            chains = np.concatenate([np.broadcast_to(hand[0], (5, 1, 3)), hand[1:].reshape(5, 4, 3)], 1)
            axis, radius = chains[:, :-1, None] + outwards[::2] * np.diff(chains, axis=1)[:, :, None], _FINGER
        else:
            axis, radius = (
                figure.joints[wrist] + 1.4 * outwards * (figure.joints[NEXT[wrist]] - figure.joints[wrist]),
                _MITTEN,
            )
            own = fingers & (figure.parts == PART_OF_JOINT[wrist])
            places.insert(0, (figure.points[own, None] + 1.3 * _MARGIN * ball).reshape(-1, 3))
            parts.insert(0, np.full(len(places[0]), PART_OF_JOINT[wrist]))
        places.append((axis.reshape(-1, 1, 3) + radius * ball).reshape(-1, 3))
        parts.append(np.full(len(places[-1]), PART_OF_JOINT[wrist]))
    return np.vstack(places), np.concatenate(parts)


def _cuts(figure: Figure, points: np.ndarray, hem: float) -> Iterator[tuple[np.ndarray, ...]]:
    """The parts on the two sides of each cut, and how far each of the points is past its end."""
    joints = figure.joints
    for part, root in enumerate(ROOTS):
        away, above = np.linalg.norm(points - joints[root], axis=1), PARENTS[root]
        upper, lower = joints[root] - joints[above], joints[NEXT[root]] - joints[root]
        folded = upper @ lower < _FOLDED * np.linalg.norm(upper) * np.linalg.norm(lower)
        if joints_named("shoulder")[root]:
            yield BEYOND[part], ~BEYOND[part], _ARMPIT - away
        elif joints_named("elbow", "knee")[root] and folded:
            yield BEYOND[part], np.equal(ROOTS, above), _CROOK - away
    if hem < 1:
        above, below = along_legs(joints, np.array([hem - 0.05, hem + 0.05])).mean(0)
        short = ((above + below) / 2 - points) @ (below - above) / np.linalg.norm(below - above)
        yield *BEYOND[PART_OF_JOINT[[JOINT["left_hip"], JOINT["right_hip"]]]], short
