"""Merges a closed surface's vertices, as far as that leaves it closed."""

import numpy as np
from scipy import sparse

from bodycast.geometry.graphs import components, edge_graph


def merged(faces: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each vertex merges into its parent, which may be itself, unless that would pinch or sever the surface.

    Returns:
        The new number of each vertex, the new faces, and which vertices had to give some back.
    """
    parents, own = parents.astype(np.int32), np.arange(len(parents))
    roots, touched = roots_of(parents), np.zeros(len(parents), bool)
    corners, doubtful = np.ascontiguousarray(faces.T), roots == own
    while True:
        left = without_collapsed(np.array([roots.take(each) for each in corners]).T)
        doubtful[left[any_corner(doubtful, left)]] = True
        bad = _pinched(left, doubtful) & (roots == own)
        if (lone := bad & (np.bincount(roots, minlength=len(own)) == 1)).any():
            bad[roots[faces[any_corner(lone, faces)]]] = True  # its neighbours have closed over it
        if not bad.any():
            bad = _severed(left, roots, corners)
        undone = bad[parents] & (parents != own)
        if not undone.any():
            numbers = np.cumsum(roots == own) - 1
            return numbers[roots], np.ascontiguousarray(numbers[left], np.int32), touched
        touched |= bad
        parents[undone] = own[undone]
        roots, doubtful = roots_of(parents), bad | undone


def any_corner(chosen: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F,) whether each face has one of the (V,) `chosen` vertices."""
    a, b, c = (chosen.take(corner) for corner in faces.T)
    return a | b | c


def without_collapsed(faces: np.ndarray) -> np.ndarray:
    a, b, c = faces.T
    return faces[np.flatnonzero((a != b) & (b != c) & (c != a))]


def roots_of(parents: np.ndarray) -> np.ndarray:
    """The vertex in which each one would end."""
    while not np.array_equal(parents, further := parents[parents]):
        parents = further
    return further


def _severed(faces: np.ndarray, roots: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Which of the `roots` were joined by the old faces' (3, F) `corners`, and now lie on separate pieces."""
    pieces = sparse.csgraph.connected_components(edge_graph(faces, len(roots)), False)[1].take(roots)
    a, b, c = (pieces.take(each) for each in corners)
    return np.bincount(roots[corners[:, (a != b) | (b != c)]].ravel(), minlength=len(roots)) > 0


def _pinched(faces: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Which of these vertices are not in the middle of exactly one fan of three or more faces."""
    corners = np.flatnonzero(among[faces.ravel()])
    middles, before, after = (np.roll(faces, k, 1).ravel()[corners].astype(np.int64) for k in (0, 1, -1))
    order = np.argsort(spokes := middles << 32 | after)
    following = np.empty(len(corners), np.intp)
    following[np.argsort(middles << 32 | before)] = order
    fans = components(np.arange(len(corners) + 1), following, middles)
    owners = np.zeros(fans.max(initial=-1) + 1, np.intp)
    owners[fans] = middles
    bad = (np.bincount(owners, minlength=len(among)) != 1) | (np.bincount(middles, minlength=len(among)) < 3)
    bad[middles[order[1:][np.diff(spokes[order]) == 0]]] = True
    return bad & among
