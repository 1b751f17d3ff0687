"""A surface in a few thousand small patches, so that solving over it is quick for any number of faces."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from bodycast.geometry.graphs import averaging, components, edge_graph, factored, sums
from bodycast.geometry.surface import Surface
from bodycast.mesh import vertex_normals
from bodycast.vectors import length, unit

_SIZE = 0.022
_BLENDING = 2
"""Rounds of averaging that hide the patches' borders, for each edge that a patch is wide."""


class Patches:
    """Each is connected, and lies in one cube of a grid whose cells are `_SIZE` wide."""

    def __init__(self, surface: Surface) -> None:
        vertices, count = surface.vertices, len(surface.vertices)
        normals, cells = vertex_normals(vertices, surface.faces), np.floor(vertices / _SIZE) @ (1, 1e4, 1e8)
        # The two sides of a thin gap or a thin limb may share a cube, and meet in it.
        cells += 1e12 * (normals @ np.vstack([np.eye(3), -np.eye(3)]).T).argmax(1)
        edges = edge_graph(surface.faces, count, surface.areas / 3 + 1e-12)
        self.owners = components(edges.indptr, edges.indices, cells)
        self.count, shares = self.owners.max() + 1, edges.sum(1) + 1e-12
        self.areas = np.bincount(self.owners, shares)
        self.points = sums(self.owners, vertices * shares[:, None], self.count) / self.areas[:, None]
        self.normals = unit(sums(self.owners, normals * shares[:, None], self.count))

        ends = np.array(edges.tocoo().coords)
        lengths = length(np.subtract(*vertices.take(ends, 0))).clip(1e-3 * _SIZE)
        first, second = self.owners.take(ends)
        across = first != second
        borders = _graph((first[across], second[across]), (2 * edges.data / lengths)[across], self.count)
        borders = sparse.triu(borders + borders.T).tocoo()
        self.pairs = np.stack([borders.row, borders.col])
        """(2, E) patches that touch."""
        self.lengths = np.linalg.norm(np.subtract(*self.points[self.pairs]), axis=1).clip(0.2 * _SIZE)
        self.borders = borders.data
        """(E,) the length of each pair's border."""

        self._edges = ends, 1 / lengths
        self._rounds = int(_BLENDING * _SIZE / surface.spacing)

    def spread(self, values: np.ndarray, holds: np.ndarray, torn: np.ndarray) -> np.ndarray:
        """(N, C) `values`, each blurred over a distance of 1 / sqrt(hold), but not across `torn` pairs."""
        links = _graph(self.pairs, self.borders / self.lengths * ~torn, self.count)
        links += links.T
        system = sparse.diags_array(links.sum(1) + holds * self.areas) - links
        return factored(system).solve(values * (holds * self.areas)[:, None])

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
        ends, closeness = self._edges
        first, second = self.owners.take(ends).astype(np.int64)
        pairs = np.minimum(first, second) * self.count + np.maximum(first, second)
        whole = ~np.isin(pairs, (self.count, 1) @ self.pairs[:, torn].astype(np.int64))
        around = _graph(ends, closeness * whole, len(self.owners))
        step = averaging(around + sparse.diags_array(around.sum(1) / 3 + 1e-9))
        values = values.astype(np.float32).take(self.owners, 0)
        for _ in range(self._rounds):
            values = step @ values
        return values


def _graph(ends: Iterable[np.ndarray], values: np.ndarray, count: int) -> sparse.csr_array:
    return sparse.csr_array((values, tuple(ends)), (count, count))
