"""From a grid of signed distances to one closed, outward-facing surface."""

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree
from skimage.measure import marching_cubes

from bodycast.errors import BodycastError
from bodycast.geometry.graphs import averaging, diffused, edge_graph
from bodycast.mesh import face_normals, vertex_normals
from bodycast.photo.solid.volume import Volume
from bodycast.vectors import dot

_SHARD = 0.002
"""A loose piece with less than this share of the surface is dropped; a hand has about 0.02."""
_CLEARANCE = 0.03
"""Cells. Keeping values this far from zero keeps vertices apart, so welding by position changes nothing."""


def is_closed(faces: np.ndarray) -> bool:
    """Whether each edge lies between exactly two faces that agree on which side is out."""
    graph = edge_graph(faces, faces.max() + 1)
    return bool(graph.max() == 1 and (graph != graph.T).nnz == 0)


def _marched(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Marching cubes, on the cubes that have a corner inside. A cube goes by its last corner."""
    cubes = np.zeros(grid.shape, bool)
    for row, layer in enumerate(grid):
        np.copysign(_CLEARANCE, layer, out=layer, where=np.abs(layer) < _CLEARANCE)
        cubes[row : row + 2] |= cv2.dilate((layer < 0).view(np.uint8), np.ones((2, 2), np.uint8)).view(bool)
    if not cubes.any():
        raise BodycastError("The person is too small or too thin in the mask to give a solid.")
    return marching_cubes(grid, 0, mask=cubes)[:2]


def _pieces(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Vertices, faces, and a vertex mask for each outer shell worth keeping, largest first."""
    vertices, faces = _marched(grid)
    _, labels = sparse.csgraph.connected_components(edge_graph(faces, len(vertices)), directed=False)
    volumes = np.bincount(
        labels[faces[:, 0]], dot(vertices.take(faces[:, 0], 0), face_normals(vertices, faces))
    )
    sizes = np.bincount(labels) * (volumes > 0)  # a cavity faces inwards
    order = np.argsort(-sizes)[:20]
    return vertices, faces, [labels == label for label in order if sizes[label] > _SHARD * sizes.max()]


def bridge(grid: np.ndarray, start: np.ndarray, end: np.ndarray, radius: float) -> None:
    low = np.maximum(np.minimum(start, end) - radius - 2, 1).astype(int)
    high = np.minimum(np.maximum(start, end) + radius + 3, np.array(grid.shape) - 1).astype(int)
    box = tuple(map(slice, low, high))
    span = (end - start).astype(np.float32)
    offsets = [(axis - at).astype(np.float32) for axis, at in zip(np.ogrid[box], start, strict=True)]
    along = (sum(map(np.multiply, offsets, span)) / (span @ span + np.float32(1e-9))).clip(0, 1)
    gaps = np.sqrt(sum((offset - along * step) ** 2 for offset, step in zip(offsets, span, strict=True)))
    np.minimum(grid[box], gaps - np.float32(radius), out=grid[box])


def extract(volume: Volume) -> tuple[np.ndarray, np.ndarray]:
    """Vertices in the volume's space, and faces. A hand whose arm is hidden is joined on, not lost."""
    grid = volume.distances
    for ends in grid, grid.swapaxes(0, 1), grid.swapaxes(0, 2):  # closes a solid that reaches the rim
        ends[[0, -1]] = np.abs(ends[[0, -1]])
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
    points = vertices[pieces[0]][:, [1, 0, 2]] * volume.cell + volume.origin
    return points, renumbered[faces[:, ::-1]]  # swapping two axes turned the faces over


def smooth_the_back(points: np.ndarray, faces: np.ndarray, reach: float) -> np.ndarray:
    """Irons out bumps up to about `reach` cells wide on what faces away: they are the network's noise."""
    step, rounds = averaging(edge_graph(faces, len(points))), int(reach**2)
    soft = diffused(step, points.astype(np.float32), rounds)
    soft += diffused(step, (points - soft).astype(np.float32), rounds)  # gives back what blurring took
    away = ((vertex_normals(soft, faces)[:, 2:] + 0.45) / 0.5).clip(0, 1)
    # Going all the way would collapse small knobs to a point, which tears the solid when it is welded.
    smooth = points + 0.88 * away * (soft - points)
    touching = KDTree(smooth, 32, compact_nodes=False, balanced_tree=False).query_pairs(
        2e-5, output_type="ndarray"
    )
    smooth[touching] = points[touching]
    return smooth
