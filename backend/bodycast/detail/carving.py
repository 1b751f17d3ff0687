"""Slides a mesh's visible vertices along their lines of sight, until its normals are the given ones.

No vertex moves in the photo, so the outline and the texture stay where they were.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from bodycast.geometry.merging import any_corner
from bodycast.mesh import chunks, vertex_normals
from bodycast.photo import frustum
from bodycast.vectors import dot, length, smoothstep

_SAME_SURFACE = 0.015
"""Metres behind the nearest surface from which a vertex is hidden."""
_STEP = 0.7
"""A misfit of this slope is a step that normals cannot show, as under a chin, and counts half."""
_STIFFNESS = 0.01
_ITERATIONS, _TOLERANCE = 100, 0.004


def _room(points: np.ndarray, front: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """How far each vertex is behind the nearest `front` one, and before the nearest of the others."""
    x, y = (((each - each.min()) / (1.5 * cell)).astype(np.intp) for each in points.T[:2])
    columns, depths = x + y * (x.max() + 1), points[:, 2]
    nearest = np.full((columns.max() + 1, 2), np.inf, points.dtype)
    np.minimum.at(nearest.ravel(), 2 * columns + ~front, depths)
    return depths - nearest[:, 0][columns], nearest[:, 1][columns] - depths


def carve(
    points: np.ndarray,
    faces: np.ndarray,
    wanted: Callable[[np.ndarray, np.ndarray], np.ndarray],
    reaches: np.ndarray,
    perspective: float,
    cell: float,
    metre: float,
) -> np.ndarray:
    """`points` are in `bodycast.photo.frustum`'s space, at most `cell` apart, and `metre` is in its units.

    `wanted` takes some of the points and their normals, and gives better normals in camera axes; the shorter
    one is, the less it counts. Features larger than the (V,) `reaches` are kept as they are.
    """
    rough = points.astype(np.float32)
    places = frustum.from_frustum(rough, perspective)
    normals = vertex_normals(places, faces).astype(np.float32)
    rays = np.column_stack([rough[:, :2] * np.float32(perspective), np.ones(len(rough), np.float32)])
    facing = -dot(normals, rays)
    behind, before = _room(rough, facing > -0.2, cell)
    seen = (2 - behind / np.float32(_SAME_SURFACE * metre + cell)).clip(0, 1) * smoothstep(facing, 0.05, 0.45)
    shown, free = np.flatnonzero(seen), facing > -0.3
    normals[shown] = wanted(rough.take(shown, 0), normals.take(shown, 0))

    near = faces.compress(any_corner(free, faces), 0)
    parts = (_springs(some.T, places, normals, rays, seen) for some in chunks(near))
    springs, pulls, areas = (np.hstack(each).ravel() for each in zip(*parts, strict=True))
    starts, ends, count = near.T.ravel(), np.roll(near.T, -1, 0).ravel(), len(points)
    diagonal = np.bincount(starts, springs, count) + np.bincount(ends, springs, count)
    diagonal += np.bincount(starts, np.tile(areas / 3, 3), count) / reaches**2 + 1e-9
    forces = np.bincount(starts, pulls, count) - np.bincount(ends, pulls, count)

    # Scaled to a diagonal of ones, which conjugate gradients need fewer rounds for.
    scales, numbers = (free / np.sqrt(diagonal)).astype(np.float32), np.cumsum(free, dtype=np.int32) - 1
    springs *= -scales[starts] * scales[ends]
    size, numbers = int(free.sum()), numbers.clip(0)
    coupling = sparse.csr_array((springs, (numbers[starts], numbers[ends])), (size, size))
    system = coupling + coupling.T + sparse.eye_array(size, dtype=np.float32, format="csr")
    forces = ((forces * scales)[free] / cell + 1e-9).astype(np.float32)  # denormal numbers are very slow
    slides = np.zeros(count)
    slides[free] = cg(system, forces, maxiter=_ITERATIONS, rtol=_TOLERANCE)[0] * scales[free] * cell
    # A brim or a finger must not be pushed through its own back.
    pushed = np.flatnonzero((slides > 0) & (before > 0))
    slides[pushed] /= np.sqrt(1 + (slides[pushed] / (0.7 * before[pushed] + 1e-9)) ** 2)
    return np.column_stack([points[:, :2], points[:, 2] + slides])


def _springs(
    corners: np.ndarray, places: np.ndarray, wanted: np.ndarray, rays: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the edge after each of the (3, F) corners, its stiffness and its pull; and the faces' areas."""
    places, wanted, seen = places.take(corners, 0), wanted.take(corners, 0), seen[corners]
    edges = [places[k - 2] - places[k] for k in range(3)]
    areas, springs, pulls = length(np.cross(edges[0], edges[1])) / 2 + 1e-14, [], []
    for k, edge in enumerate(edges):
        ties = (dot(edges[k - 2], edges[k - 1]) / (-4 * areas)).clip(0.02, 8)  # half the cotangent
        normals = (wanted[k] + wanted[k - 2]) / 2
        tilts, misfits = dot(normals, rays.take(corners[k], 0)), dot(normals, edge)
        steepness = np.square(misfits**2 / (_STEP**2 * dot(edge, edge) + 1e-24) + 1e-4)
        trust = ties * np.minimum(seen[k], seen[k - 2]) / (1 + steepness**2)
        springs.append(trust * tilts**2 + _STIFFNESS * ties)
        pulls.append(trust * tilts * misfits)
    return np.array(springs), np.array(pulls), areas
