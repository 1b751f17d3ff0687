"""Cuts thin gaps into the solid, wherever it has fused limbs that are far apart on the body.

Lengths are those of a person of `bodycast.rigging.figure.HEIGHT`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bodycast.body.kinematics import PARENTS, joints_named
from bodycast.body.posed import PosedBody
from bodycast.photo import frustum
from bodycast.photo.solid.lattice import CRUMB, Lattice
from bodycast.photo.solid.surface import bridge
from bodycast.photo.solid.volume import Volume
from bodycast.rigging.crossings import crossings
from bodycast.rigging.figure import NEXT, fit_figure, standard
from bodycast.rigging.hem import along_legs, find_hem
from bodycast.rigging.parts import ARMS, BEYOND, LEGS, ROOTS, TRUNK
from bodycast.rigging.seeds import seeds
from bodycast.rigging.territories import territories

_STEP = 0.012
"""The cells in which the parts are told apart."""
_COARSEST = 0.02
"""With larger cells than this, a gap would take too much of an arm."""
_ARMPIT = 0.09
"""How near to a shoulder, an elbow or a knee nothing is cut."""
_FOLDED = 0.2
"""The cosine of the angle between a limb's halves from which they may touch."""
_ROUNDING = (0.12, 0.2), (0.006, 0.022)
"""Two distances from the knuckles, and how far a gap's edges are rounded there: fingers are thin."""
_ROD, _LONGEST_ROD = 0.022, 0.3


def part_limbs(
    volume: Volume, body: PosedBody, perspective: float, hands: Sequence[np.ndarray] = ()
) -> Volume:
    """Changes `volume`. `body` is in camera axes and crop units.

    `hands` has the (21, 3) frustum joints of each hand that was modelled in the volume.
    """
    body, scale = standard(body)
    if (cell := scale * volume.cell) > _COARSEST:
        return volume
    lattice = Lattice(volume, perspective, scale, max(round(_STEP / cell), 1))
    figure = fit_figure(body, *lattice.surface())
    hem = find_hem(figure.joints, lattice.is_inside)
    crossed = list(crossings(figure))
    for behind, _ in crossed:
        cells = lattice.to_cells(behind.centres)
        for start, end, radius in zip(cells, cells[1:], behind.radii, strict=False):
            lattice.add_rod(start, end, radius)

    lattice = replace(lattice)  # to see what was added
    hands = [scale * frustum.from_frustum(joints, perspective) for joints in hands]
    places, parts = seeds(figure, [balls for pair in crossed for balls in pair], hands)
    shares = territories(lattice.solidity, lattice.to_cells(places), parts)
    for limb in BEYOND[[*ARMS, *LEGS]]:
        _join_pieces(lattice, shares, limb)

    lattice = replace(lattice)
    points, shares = lattice.to_points(lattice.cells), shares[*lattice.cells.T]
    rounding = np.interp(cdist(points, figure.joints[joints_named("hand")]).min(1), *_ROUNDING)
    for ours, theirs, spared in _cuts(figure.joints, points, hem):
        ours, theirs = shares @ ours, shares @ theirs
        spared = np.maximum(spared, (0.5 - ours - theirs) * 4 * lattice.step)  # where a third part lies
        lattice.cut(np.tanh(4 * (ours - theirs)), spared.clip(-lattice.step), rounding)
    return volume


def _join_pieces(lattice: Lattice, shares: np.ndarray, limb: np.ndarray) -> None:
    """Adds rods to the volume and to `shares`, or a loose piece would be joined to whatever is nearest."""
    cells = lattice.cells
    cells = cells[(shares[*cells.T] @ limb > 0.5) & (lattice.distances[*cells.T] < 0)]
    if not len(cells):
        return
    box = np.zeros(np.ptp(cells, axis=0) + 1, bool)
    box[*(cells - cells.min(0)).T] = True
    pieces = ndimage.label(box)[0][box]
    sizes = np.bincount(pieces) * lattice.step**3
    largest, *others = np.argsort(-sizes)
    joined = cells[pieces == largest]
    for piece in (cells[pieces == other] for other in others if sizes[other] > CRUMB):
        gaps, nearest = KDTree(joined).query(piece)
        if gaps.min() * lattice.step < _LONGEST_ROD:
            facing = gaps < gaps.min() + 2
            start, end = piece[facing].mean(0), joined[nearest[facing]].mean(0)
            lattice.add_rod(start, end, _ROD)
            around, own = np.ones_like(lattice.distances), shares[*piece[gaps.argmin()]] * limb
            bridge(around, start, end, _ROD / lattice.step + 1)
            shares[around < 0] = own / own.sum()
            joined = np.vstack([joined, piece])


def _cuts(joints: np.ndarray, points: np.ndarray, hem: float) -> Iterator[tuple[np.ndarray, ...]]:
    """The parts on the two sides of each cut, and how far each of the points is past its end."""
    for part in (part for part in range(TRUNK) if part not in LEGS):
        joint, above = ROOTS[part], PARENTS[ROOTS[part]]
        bones = joints[[above, NEXT[joint]]] - joints[joint]
        upper, lower = bones / np.linalg.norm(bones, axis=1, keepdims=True)
        if part in ARMS:
            yield BEYOND[part], ~BEYOND[part], _ARMPIT - np.linalg.norm(points - joints[joint], axis=1)
        elif upper @ lower > _FOLDED:
            inwards = (points - joints[joint]) @ (upper + lower) / np.linalg.norm(upper + lower)
            yield BEYOND[part], np.equal(ROOTS, above), _ARMPIT - inwards
    if np.isfinite(hem):
        above, below = along_legs(joints, np.array([hem - 0.05, hem + 0.05])).mean(0)
        yield *BEYOND[LEGS], ((above + below) / 2 - points) @ (below - above) / np.linalg.norm(below - above)
