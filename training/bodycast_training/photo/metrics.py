"""Distances between a reconstruction and the truth, in metres."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from trimesh.triangles import closest_point

from bodycast.mesh import face_normals

SAMPLES = 100_000


def sample_surface(vertices: np.ndarray, faces: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    areas = np.linalg.norm(face_normals(vertices, faces), axis=1).astype(float)
    chosen = faces[rng.choice(len(faces), SAMPLES, p=areas / areas.sum())]
    return np.einsum("nk,nki->ni", rng.dirichlet([1, 1, 1], SAMPLES), vertices[chosen])


def thin_evenly(points: np.ndarray, rng: np.random.Generator, cell: float = 0.003) -> np.ndarray:
    """SAMPLES of a dense, uneven cloud, by way of one point per cell."""
    points = rng.permutation(points)
    _, first = np.unique(np.floor(points / cell).astype(np.int64) @ [1 << 40, 1 << 20, 1], return_index=True)
    return points[rng.permutation(first)[:SAMPLES]]


def align(moving: np.ndarray, fixed: np.ndarray, rounds: int = 30) -> tuple[np.ndarray, np.ndarray]:
    """Iterative closest points: the rotation and shift to bring `moving @ rotation.T + shift` to `fixed`."""
    tree, some = KDTree(fixed), moving[:: len(moving) // 3000 + 1]
    rotation, shift = np.eye(3), fixed.mean(0) - moving.mean(0)
    for _ in range(rounds):
        partners = fixed[tree.query(some @ rotation.T + shift)[1]]
        rotation = Rotation.align_vectors(partners - partners.mean(0), some - some.mean(0))[0].as_matrix()
        shift = partners.mean(0) - rotation @ some.mean(0)
    return rotation, shift


def chamfer(first: np.ndarray, second: np.ndarray) -> float:
    """The mean of the two one-way mean distances between nearest points."""
    return float(np.mean([KDTree(a).query(b)[0].mean() for a, b in ((first, second), (second, first))]))


def distances_to_mesh(points: np.ndarray, triangles: np.ndarray, tried: int = 8) -> np.ndarray:
    """(N,) to the nearest of (F, 3, 3) small triangles, among the `tried` whose centres are closest."""
    nearest = KDTree(triangles.mean(1), balanced_tree=False).query(points, tried)[1]
    repeated = points.repeat(tried, 0)
    gaps = closest_point(triangles[nearest.ravel()], repeated) - repeated
    return np.linalg.norm(gaps, axis=1).reshape(-1, tried).min(1)


def fitted_depth_error(predicted: np.ndarray, true: np.ndarray) -> float:
    """Mean absolute error after a least-squares scale and shift."""
    design = np.column_stack([predicted, np.ones_like(predicted)]).astype(float)
    return float(np.abs(design @ np.linalg.lstsq(design, true, rcond=None)[0] - true).mean())
