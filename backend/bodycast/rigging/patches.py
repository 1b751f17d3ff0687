"""A surface in a few thousand small patches, so that solving over it is quick for any number of faces."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from bodycast.mesh import vertex_normals

_SIZE = 0.022
_BLENDING = 2
"""Rounds of averaging that hide the patches' borders, for each edge that a patch is wide."""


class Patches:
    """Each is connected, and lies in one cube of a grid whose cells are `_SIZE` wide."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        count, tails, heads = len(vertices), faces.ravel(), faces[:, [1, 2, 0]].ravel()
        normals, cells = vertex_normals(vertices, faces), np.floor(vertices / _SIZE) @ (1, 1e4, 1e8)
        # The two sides of a thin gap or a thin limb may share a cube, and meet in it.
        cells += 1e12 * (normals @ np.vstack([np.eye(3), -np.eye(3)]).T).argmax(1)
        within = cells[tails] == cells[heads]
        self.count, self.owners = sparse.csgraph.connected_components(
            _graph((tails[within], heads[within]), np.ones(within.sum()), count), directed=False
        )
        a, b, c = vertices[faces.T]
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 6 + 1e-12
        shares = np.bincount(tails, areas.repeat(3), count) + 1e-12
        self.areas = np.bincount(self.owners, shares)
        mean = sparse.csr_array((shares / self.areas[self.owners], (self.owners, np.arange(count))))
        self.points, self.normals = mean @ vertices, mean @ normals
        self.normals /= np.linalg.norm(self.normals, axis=1, keepdims=True).clip(1e-9)

        first, second = self.owners[tails], self.owners[heads]
        lengths = np.linalg.norm(vertices[tails] - vertices[heads], axis=1).clip(1e-3 * _SIZE)
        widths = 2 * areas.repeat(3) / lengths
        across = first != second
        borders = _graph((first[across], second[across]), widths[across], self.count)
        borders = sparse.triu(borders + borders.T).tocoo()
        self.pairs = np.stack([borders.row, borders.col])
        """(2, E) patches that touch."""
        self.lengths = np.linalg.norm(np.subtract(*self.points[self.pairs]), axis=1).clip(0.2 * _SIZE)
        self.borders = borders.data
        """(E,) the length of each pair's border."""

        self._edges = tails, heads, 1 / lengths
        self.spacing = float(np.median(lengths[::7]))
        """The length of a typical edge."""
        self._rounds = int(_BLENDING * _SIZE / self.spacing)

    def spread(self, values: np.ndarray, holds: np.ndarray, torn: np.ndarray) -> np.ndarray:
        """(N, C) `values`, each blurred over a distance of 1 / sqrt(hold), but not across `torn` pairs."""
        links = _graph(self.pairs, self.borders / self.lengths * ~torn, self.count)
        links += links.T
        system = sparse.diags_array(links.sum(1) + holds * self.areas) - links
        return solve(system, values * (holds * self.areas)[:, None])

    def heaviest(self, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The connected piece of some patches whose weights add up to the most."""
        links = _graph(self.pairs, self.lengths * chosen[self.pairs].all(0), self.count)
        pieces = sparse.csgraph.connected_components(links > 0, directed=False)[1]
        return chosen & (pieces == np.bincount(pieces, weights * chosen).argmax())

    def distances(self, sources: np.ndarray) -> np.ndarray:
        """Over the surface, to the nearest of some patches."""
        links = _graph(self.pairs, self.lengths, self.count)
        return sparse.csgraph.dijkstra(links, directed=False, indices=sources, min_only=True)

    def to_vertices(self, values: np.ndarray, torn: np.ndarray) -> np.ndarray:
        """Blended across the patches' borders, except those of the `torn` pairs."""
        tails, heads, closeness = self._edges
        first, second = np.sort(self.owners[np.stack([tails, heads])], axis=0).astype(np.int64)
        whole = ~np.isin(first * self.count + second, (self.count, 1) @ self.pairs[:, torn].astype(np.int64))
        around = _graph((tails, heads), closeness * whole, len(self.owners))
        around += sparse.diags_array(around.sum(1) / 3 + 1e-9)
        averaging = (sparse.diags_array(1 / around.sum(1)) @ around).astype(np.float32)
        values = values.astype(np.float32)[self.owners]
        for _ in range(self._rounds):
            values = averaging @ values
        return values


def solve(system: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """For a Laplacian, which needs no pivoting."""
    return splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(targets)


def _graph(ends: Iterable[np.ndarray], values: np.ndarray, count: int) -> sparse.csr_array:
    return sparse.csr_array((values, tuple(ends)), (count, count))
