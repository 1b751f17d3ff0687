"""The product's result."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Mesh:
    """A coloured solid in metres, Z up and facing -Y, like a character in Blender."""

    vertices: np.ndarray
    """(V, 3) float32."""
    faces: np.ndarray
    """(F, 3) int32, counter-clockwise seen from outside."""
    colors: np.ndarray
    """(V, 3) uint8, sRGB."""


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Area-weighted, and of unit length even where every face is degenerate, as glTF demands."""
    a, b, c = np.asarray(vertices)[faces.T]
    crosses = np.cross(b - a, c - a)
    sums = np.stack([np.bincount(faces.ravel(), axis.repeat(3), len(vertices)) for axis in crosses.T], 1)
    sums[~sums.any(axis=1)] = (0, 1, 0)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)
