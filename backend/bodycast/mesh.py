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


def chunks(faces: np.ndarray) -> list[np.ndarray]:
    """Few enough at a time that the work on them stays in the processor's cache."""
    return np.array_split(faces, len(faces) // 16384 + 1)


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3), each twice as long as its face's area."""
    parts = (np.take(vertices, some.T, 0) for some in chunks(faces))
    return np.concatenate([np.cross(b - a, c - a) for a, b, c in parts])


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Area-weighted, and of unit length even where every face is degenerate, as glTF demands."""
    corners, sums = np.ascontiguousarray(faces.T, np.intp), np.zeros((3, len(vertices)))
    for total, column in zip(sums, face_normals(vertices, faces).T, strict=True):
        weights = column.astype(float)
        for corner in corners:
            total += np.bincount(corner, weights, len(total))
    return directions(sums.T)


def directions(vectors: np.ndarray) -> np.ndarray:
    """(N, 3) of unit length. One that has none points along Y."""
    sizes = length(vectors)
    found = np.ascontiguousarray(vectors / sizes.clip(1e-30)[:, None])
    found[sizes < 1e-30] = (0, 1, 0)
    return found
