"""Choosing the stretches of time over which to flip something."""

import numpy as np


def best_flips(costs: np.ndarray, edges: np.ndarray, least: float) -> np.ndarray:
    """(F, ...) bool: stretches that lower the cost by more than `least`, of which no two touch in time.

    Args:
        costs: (F, ...) of flipping each frame, for any number of competing moves.
        edges: (F - 1, ...) of flipping just one of two frames in a row.
    """
    shape, count = costs.shape, len(costs)
    costs, edges = costs.reshape(count, -1), edges.reshape(count - 1, costs[0].size)
    flips = cheapest_flips(costs, edges)
    if not flips.any():
        return flips.reshape(shape)
    padded = np.pad(flips, ((1, 1), (0, 0)))
    cut = np.pad(edges, ((1, 1), (0, 0))) * (padded[1:] != padded[:-1])
    move, frame = np.nonzero(flips.T)
    starts = ~padded[frame, move]
    gains = -np.add.reduceat(
        costs[frame, move] + cut[frame, move] + cut[frame + 1, move], np.flatnonzero(starts)
    )
    moves, first, last = move[starts], frame[starts], frame[np.roll(starts, -1)]
    chosen, busy = np.zeros(flips.shape, bool), np.zeros(count + 1, bool)
    for run in np.argsort(-gains)[: (gains > least).sum()]:
        if not busy[first[run] : last[run] + 2].any():
            busy[first[run] : last[run] + 2] = True
            chosen[first[run] : last[run] + 1, moves[run]] = True
    return chosen.reshape(shape)


def cheapest_flips(costs: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(F, M) bool: Viterbi's exact answer for each column on its own."""
    # Inverting the meaning of a flip after each negative edge makes every edge positive.
    gauge = np.cumprod(np.r_[np.ones_like(costs[:1]), np.where(edges < 0, -1, 1)], 0)
    beliefs, upper = costs * gauge, abs(edges)
    lower = -upper
    for before, belief, low, high in zip(beliefs, beliefs[1:], lower, upper, strict=False):
        np.add(belief, np.minimum(np.maximum(before, low), high), out=belief)
    # A frame is settled by what came before it, or else does as the next one does.
    settled = np.r_[abs(beliefs[:-1]) > upper, np.ones_like(costs[:1], bool)]
    leader = np.minimum.accumulate(np.where(settled, np.arange(len(costs))[:, None], len(costs))[::-1])[::-1]
    return (np.take_along_axis(beliefs, leader, 0) < 0) != (gauge < 0)
