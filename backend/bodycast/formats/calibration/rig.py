"""What every reader returns, and the checks that every camera passes."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from bodycast.formats.files import unreadable
from bodycast.motion.cameras import Camera

NO_POSE = (0, 0, 0), (0, 0, 0)
"""The rotation and translation of a camera in a file that has only intrinsics."""
_ROTATION_TOLERANCE = 0.01
"""Lets through a matrix that was rounded to three decimals."""


@dataclass(frozen=True, eq=False)
class Calibration:
    path: Path
    cameras: tuple[Camera, ...]
    """In the file's own world axes."""
    units: Literal["metres", "unknown", "arbitrary"]
    """Unknown is a real unit, such as millimetres, that the file does not record."""
    unusable: Mapping[str, str] = field(default_factory=dict)
    """The file's other cameras, each with the reason, such as "has no pose"."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """A second name for some cameras, such as a serial number."""
    turns: Mapping[str, int] = field(default_factory=dict)
    """For some cameras, the clockwise quarter turns that make their pictures upright."""
    cropped: bool = False
    """Whether sizes are those of sensors, of which a video may show only the middle."""

    def __post_init__(self) -> None:
        if not self.cameras:
            reasons = [f"{name} {reason}" for name, reason in self.unusable.items()]
            cause = f"it has no usable camera ({listed(reasons)})" if reasons else "it holds no cameras"
            raise unreadable(self.path, cause)
        name, count = Counter(camera.name for camera in self.cameras).most_common(1)[0]
        if count > 1:
            raise unreadable(self.path, f"{count} cameras are named {name}")

    @property
    def posed(self) -> bool:
        """False for a file that has only intrinsics. Its cameras are all at the origin."""
        return any(camera.translation.any() for camera in self.cameras)


def listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


@contextmanager
def reading_camera(path: Path, name: str) -> Iterator[None]:
    """Puts the file and the camera in front of a missing key, or of a `ValueError` from the checks below."""
    try:
        yield
    except KeyError as error:
        raise unreadable(path, f"camera {name} has no {error.args[0]}") from error
    except ValueError as error:
        raise unreadable(path, f"in camera {name}, {error}") from error


def numbers(value: Any, what: str, *counts: int) -> np.ndarray:
    """Nested lists, or text with spaces between, as a flat array of one of these lengths."""
    try:
        flat = np.array(value.split() if isinstance(value, str) else value, float).ravel()
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"{what} is not made of numbers") from None
    if counts and len(flat) not in counts:
        raise ValueError(f"{what} has {len(flat)} numbers instead of {' or '.join(map(str, counts))}")
    if not np.isfinite(flat).all():
        raise ValueError(f"{what} has a number that is not finite")
    return flat


def pinhole(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def rotation_matrix(value: Any) -> np.ndarray:
    """From a Rodrigues vector or a matrix."""
    flat = numbers(value, "the rotation", 3, 9)
    matrix = cv2.Rodrigues(flat)[0] if len(flat) == 3 else flat.reshape(3, 3)
    if not np.allclose(matrix @ matrix.T, np.eye(3), atol=_ROTATION_TOLERANCE) or np.linalg.det(matrix) < 0:
        raise ValueError("the rotation stretches or mirrors, so it is not a rotation")
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def quaternion_matrix(w: float, x: float, y: float, z: float) -> np.ndarray:
    if abs(math.hypot(w, x, y, z) - 1) > _ROTATION_TOLERANCE:
        raise ValueError("the quaternion's length is not 1, so it is not a rotation")
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * (w * cross + cross @ cross) / (w * w + x * x + y * y + z * z)


def checked_camera(
    name: str, size: Any, matrix: Any, distortion: Any, rotation: Any, translation: Any, fisheye: bool = False
) -> Camera:
    """A camera from values as a file gives them. Call it inside `reading_camera`."""
    if size is not None:
        width, height = (round(side) for side in numbers(size, "the size", 2).tolist())
        if min(width, height) < 1:
            raise ValueError(f"the size {width}x{height} is not positive")
        size = width, height
    matrix = numbers(matrix, "the matrix", 9).reshape(3, 3)
    if not np.allclose(matrix[2], [0, 0, 1]):
        raise ValueError("the last row of the matrix is not 0, 0, 1")
    if min(matrix[0, 0], matrix[1, 1]) <= 0:
        raise ValueError("the focal length is not positive")
    distortion, kept = numbers(distortion, "the distortion"), 4 if fisheye else 8
    if distortion[kept:].any():
        lens = "a fisheye has 4" if fisheye else "only OpenCV's first 8 are supported"
        raise ValueError(f"the distortion has {len(distortion)} coefficients, but {lens}")
    return Camera(
        name,
        size,
        matrix,
        np.pad(distortion, (0, kept))[:kept],
        rotation_matrix(rotation),
        numbers(translation, "the translation", 3),
        fisheye,
    )


def visible_files(folder: Path) -> dict[str, Path]:
    """By their names in lower case."""
    files = (file for file in sorted(folder.iterdir()) if not file.name.startswith(".") and file.is_file())
    return {file.name.lower(): file for file in files}


def companion(path: Path, name: str) -> Path:
    """The file of this lower-case name beside `path`, for formats that come in parts."""
    if found := visible_files(path.parent).get(name):
        return found
    raise unreadable(path, f"it needs {name} in the same folder")
