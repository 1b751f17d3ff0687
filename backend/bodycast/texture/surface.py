"""A closed surface, and what its connections give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bodycast.mesh import vertex_normals


def components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """(count,) the number of each item's group, when each of `first` is joined to its `second`."""
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def sums(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """(count, C) from (N, C) values."""
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])


def means(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return sums(groups, values, count) / np.bincount(groups, minlength=count).clip(1)[:, None]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-30)[..., None]


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", first, second)


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    return ((values - zero) / (one - zero)).clip(0, 1)


def split(faces: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cuts (F,) groups of faces apart. Gives the new faces, and each new vertex's old number and group."""
    count = int(faces.max()) + 1
    keys, cut = np.unique(groups[:, None].astype(np.int64) * count + faces, return_inverse=True)
    return cut.reshape(-1, 3), keys % count, keys // count


def averaging(faces: np.ndarray) -> sparse.csr_array:
    """The matrix that gives each vertex the mean of the corners of its faces."""
    rows, columns = faces.repeat(3, 1).ravel(), np.tile(faces, 3).ravel()
    return sparse.csr_array(((1 / np.bincount(rows).clip(1)).astype(np.float32)[rows], (rows, columns)))


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: np.ndarray
    faces: np.ndarray

    @cached_property
    def corners(self) -> np.ndarray:
        """(F, 3, 3)."""
        return self.vertices[self.faces]

    @cached_property
    def areas(self) -> np.ndarray:
        a, b, c = self.corners.transpose(1, 0, 2)
        return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2

    @cached_property
    def gradients(self) -> np.ndarray:
        """(F, 2, 3): of the second and third barycentric coordinates."""
        a, b, c = self.corners.transpose(1, 0, 2)
        normals = np.cross(b - a, c - a)
        normals /= dot(normals, normals)[:, None] + 1e-30
        return np.stack([np.cross(c - a, normals), np.cross(normals, b - a)], 1)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(F, 3): the face beyond the edge from each corner to the next."""
        return opposite_edges(self.faces).reshape(-1, 3) // 3

    @cached_property
    def soft_normals(self) -> np.ndarray:
        """(V, 3), without the small folds."""
        return unit(self.blur(vertex_normals(self.vertices, self.faces), 0.01))

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        return averaging(self.faces)

    def steps(self, reach: float) -> int:
        """How many rounds of `averaging` spread a value about this far."""
        return round(1.3 * reach**2 * len(self.faces) / self.areas.sum())

    def blur(self, values: np.ndarray, reach: float) -> np.ndarray:
        """(V, ...) values averaged along the surface, over about `reach`."""
        values = values.astype(np.float32)
        for _ in range(self.steps(reach)):
            values = self._averaging @ values
        return values

    def regions(self, labels: np.ndarray) -> np.ndarray:
        """(F,) numbers of the connected pieces whose faces have one label."""
        faces, sides = np.nonzero(labels[self.neighbours] == labels[:, None])
        return components(faces, self.neighbours[faces, sides], len(labels))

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


def opposite_edges(faces: np.ndarray) -> np.ndarray:
    """(3F,): for the edge that starts at each corner, the corner where it starts in the other direction."""
    starts, ends = faces.ravel().astype(np.int64), faces[:, [1, 2, 0]].ravel().astype(np.int64)
    opposite = np.empty(faces.size, np.int64)
    opposite[np.argsort(starts << 32 | ends)] = np.argsort(ends << 32 | starts)
    return opposite
