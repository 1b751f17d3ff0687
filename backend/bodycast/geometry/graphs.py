"""Values that are gathered into groups, or spread along a mesh's edges."""

from math import comb

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu


def edge_graph(faces: np.ndarray, count: int, values: np.ndarray | None = None) -> sparse.csr_array:
    """For each directed edge, the sum of the (F,) `values` of the faces that use it, or else their number."""
    faces = faces.astype(np.int32, copy=False)
    ends = faces.ravel(), faces.take([1, 2, 0], 1).ravel()
    entries = np.ones(faces.size, np.float32) if values is None else values.repeat(3)
    return sparse.csr_array((entries, ends), (count, count))


def averaging(graph: sparse.csr_array) -> sparse.csr_array:
    """The matrix that gives each node the weighted mean of its neighbours."""
    shares = (1 / (graph.sum(1) + 1e-30)).repeat(np.diff(graph.indptr)) * graph.data
    return sparse.csr_array((shares.astype(np.float32), graph.indices, graph.indptr), graph.shape)


def diffused(
    step: sparse.csr_array, values: np.ndarray, rounds: int, pull: np.ndarray | None = None
) -> np.ndarray:
    """Within about 1%, the result of `rounds` times `values = step @ values + pull`, in far fewer.

    `step` must be an `averaging` of an undirected graph, or weaker. Its power is a sum of Chebyshev
    polynomials with binomial weights, of which only the first few matter.
    """
    degrees = range(rounds % 2, min(rounds, int(2.6 * rounds**0.5)) + 1, 2)
    weights = {k: comb(rounds, (rounds - k) // 2) * (2 if k else 1) for k in degrees}
    whole, doubled = sum(weights.values()), 2 * step
    total, before = values * (weights.get(0, 0) / whole), values
    for degree in range(1, degrees[-1] + 1):
        after = doubled @ values
        if pull is not None:
            after += 2 * pull
        before, values = values, after / 2 if degree == 1 else np.subtract(after, before, out=after)
        if degree in weights:
            total += weights[degree] / whole * values
    return total


def factored(system: sparse.csr_array) -> SuperLU:
    """For a Laplacian, which needs no pivoting."""
    return splu(system.tocsc(), "MMD_AT_PLUS_A", 0, panel_size=1, options={"SymmetricMode": True})


def components(starts: np.ndarray, links: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The number of each node's piece, when it is joined to those of its neighbours that share its label.

    The neighbours of node n are `links[starts[n] : starts[n + 1]]`.
    """
    nodes = np.arange(len(labels), dtype=np.int32).repeat(np.diff(starts))
    links = np.where(labels.take(nodes) == labels.take(links), links, nodes).astype(np.int32, copy=False)
    entries = np.ones(len(links)), links, starts.astype(np.int32)
    return sparse.csgraph.connected_components(sparse.csr_array(entries, (len(labels),) * 2), False)[1]


def sums(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """(count, C) from (N, C) values."""
    members = np.ones(len(groups)), groups, np.arange(len(groups) + 1)
    return sparse.csc_array(members, (count, len(groups))) @ values


def means(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return sums(groups, values, count) / np.bincount(groups, minlength=count).clip(1)[:, None]
