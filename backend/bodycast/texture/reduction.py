"""A lighter surface that is still closed, and where the heavier one's vertices lie on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from fast_simplification import simplify
from scipy import sparse

from bodycast.body.kinematics import JOINT
from bodycast.body.posed import PosedBody
from bodycast.errors import BodycastError
from bodycast.texture.surface import Surface, components, dot, means, opposite_edges

_CLOSE_UPS = (
    ("head", (0, 0.05, 0.05), 0.13, 3.0),
    *((f"{s}_hand", (0, 0, 0), 0.1, 1.0) for s in ("left", "right")),
)
"""A joint, a place beside it and a radius in the model's metres, and how much that ball is enlarged."""


@dataclass(frozen=True, eq=False)
class Reduction:
    full: Surface
    light: Surface
    merged: np.ndarray
    """(V,) the light vertex that each full one became."""

    @cached_property
    def located(self) -> tuple[np.ndarray, np.ndarray]:
        """The light face under each full vertex, and (V, 3) barycentric coordinates in it."""
        start = np.empty(len(self.light.vertices), np.int64)
        start[self.light.faces] = np.arange(len(self.light.faces))[:, None]
        faces, walking = start[self.merged], np.arange(len(self.merged))
        best, shares = faces.copy(), np.full((len(faces), 3), -np.inf, np.float32)
        for _ in range(12):  # walking, unlike a search in space, cannot cross to a surface that is only near
            here = shares_in(self.light, faces, self.full.vertices[walking])
            worst = here.argmin(1)
            least = here[np.arange(len(here)), worst]
            better = least > shares[walking].min(1)
            best[walking[better]], shares[walking[better]] = faces[better], here[better]
            outside = least < -0.02
            faces, walking = self.light.neighbours[faces, (worst + 1) % 3][outside], walking[outside]
        lost = shares[walking].clip(0)
        shares[walking] = lost / lost.sum(1, keepdims=True)
        return best, shares


def shares_in(surface: Surface, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) barycentric coordinates of each point, dropped on the plane of its face."""
    second, third = np.einsum("nij,nj->in", surface.gradients[faces], points - surface.corners[faces, 0])
    return np.column_stack([1 - second - third, second, third])


def reduced(full: Surface, body: PosedBody, budget: int) -> Reduction:
    """At most `budget` faces, of which the face and the hands keep more than their share."""
    if len(full.faces) <= budget:
        return Reduction(full, full, np.arange(len(full.vertices)))
    enlarged, zoom = _enlarged(full.vertices, body)
    # The library's thresholds are absolute: in these units it takes enough steps, and not too many.
    target = int(0.98 * budget)  # mending adds a few
    points, _, collapses = simplify(30 * enlarged, full.faces, target_count=target, return_collapses=True)
    roots, faces, placed, kept = _mended(full.faces, collapses, len(enlarged))
    used = np.flatnonzero(roots == np.arange(len(roots)))
    number = np.zeros(len(roots), np.int32)
    number[used] = np.arange(len(used))
    middles = means(number[roots], np.hstack([full.vertices, enlarged, zoom]), len(used))
    vertices, moved = middles[:, :3], number[placed[kept]]
    vertices[moved] += (points[kept] / 30 - middles[moved, 3:6]) / middles[moved, 6:]
    light, merged = Surface(vertices.astype(np.float32), number[faces]), number[roots]
    while len(light.faces) > budget:
        light, renumbered = _trimmed(light, budget)
        merged = renumbered[merged]
    return Reduction(full, light, merged)


def _trimmed(surface: Surface, budget: int) -> tuple[Surface, np.ndarray]:
    """Collapses some of the shortest edges that can go without a pinch, and renumbers the vertices."""
    vertices, starts, ends = (
        surface.vertices.copy(),
        surface.faces.ravel(),
        surface.faces[:, [1, 2, 0]].ravel(),
    )
    graph = sparse.csr_array((np.ones(len(starts)), (starts, ends)))
    edges = np.column_stack([starts, ends])[starts < ends]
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
    return Surface(vertices[used], _without_collapsed(number[surface.faces]).astype(np.int32)), number


def _without_collapsed(faces: np.ndarray) -> np.ndarray:
    a, b, c = faces.T
    return faces[(a != b) & (b != c) & (c != a)]


def _enlarged(vertices: np.ndarray, body: PosedBody) -> tuple[np.ndarray, np.ndarray]:
    """The vertices in the model's metres with the close-ups blown up, and (V, 1) the scale at each."""
    rotations, joints = body.bones
    points = vertices / np.float32(body.scale)
    enlarged, zoom = points.copy(), np.ones((len(points), 1))
    for name, offset, radius, gain in _CLOSE_UPS:
        spokes = points - (joints[JOINT[name]] / body.scale + rotations[JOINT[name]] @ offset).astype("f4")
        more = gain / np.sqrt(np.maximum(dot(spokes, spokes) / radius**2, 1))[:, None]
        enlarged += more * spokes
        zoom += more
    return enlarged, zoom / body.scale


def _mended(faces: np.ndarray, collapses: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Undoes the collapses that pinched the surface, which the library does not check for.

    Returns:
        The vertex that each one merges into, the faces between those, the vertices to which the library
        gave places, and which of those places still hold.
    """
    parents, touched, placed = np.arange(count), np.zeros(count, bool), None
    parents[collapses[:, 1]] = collapses[:, 0]
    while True:
        roots = parents
        while not np.array_equal(roots, further := roots[roots]):
            roots = further
        left = _without_collapsed(roots[faces])
        if placed is None:
            placed = np.flatnonzero(np.bincount(left.ravel()))
        bad = _pinched(left, count) & (roots == np.arange(count))
        lone = bad & (np.bincount(roots, minlength=count) == 1)  # its neighbours have closed over it
        bad[roots[faces[lone[faces].any(1)]]] = True
        undone = collapses[bad[collapses[:, 0]] & (parents[collapses[:, 1]] == collapses[:, 0]), 1]
        if not len(undone):
            return roots, left, placed, ~touched[placed]
        touched |= bad
        parents[undone] = undone


def _pinched(faces: np.ndarray, count: int) -> np.ndarray:
    """Which vertices are not in the middle of exactly one fan of three or more faces."""
    starts, ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    edges = np.sort(starts << 32 | ends)
    opposite = opposite_edges(faces)
    fans = components(np.arange(faces.size), opposite - opposite % 3 + (opposite + 1) % 3, faces.size)
    owners = np.zeros(fans.max(initial=0) + 1, np.int64)
    owners[fans] = starts
    bad = (np.bincount(owners, minlength=count) != 1) | (np.bincount(starts, minlength=count) < 3)
    bad[edges[1:][edges[1:] == edges[:-1]] >> 32] = True
    return bad
