"""From a grid of signed distances to one closed, outward-facing surface."""

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree
from skimage.measure import marching_cubes

from bodycast.errors import BodycastError
from bodycast.mesh import vertex_normals
from bodycast.photo.volume import Volume

_SHARD = 0.002
"""A loose piece with less than this share of the surface is dropped; a hand has about 0.02."""
_CLEARANCE = 0.03
"""Cells. Keeping values this far from zero keeps vertices apart, so welding by position changes nothing."""


def edge_graph(faces: np.ndarray, count: int) -> sparse.csr_array:
    """How often each directed edge is used."""
    ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    return sparse.csr_array((np.ones(faces.size, np.float32), ends), (count, count))


def is_closed(faces: np.ndarray) -> bool:
    """Whether each edge lies between exactly two faces that agree on which side is out."""
    graph = edge_graph(faces, faces.max() + 1)
    return bool(graph.max() == 1 and (graph != graph.T).nnz == 0)


def _pieces(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Vertices, faces, and a vertex mask for each outer shell worth keeping, largest first."""
    close = np.abs(grid) < _CLEARANCE
    grid[close] = np.copysign(_CLEARANCE, grid[close])
    if grid.min() > 0:
        raise BodycastError("The person is too small or too thin in the mask to give a solid.")
    vertices, faces = marching_cubes(grid, 0)[:2]
    _, labels = sparse.csgraph.connected_components(edge_graph(faces, len(vertices)), directed=False)
    a, b, c = vertices.astype(float)[faces.T]
    volumes = np.bincount(labels[faces[:, 0]], (a * np.cross(b, c)).sum(1))
    sizes = np.bincount(labels) * (volumes > 0)  # a cavity faces inwards
    order = np.argsort(-sizes)[:20]
    return vertices, faces, [labels == label for label in order if sizes[label] > _SHARD * sizes.max()]


def bridge(grid: np.ndarray, start: np.ndarray, end: np.ndarray, radius: float) -> None:
    low = np.maximum(np.minimum(start, end) - radius - 2, 1).astype(int)
    high = np.minimum(np.maximum(start, end) + radius + 3, np.array(grid.shape) - 1).astype(int)
    box = tuple(map(slice, low, high))
    offsets, span = np.moveaxis(np.indices(high - low, np.float32), 0, -1) + (low - start), end - start
    along = (offsets @ span / (span @ span + 1e-9)).clip(0, 1)
    grid[box] = np.minimum(grid[box], np.linalg.norm(offsets - along[..., None] * span, axis=-1) - radius)


def extract(volume: Volume) -> tuple[np.ndarray, np.ndarray]:
    """Vertices in the volume's space, and faces. A hand whose arm is hidden is joined on, not lost."""
    grid = np.pad(volume.distances, 1, constant_values=1)
    vertices, faces, pieces = _pieces(grid)
    if len(pieces) > 1:
        joined = vertices[pieces[0]]
        for piece in pieces[1:]:
            gaps, nearest = KDTree(vertices[piece]).query(joined[:: len(joined) // 20000 + 1])
            start = joined[:: len(joined) // 20000 + 1][gaps.argmin()]
            bridge(grid, start, vertices[piece][nearest[gaps.argmin()]], max(0.012 / volume.cell, 1.5))
            joined = np.vstack([joined, vertices[piece]])
        vertices, faces, pieces = _pieces(grid)
    while not is_closed(faces := faces[pieces[0][faces[:, 0]]]):
        # Marching cubes can pinch the surface where the grid is noisy.
        grid[1:-1, 1:-1, 1:-1] = ndimage.gaussian_filter(grid[1:-1, 1:-1, 1:-1], 0.5)
        vertices, faces, pieces = _pieces(grid)
    renumbered = (np.cumsum(pieces[0]) - 1).astype(np.int32)
    points = (vertices[pieces[0]][:, [1, 0, 2]] - 1) * volume.cell + volume.origin
    return points, renumbered[faces[:, ::-1]]  # swapping two axes turned the faces over


def smooth_the_back(points: np.ndarray, faces: np.ndarray, reach: float) -> np.ndarray:
    """Irons out bumps up to about `reach` cells wide on what faces away: they are the network's noise."""
    graph = edge_graph(faces, len(points))
    averaging = sparse.diags_array(1 / graph.sum(1)) @ graph

    def blur(values: np.ndarray) -> np.ndarray:
        for _ in range(int(reach**2)):
            values = averaging @ values
        return values

    soft = blur(points.astype(np.float32))
    soft += blur((points - soft).astype(np.float32))  # gives back the volume that blurring took
    away = ((vertex_normals(soft, faces)[:, 2:] + 0.45) / 0.5).clip(0, 1)
    # Going all the way would collapse small knobs to a point, which tears the solid when it is welded.
    smooth = points + 0.88 * away * (soft - points)
    touching = KDTree(smooth, balanced_tree=False).query_pairs(2e-5, output_type="ndarray")
    smooth[touching] = points[touching]
    return smooth
