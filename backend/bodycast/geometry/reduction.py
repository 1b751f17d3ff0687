"""A lighter surface that is still closed, and where the heavier one's vertices lie on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from fast_simplification import simplify
from scipy import sparse

from bodycast.body.kinematics import JOINT
from bodycast.body.posed import PosedBody
from bodycast.errors import BodycastError
from bodycast.geometry.graphs import averaging, edge_graph, means
from bodycast.geometry.merging import merged, roots_of, without_collapsed
from bodycast.geometry.raster import Coverage
from bodycast.geometry.surface import Surface
from bodycast.mesh import face_normals, vertex_normals
from bodycast.vectors import dot, length

_CLOSE_UPS = (
    ("head", (0, 0.05, 0.05), 0.13, 3.0),
    *((f"{s}_hand", (0, 0, 0), 0.1, 1.0) for s in ("left", "right")),
)
"""A joint, a place beside it and a radius in the model's metres, and how much that ball is enlarged."""
_DENSE, _CELLS = 90_000, 15_000
"""The faces from which a surface is thinned, and the cells of the lattice that cover it."""
_BULGE = 0.39
"""Of a vertex's height over its neighbours: how far means and flat faces lie inside a curved surface."""


@dataclass(frozen=True, eq=False)
class Reduction:
    full: Surface
    light: Surface
    merged: np.ndarray
    """(V,) the light vertex that each full one became."""

    @cached_property
    def located(self) -> Coverage:
        """Where each full vertex lies on the light surface, as though it were a pixel."""
        start = np.empty(len(self.light.vertices), np.intp)
        start[self.light.faces] = np.arange(len(self.light.faces))[:, None]
        faces, walking = start[self.merged], np.arange(len(self.merged))
        best, scores = faces.copy(), np.full(len(faces), -np.inf, np.float32)
        for _ in range(12):  # walking, unlike a search in space, cannot cross to a surface that is only near
            here = self.light.shares(faces, self.full.vertices.take(walking, 0))
            least = here.min(0)
            better = np.flatnonzero(least > scores[walking])
            best[walking[better]], scores[walking[better]] = faces[better], least[better]
            outside = np.flatnonzero(least < -0.02)
            first, second = here[:2].take(outside, 1) == least[outside]
            sides = np.where(first, 1, 2 * second)
            faces, walking = self.light.neighbours.take(3 * faces[outside] + sides), walking[outside]
        shares = self.light.shares(best, self.full.vertices)
        lost = shares[:, walking].clip(0)
        shares[:, walking] = lost / lost.sum(0)
        return Coverage(np.arange(len(best)), best, np.ascontiguousarray(shares.T, np.float32))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From the light surface's vertices to the full one's."""
        return values if self.light is self.full else self.located.spread(values, self.light.faces)


def reduced(full: Surface, body: PosedBody, budget: int) -> Reduction:
    """At most `budget` faces that keep the shape. The face and the hands have more than their share."""
    if len(full.faces) <= budget:
        return Reduction(full, full, np.arange(len(full.vertices)))
    enlarged, zoom = _enlarged(full.vertices, body)
    # The library's thresholds are absolute: in these units it takes enough steps, and not too many.
    target = int(0.98 * budget)  # undoing its pinches adds a few
    points, _, collapses = simplify(30 * enlarged, full.faces, target_count=target, return_collapses=True)
    parents = np.arange(len(enlarged))
    parents[collapses[:, 1]] = collapses[:, 0]
    placed = np.flatnonzero(np.bincount(without_collapsed(roots_of(parents).take(full.faces)).ravel()))
    numbers, faces, touched = merged(full.faces, parents)
    middles = means(numbers, np.hstack([full.vertices, enlarged, zoom]), numbers.max() + 1)
    vertices, kept = middles[:, :3], ~touched[placed]
    moved = numbers[placed[kept]]
    vertices[moved] += (points[kept] / 30 - middles[moved, 3:6]) / middles[moved, 6:]
    light = Surface(vertices.astype(np.float32), faces)
    while len(light.faces) > budget:
        light, renumbered = _trimmed(light, budget)
        numbers = renumbered[numbers]
    return Reduction(full, light, numbers)


def thinned(full: Surface, body: PosedBody) -> Reduction:
    """A rough copy of a dense surface, in a tenth of the time that `reduced` takes. Others stay as they are.

    The vertices that are nearest to the points of a lattice stay, and each takes in those round it.
    """
    if len(full.faces) <= _DENSE:
        return reduced(full, body, _DENSE)
    enlarged, size = _enlarged(full.vertices, body)[0], len(full.vertices)
    area = float(length(face_normals(enlarged, full.faces[::31])).mean()) * len(full.faces) / 2
    enlarged /= (area / _CELLS) ** 0.5
    misses, graph = length(enlarged - np.rint(enlarged)), full.edges
    staying = np.flatnonzero(misses <= np.minimum.reduceat(misses.take(graph.indices), graph.indptr[:-1]))
    # One more node, which is linked to all of those, starts the search.
    links = np.r_[graph.indices, staying.astype(np.int32)]
    starts = np.append(graph.indptr, np.int32(len(links)))
    graph = sparse.csr_array((np.ones(len(links)), links, starts), (size + 1, size + 1))
    parents = sparse.csgraph.breadth_first_order(graph, size)[1][:-1]
    parents[staying] = staying
    numbers, faces, _ = merged(full.faces, parents)
    vertices = means(numbers, full.vertices, numbers.max() + 1)
    normals, around = vertex_normals(vertices, faces), averaging(edge_graph(faces, len(vertices))) @ vertices
    vertices += _BULGE * dot(vertices - around, normals)[:, None] * normals
    return Reduction(full, Surface(vertices.astype(np.float32), faces), numbers)


def _trimmed(surface: Surface, budget: int) -> tuple[Surface, np.ndarray]:
    """Collapses some of the shortest edges that can go without a pinch, and renumbers the vertices."""
    vertices, graph = surface.vertices.copy(), surface.edges
    edges = np.column_stack(sparse.triu(graph).nonzero())
    edges = edges[np.argsort(np.linalg.norm(np.subtract(*vertices[edges.T]), axis=1))]
    edges = edges[graph[edges[:, 0]].multiply(graph[edges[:, 1]]).sum(1) == 2]
    if not len(edges):
        raise BodycastError(f"This person cannot be closed with only {budget} faces.")
    roots, busy = np.arange(len(vertices)), np.zeros(len(vertices), bool)
    for a, b in edges[: min((len(surface.faces) - budget + 1) // 2, len(edges) // 8 + 1)]:
        if not (busy[a] or busy[b]):
            roots[b], vertices[a] = a, (vertices[a] + vertices[b]) / 2
            for end in a, b:
                busy[graph.indices[graph.indptr[end] : graph.indptr[end + 1]]] = True
    used, number = np.unique(roots, return_inverse=True)
    return Surface(vertices[used], without_collapsed(number[surface.faces]).astype(np.int32)), number


def _enlarged(vertices: np.ndarray, body: PosedBody) -> tuple[np.ndarray, np.ndarray]:
    """The vertices in the model's metres with the close-ups blown up, and (V, 1) the scale at each."""
    rotations, joints = body.bones
    points = np.asfortranarray(vertices) / np.float32(body.scale)
    enlarged, zoom = points.copy("F"), np.ones((len(points), 1), np.float32)
    for name, offset, radius, gain in _CLOSE_UPS:
        spokes = points - (joints[JOINT[name]] / body.scale + rotations[JOINT[name]] @ offset).astype("f4")
        more = gain / np.sqrt(np.maximum(dot(spokes, spokes) / radius**2, 1))[:, None]
        enlarged += more * spokes
        zoom += more
    return np.ascontiguousarray(enlarged), zoom / body.scale
