"""The body as a trunk and eight halves of limbs, and which of them each patch of a surface belongs to."""

import numpy as np
from scipy import sparse

from bodycast.body.kinematics import JOINT, PARENTS, joints_named
from bodycast.rigging.patches import Patches

ROOTS = np.array(
    [JOINT[f"{side}_{name}"] for name in ("elbow", "shoulder", "knee", "hip") for side in ("left", "right")]
    + [JOINT["pelvis"]]
)
"""The joint at which each part begins, the thinnest first."""
TRUNK = len(ROOTS) - 1
_LINE = np.eye(len(PARENTS), dtype=bool)
for _joint, _parent in list(enumerate(PARENTS))[1:]:
    _LINE[_joint] |= _LINE[_parent]
PART_OF_JOINT = _LINE[:, ROOTS].argmax(1)
BEYOND = _LINE[ROOTS][:, ROOTS].T
"""(parts, parts): whether the second is the first or hangs from it."""
ARMS, LEGS = (np.flatnonzero(joints_named(name)[ROOTS]) for name in ("shoulder", "hip"))
"""The parts with which the left and the right one begin."""
_REACH = 0.16
"""How far from its joint the border of a part may be."""
_SURE = 0.03
"""The difference in unlikeness at which a patch is fairly sure of its part."""
_BORDER_COSTS = np.where(BEYOND[ARMS].any(0), 0.1, 0.03)
"""The width of a strip of sure patches that a border elsewhere is worth."""
_SLEEVE = 0.08
"""Much farther than this from an arm, being nearest to it says nothing: a wide skirt is, too."""
_PARTED = 3
"""How much dearer an arm's border gets far from the shoulder, where parting leaves a thread at most."""


def divide(patches: Patches, gaps: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """The part of each patch, given (N, parts) how unlike each it is.

    Nearness alone gives the cloth under a hand to the hand. A minimum cut does not pay for such an island.
    """
    parts = np.full(patches.count, TRUNK)
    for part in reversed(range(TRUNK)):
        above = PART_OF_JOINT[PARENTS[ROOTS[part]]]
        free, rivals = parts == above, BEYOND[above] & ~BEYOND[part]
        own = gaps[:, BEYOND[part]].min(1)
        gains = np.tanh((gaps[:, rivals].min(1) - own) / _SURE) * patches.areas * free
        away = np.linalg.norm(patches.points[patches.pairs[0]] - joints[ROOTS[part]], axis=1) / _REACH
        costs = _BORDER_COSTS[part] * patches.borders * free[patches.pairs].all(0)
        if part in ARMS:
            gains = np.minimum(gains, gains * np.exp(-((own / _SLEEVE) ** 2)))
            chosen = _minimum_cut(patches.pairs, costs * (away**2).clip(0.1, _PARTED), gains)
            arm = patches.heaviest(chosen, gains.clip(0))
            chosen = ~patches.heaviest(~arm, patches.areas)  # one piece, without holes
        else:
            chosen = _minimum_cut(patches.pairs, costs * (away**2).clip(0.1, 1), gains)
        parts[chosen] = part
    return parts


def _minimum_cut(pairs: np.ndarray, costs: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The nodes whose gains, less the costs of the (2, E) pairs that they split, add up to the most."""
    nodes = np.arange(count := len(gains))
    source, sink = count, count + 1
    tails = np.r_[pairs[0], pairs[1], np.where(gains > 0, source, nodes)]
    heads = np.r_[pairs[1], pairs[0], np.where(gains > 0, nodes, sink)]
    amounts = (1e5 * np.r_[costs, costs, np.abs(gains)]).round().astype(np.int32)
    ends = tails[amounts > 0].astype(np.int32), heads[amounts > 0].astype(np.int32)
    capacities = sparse.csr_array((amounts[amounts > 0], ends), (count + 2, count + 2))
    spare = capacities - sparse.csgraph.maximum_flow(capacities, source, sink).flow
    return np.isin(nodes, sparse.csgraph.breadth_first_order(spare > 0, source, return_predecessors=False))
