"""The axes of a person, who has Y up and faces +Z, and rotations in degrees."""

import numpy as np
from scipy.spatial.transform import Rotation

from bodycast.vectors import unit

X, Y, Z = np.eye(3)


def turn(axis: np.ndarray, degrees: float) -> np.ndarray:
    """The rotation matrix about a unit axis."""
    return Rotation.from_rotvec(axis * np.radians(degrees)).as_matrix()


def tilt(pitch: float, yaw: float, roll: float) -> np.ndarray:
    """A rotation in degrees: pitch bows forwards, yaw turns to the person's left, roll leans right."""
    return Rotation.from_euler("YXZ", [yaw, pitch, roll], degrees=True).as_matrix()


def frame(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The rotation whose first column is along `first`, and whose second leans towards `second`."""
    a = unit(first)
    b = unit(second - a * (second @ a))
    return np.column_stack([a, b, np.cross(a, b)])
