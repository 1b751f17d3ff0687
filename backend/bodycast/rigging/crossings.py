"""Where the figure's arms or legs pass through each other, one is given a way round behind the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bodycast.rigging.figure import NEXT, Figure
from bodycast.rigging.parts import ARMS, BEYOND, LEGS, PART_OF_JOINT, ROOTS

_BALLS = 12
"""For each bone."""
_ROOT = 7
"""The first balls, which are near the other limb's in any pose."""
_THROUGH = 0.65
"""Two limbs that are nearer than this share of their radii do more than touch."""
_SLIM = 0.85
"""Of the figure's girth, so that the outline does not grow."""
_NEGLIGIBLE, _FARTHEST, _SLOPE = 0.01, 0.06, 0.35


@dataclass(frozen=True, eq=False)
class Balls:
    """A stretch of a limb."""

    centres: np.ndarray
    radii: np.ndarray
    parts: np.ndarray


def crossings(figure: Figure) -> Iterator[tuple[Balls, Balls]]:
    """The stretch that was moved back, and the one that stays in front. The camera looks along Z."""
    for pair in ARMS, LEGS:
        left, right = (_limb(figure, part) for part in pair.tolist())
        apart = cdist(left.centres[:, :2], right.centres[:, :2])
        deeper, reach = right.centres[:, 2] - left.centres[:, 2, None], left.radii[:, None] + right.radii
        clear = np.sqrt((reach**2 - apart**2).clip(0))
        through = np.hypot(apart, deeper) < _THROUGH * reach
        through[:_ROOT] = through[:, :_ROOT] = False
        for bones in product(np.split(np.arange(len(apart)), len(apart) // _BALLS), repeat=2):
            both = np.ix_(*bones)
            if through[both].any():
                way = 1 if (deeper * clear)[both].sum() > 0 else -1
                lacks = np.zeros_like(apart)
                lacks[both] = ((clear - way * deeper) * through)[both].clip(0, _FARTHEST)
                yield _passing(left, right, lacks) if way > 0 else _passing(right, left, lacks.T)


def _limb(figure: Figure, part: int) -> Balls:
    starts = np.array([ROOTS[part], NEXT[ROOTS[part]], NEXT[NEXT[ROOTS[part]]]]).repeat(_BALLS)
    along = np.tile(np.arange(_BALLS) / _BALLS, 3)[:, None]
    centres = figure.joints[starts] + along * (figure.joints[NEXT[starts]] - figure.joints[starts])
    own = BEYOND[part, figure.parts]
    girths = np.linalg.norm(figure.points - figure.cores, axis=1)[own]
    radii = np.median(girths[KDTree(figure.cores[own]).query(centres, 16)[1]], axis=1)
    return Balls(centres, _SLIM * radii, PART_OF_JOINT[starts])


def _passing(near: Balls, far: Balls, lacks: np.ndarray) -> tuple[Balls, Balls]:
    """`lacks` (near, far) is how much deeper each far ball has to be to clear each near one."""
    shifts = (lacks.max(0) - _SLOPE * cdist(far.centres, far.centres)).max(1)
    moved, hit = shifts > _NEGLIGIBLE, lacks.max(1) > 0
    behind = far.centres + shifts[:, None] * (0, 0, 1)
    return (
        Balls(behind[moved], far.radii[moved], far.parts[moved]),
        Balls(near.centres[hit], near.radii[hit], near.parts[hit]),
    )
