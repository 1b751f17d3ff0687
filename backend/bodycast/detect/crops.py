"""Crops of a picture, and the way back to the picture's pixels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Box:
    """An upright rectangle of whole pixels."""

    left: int
    top: int
    width: int
    height: int

    @property
    def longest(self) -> int:
        return max(self.width, self.height)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def fitted(self, longest: int) -> tuple[int, int]:
        """Width and height when scaled so that the longer one is `longest`."""
        scale = longest / self.longest
        return max(round(self.width * scale), 1), max(round(self.height * scale), 1)

    def relative(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) picture coordinates as shares of the box, from 0 to 1 between its edges."""
        return (points + 0.5 - (self.left, self.top)) / (self.width, self.height)

    def cut(self, picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """The box's part of `picture`, resampled to `size` (width, height)."""
        shrinks = size[0] <= self.width and size[1] <= self.height
        return cv2.resize(
            picture[self.slices], size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
        )


@dataclass(frozen=True)
class Region:
    """A square in a picture. Pixel centres have whole coordinates, and y points down."""

    x: float
    y: float
    side: float
    angle: float = 0.0
    """Radians clockwise from the picture's up to the square's up."""

    @staticmethod
    def around(centre: np.ndarray, tip: np.ndarray) -> "Region":
        """BlazePose's convention: the hips in the middle, and a point above the head straight up."""
        dx, dy = tip - centre
        return Region(float(centre[0]), float(centre[1]), 2.5 * np.hypot(dx, dy), np.arctan2(dx, -dy))

    def distance(self, other: "Region") -> float:
        """How much `other` is moved and resized, as a share of the side."""
        return float(np.hypot(self.x - other.x, self.y - other.y) + abs(self.side - other.side)) / self.side

    def turn(self, other: "Region") -> float:
        """Radians from this angle to that of `other`, the short way round."""
        return float((other.angle - self.angle + np.pi) % (2 * np.pi) - np.pi)

    def towards(self, other: "Region") -> "Region":
        """Half way to `other`."""
        x, y, side = (self.x + other.x) / 2, (self.y + other.y) / 2, (self.side + other.side) / 2
        return Region(x, y, side, self.angle + self.turn(other) / 2)

    def to_picture(self, size: int) -> np.ndarray:
        """(2, 3) affine map from the pixels of a `size` x `size` crop to the picture's."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        linear = np.array([[cos, -sin], [sin, cos]]) * self.side / size
        return np.column_stack([linear, (self.x, self.y) - linear @ np.full(2, (size - 1) / 2)])

    def place(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) picture coordinates of points that run from 0 to 1 across the square."""
        matrix = self.to_picture(1)
        return (points - 0.5) @ matrix[:, :2].T + matrix[:, 2]


class Picture(ABC):
    """Whatever crops can be taken from."""

    width: int
    height: int

    @abstractmethod
    def sample(self, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """A picture of this width and height, whose pixels the (2, 3) `matrix` maps here. Black outside."""

    def crop(self, region: Region, size: int) -> np.ndarray:
        """(size, size, 3) float32 from 0 to 1."""
        return self.sample(region.to_picture(size), (size, size)).astype(np.float32) / 255

    def stretching(self, size: tuple[int, int]) -> np.ndarray:
        """The matrix with which `sample` gives the whole picture."""
        scale = np.divide((self.width, self.height), size)
        return np.column_stack([np.diag(scale), (scale - 1) / 2])


class Pyramid(Picture):
    """A picture and its halvings, so that a small crop of a large photo is quick and not aliased."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.height, self.width = pixels.shape[:2]
        self._levels = [pixels]

    def sample(self, matrix: np.ndarray, size: tuple[int, int], black: float = 0) -> np.ndarray:
        level = int(np.log2(max(1.3 * abs(np.linalg.det(matrix[:, :2])) ** 0.5, 1)))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self.halved(level), matrix / 2**level, size, flags=flags, borderValue=(black,))

    def halved(self, times: int) -> np.ndarray:
        """The picture, each pixel of which lies `2**times` pixels from the next."""
        while len(self._levels) <= times:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        return self._levels[times]
