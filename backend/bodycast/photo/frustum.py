"""The space in which the networks work.

A crop round the person is 2 units high, with the origin at its centre, x to the right and y down.
Depth z is in the same units, away from the camera, and is zero at the mean of the visible surface.
A point keeps its (x, y) along its line of sight, so a pixel is a straight column. `perspective` is one
unit divided by the camera's distance; zero is an orthographic view.
"""

import numpy as np

FILL = 0.95
"""How much of the crop's height or width the person takes up."""


def to_frustum(points: np.ndarray, perspective: float) -> np.ndarray:
    """(N, 3) points in camera axes, about the crop's centre and in its units."""
    return np.hstack([points[:, :2] / (1 + perspective * points[:, 2:]), points[:, 2:]])


def from_frustum(points: np.ndarray, perspective: float) -> np.ndarray:
    return np.hstack([points[:, :2] * (1 + perspective * points[:, 2:]), points[:, 2:]])


def to_pixels(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(N, 2) column and row in a crop of (height, width) pixels, whose centres are whole numbers."""
    height, width = shape
    return points[:, :2] * (height / 2) + np.array([width - 1, height - 1], points.dtype) / 2


def from_pixels(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(..., 2) x and y of columns and rows."""
    return (2 * pixels + 1 - np.array(shape[::-1])) / shape[0]


def half_height(extent: np.ndarray, shape: tuple[int, int]) -> float:
    """Half the height of the crop that fits round something `extent` wide and high."""
    return float(max(extent[1], extent[0] * shape[0] / shape[1]) / FILL / 2)
