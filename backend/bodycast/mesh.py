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
