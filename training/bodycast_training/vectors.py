"""Small vector and rotation helpers."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

X, Y, Z = np.eye(3)


def unit(vectors: ArrayLike) -> np.ndarray:
    """Vectors scaled to length one along the last axis. Zero stays zero."""
    v = np.asarray(vectors)
    return v / np.sqrt(dot(v, v) + 1e-24)[..., None]


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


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


def ramp(values: ArrayLike, start: float, end: float) -> np.ndarray:
    """Rises smoothly from 0 at `start` to 1 at `end`."""
    t = np.clip((np.asarray(values) - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick(rng: np.random.Generator, odds: dict[str, float]) -> str:
    """One key, drawn in proportion to its value."""
    weights = np.array(list(odds.values()), float)
    return list(odds)[rng.choice(len(odds), p=weights / weights.sum())]
