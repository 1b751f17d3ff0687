"""Which part of the body each cell of a solid belongs to.

Each part heats the cells inside the figure's, and the heat spreads through the solid. So borders fall where
the solid is narrowest, and a bag goes with whatever holds it most firmly.
"""

import numpy as np
from scipy import sparse

from bodycast.rigging.parts import ROOTS, TRUNK

_ROUNDS = 25


def territories(solidity: np.ndarray, seeds: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The grid, with a share for each part in every cell whose `solidity` is above 0.

    Args:
        solidity: A grid from 0 outside to 1 inside, which is 0 at its faces.
        seeds: (S, 3) places in the grid. Where two lie in one cell, the later counts.
        parts: (S,) the part of each.
    """
    cells, values = np.flatnonzero(solidity), solidity.ravel()
    numbers = np.full(solidity.size, -1, np.int32)
    numbers[cells] = np.arange(len(cells))
    known = np.full(len(cells), -1)
    seeds = np.ravel_multi_index(tuple(seeds.round().astype(int).T), solidity.shape, mode="clip")
    inside = values[seeds] > 0.5
    known[numbers[seeds[inside]]] = parts[inside]
    shares = (known[:, None] == np.arange(len(ROOTS))).astype(np.float32)

    free = np.flatnonzero(known < 0)
    steps = np.array(solidity.strides) // solidity.itemsize
    around = cells[free, None] + np.r_[steps, -steps]
    conductances = np.minimum(values[around], values[cells[free], None]) ** 2
    rows = np.arange(0, around.size + 1, around.shape[1])
    links = sparse.csr_array(
        (conductances.ravel(), numbers[around].clip(0).ravel(), rows), (len(free), len(cells))
    )
    shares[free] = _solve(links[:, free], conductances.sum(1, keepdims=True) + 1e-9, links @ shares).clip(0)
    shares[:, TRUNK] += 1e-6  # what no heat has reached
    grid = np.zeros((solidity.size, len(ROOTS)), np.float32)
    grid[cells] = shares / shares.sum(1, keepdims=True)
    return grid.reshape(*solidity.shape, -1)


def _solve(links: sparse.csr_array, totals: np.ndarray, inflow: np.ndarray) -> np.ndarray:
    """Conjugate gradients for (totals - links) @ heat = inflow, for all columns at once."""
    heat, residual = np.zeros_like(inflow), inflow + 1e-5 * totals  # denormal numbers are very slow
    direction = residual / totals
    energy = np.einsum("np,np->p", residual, direction)
    for _ in range(_ROUNDS):
        change = totals * direction - links @ direction
        step = energy / (np.einsum("np,np->p", direction, change) + 1e-20)
        heat += step * direction
        residual -= step * change
        wanted = residual / totals
        energy, before = np.einsum("np,np->p", residual, wanted), energy
        direction = wanted + energy / (before + 1e-20) * direction
    return heat
