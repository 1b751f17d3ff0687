"""Slides a mesh's visible vertices along their lines of sight, until its normals are the given ones.

No vertex moves in the photo, so the outline and the texture stay where they were.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from bodycast.detail.grids import ramp
from bodycast.mesh import vertex_normals
from bodycast.photo import frustum

_SAME_SURFACE = 0.015
"""Metres behind the nearest surface from which a vertex is hidden."""
_STEP = 0.7
"""A misfit of this slope is a step that normals cannot show, as under a chin, and counts half."""
_STIFFNESS = 0.01
_ITERATIONS = 100


def _room(points: np.ndarray, front: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """How far each vertex is behind the nearest `front` one, and before the nearest of the others."""
    places = ((points[:, :2] - points[:, :2].min(0)) / (1.5 * cell)).astype(int)
    columns = places @ [1, places[:, 0].max() + 1]
    nearest = np.full((2, columns.max() + 1), np.inf)
    np.minimum.at(nearest, (1 - front, columns), points[:, 2])
    return points[:, 2] - nearest[0, columns], nearest[1, columns] - points[:, 2]


def carve(
    points: np.ndarray,
    faces: np.ndarray,
    wanted: np.ndarray,
    reaches: np.ndarray,
    perspective: float,
    cell: float,
    metre: float,
) -> np.ndarray:
    """`points` are in `bodycast.photo.frustum`'s space, at most `cell` apart, and `metre` is in its units.

    `wanted` has a (V, 3) normal in camera axes for each; the shorter it is, the less it counts. Features
    larger than the (V,) `reaches` are kept as they are.
    """
    facing = -vertex_normals(points, faces)[:, 2]
    behind, before = _room(points, facing > -0.2, cell)
    seen = (2 - behind / (_SAME_SURFACE * metre + cell)).clip(0, 1) * ramp(facing, 0.05, 0.45)
    free = facing > -0.3
    near = faces[free[faces].any(1)]
    places = frustum.from_frustum(points, perspective)
    rays = np.column_stack([points[:, :2] * perspective, np.ones(len(points))])

    starts, ends = near.ravel(), np.roll(near, -1, 1).ravel()
    edges = (places[ends] - places[starts]).reshape(-1, 3, 3)
    doubled = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) + 1e-14
    cotangents = -np.einsum("fki,fki->fk", np.roll(edges, -1, 1), np.roll(edges, 1, 1)) / doubled[:, None]
    ties, edges = (cotangents / 2).clip(0.02, 8).ravel(), edges.reshape(-1, 3)

    normals = (wanted[starts] + wanted[ends]) / 2
    tilts, misfits = (np.einsum("ei,ei->e", normals, vectors) for vectors in (rays[starts], edges))
    slopes = misfits / (np.linalg.norm(edges, axis=1) + 1e-12)
    trust = ties * np.minimum(seen[starts], seen[ends]) / (1 + (slopes / _STEP) ** 8)
    springs, pulls = trust * tilts**2 + _STIFFNESS * ties, trust * tilts * misfits

    count = len(points)
    coupling = sparse.csr_array((springs, (starts, ends)), (count, count))
    coupling = coupling + coupling.T
    areas = np.bincount(starts, doubled.repeat(3) / 6, count)
    diagonal = (coupling.sum(1) + areas / reaches**2)[free] + 1e-9
    system = (sparse.diags_array(diagonal) - coupling[free][:, free]).tocsr()
    forces = (np.bincount(starts, pulls, count) - np.bincount(ends, pulls, count))[free]
    slides = np.zeros(count)
    slides[free] = cg(system, forces, maxiter=_ITERATIONS, rtol=1e-3, M=sparse.diags_array(1 / diagonal))[0]
    # A brim or a finger must not be pushed through its own back.
    slides = np.where(
        (slides > 0) & (before > 0), slides / np.hypot(1, slides / (0.7 * before + 1e-9)), slides
    )
    return points + slides[:, None] * [0, 0, 1]
