"""A closed surface, and what its connections give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bodycast.geometry.graphs import averaging, components, edge_graph
from bodycast.mesh import face_normals, vertex_normals
from bodycast.vectors import dot, length, unit


def split(faces: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gives each vertex a copy for each of the (F, 1 or 3) groups that its corners are in.

    Returns the new faces, and each new vertex's old number and group. The old numbers stay in use.
    """
    corners, groups = faces.ravel(), np.broadcast_to(groups, faces.shape).ravel()
    own = np.zeros(corners.max() + 1, groups.dtype)
    own[corners] = groups
    others = np.flatnonzero(own[corners] != groups)
    kinds = np.unique(groups[others], return_inverse=True)[1]
    _, first, copies = np.unique(kinds.astype(np.int64) << 32 | corners[others], True, True)
    cut, first = corners.copy(), others[first]
    cut[others] = len(own) + copies
    return cut.reshape(-1, 3), np.r_[np.arange(len(own)), corners[first]], np.r_[own, groups[first]]


def blurring(faces: np.ndarray) -> sparse.csr_array:
    """The matrix that gives each vertex the mean of the corners of its faces."""
    graph = edge_graph(faces, faces.max() + 1)
    return averaging(graph + graph.T + sparse.diags_array(graph.sum(1)))


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: np.ndarray
    faces: np.ndarray

    @cached_property
    def corners(self) -> np.ndarray:
        """(F, 3, 3)."""
        return self.vertices.take(self.faces, 0)

    @cached_property
    def areas(self) -> np.ndarray:
        return length(face_normals(self.vertices, self.faces)) / 2

    @cached_property
    def edges(self) -> sparse.csr_array:
        return edge_graph(self.faces, len(self.vertices))

    @cached_property
    def spacing(self) -> float:
        """The length of a typical edge."""
        corners = self.vertices[self.faces[:: len(self.faces) // 5000 + 1]]
        return float(np.median(length(corners - np.roll(corners, 1, 1))))

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(F, 3): the face beyond the edge from each corner to the next."""
        starts, ends = (np.roll(self.faces, k, 1).ravel().astype(np.int64) for k in (0, -1))
        opposite = np.empty(self.faces.size, np.intp)
        opposite[np.argsort(starts << 32 | ends)] = np.argsort(ends << 32 | starts)
        return opposite.reshape(-1, 3) // 3

    @cached_property
    def soft_normals(self) -> np.ndarray:
        """(V, 3), without the small folds."""
        return unit(self.blur(vertex_normals(self.vertices, self.faces), 0.01))

    @cached_property
    def _frames(self) -> np.ndarray:
        """(F, 3, 3): the first corner, and the gradients of the second and third barycentric coordinates."""
        a, b, c = self.corners.transpose(1, 0, 2)
        normals = np.cross(b - a, c - a)
        normals /= dot(normals, normals)[:, None] + 1e-30
        return np.stack([a, np.cross(c - a, normals), np.cross(normals, b - a)], 1)

    @cached_property
    def _blurring(self) -> sparse.csr_array:
        return blurring(self.faces)

    def shares(self, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(3, N) barycentric coordinates of each point, dropped on the plane of its face."""
        corner, *gradients = self._frames.take(faces, 0).transpose(1, 2, 0)
        x, y, z = (place - start for place, start in zip(points.T, corner, strict=True))
        second, third = (x * along[0] + y * along[1] + z * along[2] for along in gradients)
        return np.array([1 - second - third, second, third])

    def steps(self, reach: float) -> int:
        """How many rounds of `blurring` spread a value about this far."""
        return round(1.3 * reach**2 * len(self.faces) / self.areas.sum())

    def blur(self, values: np.ndarray, reach: float) -> np.ndarray:
        """(V, ...) values averaged along the surface, over about `reach`."""
        values = values.astype(np.float32)
        for _ in range(self.steps(reach)):
            values = self._blurring @ values
        return values

    def regions(self, labels: np.ndarray) -> np.ndarray:
        """(F,) numbers of the connected pieces whose faces have one label."""
        return components(np.arange(0, self.faces.size + 1, 3), self.neighbours.ravel(), labels)

    def without_islands(self, labels: np.ndarray, share: float | np.ndarray) -> np.ndarray:
        """The (F,) labels, after each region under this `share` of the area has taken its surroundings'."""
        regions, labels = self.regions(labels), labels.copy()
        sizes = np.bincount(regions, self.areas)
        settled = sizes[regions] >= np.minimum(share * sizes.sum(), sizes.max())
        waiting = np.flatnonzero(~settled)
        while (reached := settled[self.neighbours[waiting]]).any():
            labels[waiting] = labels[self.neighbours[waiting, reached.argmax(1)]]
            settled[waiting] = reached.any(1)
            waiting = waiting[~settled[waiting]]
        for odd in 0, 1, 0, 1:  # files the teeth off the borders
            a, b, c = labels[self.neighbours[odd::2].T]
            labels[odd::2] = np.where((a == b) | (a == c), a, np.where(b == c, b, labels[odd::2]))
        return labels
