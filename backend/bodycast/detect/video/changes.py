"""Where a camera's picture changes away from the people who are known."""

import cv2
import numpy as np

from bodycast.detect.blazepose import Pose
from bodycast.detect.crops import Box, Picture

SMALLEST_PATCH = 20
"""Pixels of a map that must change to be worth a look."""
_MAP_SIDE, _NOISE, _OLDEST = 240, 16, 8


class Changes:
    def __init__(self, picture: Picture) -> None:
        self._whole = Box(0, 0, picture.width, picture.height)
        self.size = self._whole.fitted(_MAP_SIDE)
        """Width and height of the maps."""
        self.scale = self._whole.longest / _MAP_SIDE
        self._matrix = picture.stretching(self.size)
        self._before = picture.sample(self._matrix, self.size)
        self._taken = np.zeros(self.size[::-1], np.uint8)
        self._age = 0

    def since_last(self, picture: Picture, known: list[Pose]) -> np.ndarray:
        """A bool map. While little changes, the picture to compare with is kept, so slow motion adds up."""
        small, taken = picture.sample(self._matrix, self.size), np.zeros_like(self._taken)
        for pose in known:
            taken |= pose.logits(self._whole, self.size) > -2
        self._taken |= taken
        free = cv2.dilate(self._taken, np.ones((9, 9), np.uint8)) == 0
        moved = (cv2.absdiff(small, self._before).max(axis=2) > _NOISE) & free
        if moved.mean() > 0.02 and min(self.size) > 1:
            steadied = _despite_shake(small, self._before) & free
            moved = steadied if steadied.sum() < moved.sum() / 3 else moved
        self._age += 1
        if moved.sum() >= SMALLEST_PATCH or self._age >= _OLDEST:
            self._before, self._taken, self._age = small, taken, 0
        return moved


def _despite_shake(now: np.ndarray, before: np.ndarray) -> np.ndarray:
    """What changed by more than a shift of the whole picture, give or take a pixel."""
    (x, y), _ = cv2.phaseCorrelate(before.mean(axis=2), now.mean(axis=2))
    shift, pixel = np.array([[1, 0, x], [0, 1, y]]), np.ones((3, 3), np.uint8)
    before = cv2.warpAffine(before, shift, now.shape[1::-1], now.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    nearest = now.clip(cv2.erode(before, pixel), cv2.dilate(before, pixel))
    return cv2.absdiff(now, nearest).max(axis=2) > _NOISE
