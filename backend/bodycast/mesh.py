"""The product's result."""

from dataclasses import dataclass

import numpy as np

from bodycast.vectors import length


@dataclass(frozen=True)
class Texture:
    uv: np.ndarray
    """(F, 3, 2) float32 for each corner of each face, from 0 to 1, with the origin at the top left."""
    color: np.ndarray
    """(H, W, 3) uint8, sRGB."""
    normal_map: np.ndarray | None = None
    """(H, W, 3) uint8 in tangent space, green pointing up the picture: the detail that a face budget took."""


@dataclass(frozen=True)
class Rig:
    """SMPL's 24 joints. At rest the person stands in SMPL's T-pose on the ground, in the mesh's axes."""

    rest_vertices: np.ndarray
    """(V, 3) float32."""
    rest_joints: np.ndarray
    """(24, 3)."""
    weights: np.ndarray
    """(V, 24) float32, with at most four joints for each vertex."""
    pose: np.ndarray
    """(24, 3) rotation vectors in SMPL's axes, as in a take: the pose in the photo."""
    pelvis: np.ndarray
    """(3,) where the first joint is in that pose."""


@dataclass(frozen=True)
class Mesh:
    """A coloured solid in metres, Z up and facing -Y, like a character in Blender."""

    vertices: np.ndarray
    """(V, 3) float32."""
    faces: np.ndarray
    """(F, 3) int32, counter-clockwise seen from outside."""
    colors: np.ndarray
    """(V, 3) uint8, sRGB."""
    texture: Texture | None = None
    rig: Rig | None = None


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3), each twice as long as its face's area."""
    a, b, c = np.take(vertices, faces.T, 0)
    return np.cross(b - a, c - a)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Area-weighted, and of unit length even where every face is degenerate, as glTF demands."""
    return directions(at_corners(faces, face_normals(vertices, faces), len(vertices)))


def at_corners(faces: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """(count, C): for each vertex, the sum of its faces' (F, C) values."""
    corners, columns = np.ascontiguousarray(faces.T, np.intp), np.ascontiguousarray(values.T, float)
    return np.array([sum(np.bincount(each, column, count) for each in corners) for column in columns]).T


def directions(vectors: np.ndarray) -> np.ndarray:
    """(N, 3) of unit length. One that has none points along Y."""
    sizes = length(vectors)
    found = np.ascontiguousarray(vectors / sizes.clip(1e-30)[:, None])
    found[sizes < 1e-30] = (0, 1, 0)
    return found
