"""Whether a camera stood still, told from the background of a few frames."""

from dataclasses import dataclass

import cv2
import numpy as np

from bodycast.detect.crops import Box
from bodycast.detect.sightings import Sightings
from bodycast.detect.video.snapshots import Snapshot

_LOOKS = 7
_APART, _KEPT, _AT_EACH_END = 0.15, 48, 10
"""Seconds between the frames that are kept, how many they are at most, and how many are never thinned out."""
_BUTTON = 1.05
"""Seconds at either end in which a hand may be on the camera."""
_SIDE = 640
_MOVED = 4.0
"""Pixels, where the longer side has `_SIDE`: 12 in full HD."""
_GRID = 6
_ENOUGH = 8
"""Of the grid's cells."""


@dataclass(frozen=True, eq=False)
class _Background:
    size: np.ndarray
    corners: np.ndarray
    """(N, 2) pixels."""
    patches: np.ndarray
    """(N, 32) their binary descriptors."""


class Glimpses:
    """Small copies of frames from all over a clip whose length is not known until it ends."""

    def __init__(self) -> None:
        self._kept: list[tuple[float, int, np.ndarray]] = []
        self._count, self._last = 0, 0.0

    def add(self, seconds: float | None, picture: Snapshot) -> None:
        self._last = self._count / 30 if seconds is None else seconds
        if not self._kept or self._last - self._kept[-1][0] >= _APART:
            size = Box(0, 0, picture.width, picture.height).fitted(_SIDE)
            self._kept.append((self._last, self._count, picture.grey(picture.stretching(size), size)))
        if len(self._kept) > _KEPT:
            times = np.array([time for time, _, _ in self._kept])
            gaps = (times[2:] - times[:-2])[_AT_EACH_END - 1 : 1 - _AT_EACH_END]
            del self._kept[_AT_EACH_END + gaps.argmin()]
        self._count += 1

    def moving(self, view: Sightings) -> bool:
        """Whether the camera panned, wavered or was bumped. False if the background is too plain to tell.

        `view` holds the people in the frames that were added.
        """
        looks = [_background(grey, view, frame) for _, frame, grey in self._chosen()]
        pairs = {(0, later) for later in range(1, len(looks))} | {(n - 1, n) for n in range(1, len(looks))}
        return any(_shifted(looks[a], looks[b]) for a, b in pairs)

    def _chosen(self) -> list[tuple[float, int, np.ndarray]]:
        if len(self._kept) < 2:
            return []
        first, length = self._kept[0][0], self._last - self._kept[0][0]
        # A shorter clip was cut from a longer one, or has nothing else to judge by.
        margin = _BUTTON if length > 2.4 else 0.1 * length
        inner = [each for each in self._kept if first + margin <= each[0] <= self._last - margin]
        inner = inner if len(inner) > 1 else self._kept
        times = np.array([time for time, _, _ in inner])
        wanted = np.linspace(times[0], times[-1], _LOOKS)
        return [inner[index] for index in np.unique(abs(times - wanted[:, None]).argmin(1))]


def _background(grey: np.ndarray, view: Sightings, frame: int) -> _Background:
    assert view.size
    scale, size = _SIDE / max(view.size), np.array(grey.shape[::-1])
    free = np.full_like(grey, 255)
    for row in np.flatnonzero((view.frame == frame) & view.confidence.any(1)):
        points = (view.keypoints[row, view.confidence[row] > 0] * scale).astype(np.int32)
        outline = cv2.convexHull(points)
        cv2.fillConvexPoly(free, outline, 0)
        cv2.polylines(free, [outline], True, 0, int(0.25 * np.ptp(points, axis=0).max()) + 1)
    # Corners are kept apart, so that a bright screen does not get them all.
    corners = cv2.goodFeaturesToTrack(grey, 700, 0.002, 10, mask=free, blockSize=5)
    spots = [cv2.KeyPoint(x, y, 31, 0) for x, y in ([] if corners is None else corners[:, 0].tolist())]
    described, patches = cv2.ORB.create(edgeThreshold=16).compute(grey, spots)
    return _Background(size, np.array([spot.pt for spot in described]), patches)


def _shifted(first: _Background, second: _Background) -> bool:
    """Whether most of the picture moved as one, and next to nothing stayed."""
    if min(len(first.corners), len(second.corners)) < 2 * _ENOUGH:
        return False
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first.patches, second.patches)
    ours, theirs = (
        np.array([(m.queryIdx, m.trainIdx) for m in matches if m.distance < 50], int).reshape(-1, 2).T
    )
    before, after = first.corners[ours], second.corners[theirs]
    way = np.linalg.norm(after - before, axis=1)
    away = way > _MOVED
    if away.sum() < 2 * _ENOUGH:
        return False
    together = cv2.findHomography(before[away], after[away], cv2.RANSAC, 2.0, maxIters=500)[1].ravel() > 0
    moved, stayed = (
        np.unique((points / first.size * _GRID).astype(int), axis=0)
        for points in (before[away][together], before[way < _MOVED / 2])
    )
    wide = len(moved) >= _ENOUGH and np.ptp(moved, axis=0).max() >= _GRID - 2
    return bool(wide and together.sum() >= 2 * _ENOUGH and len(moved) > 3 * len(stayed))
