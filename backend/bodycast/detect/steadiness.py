"""Whether a camera stood still, told from the background of a few frames."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.formats.footage import Footage
from bodycast.formats.pictures import read_photo

_LOOKS = 7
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


def moving(footage: Footage, view: Sightings) -> bool:
    """Whether the camera panned, wavered or was bumped. False if the background is too plain to tell.

    `view` is as it was detected, with its own times.
    """
    looks = [_background(rgb, view, frame) for frame, rgb in _glimpses(footage, view)]
    pairs = {(0, later) for later in range(1, len(looks))} | {(n - 1, n) for n in range(1, len(looks))}
    return any(_shifted(looks[a], looks[b]) for a, b in pairs)


def _glimpses(footage: Footage, view: Sightings) -> Iterator[tuple[int, np.ndarray]]:
    if view.count < 2:
        return
    times = np.arange(view.count) / 30 if view.times is None else view.times
    # A shorter clip was cut from a longer one, or has nothing else to judge by.
    length = times[-1] - times[0]
    margin = _BUTTON if length > 2.4 else 0.1 * length
    wanted = np.linspace(times[0] + margin, times[-1] - margin, _LOOKS)
    if footage.video:
        for seconds, rgb in footage.video.glimpses(wanted.tolist()):
            yield int(abs(times - seconds).argmin()), rgb
    else:
        for frame in np.unique(np.searchsorted(times, wanted)).tolist():
            yield frame, read_photo(footage.files[frame]).rgb


def _background(rgb: np.ndarray, view: Sightings, frame: int) -> _Background:
    scale = _SIDE / max(rgb.shape[:2])
    size = np.maximum(np.multiply(rgb.shape[1::-1], scale).round().astype(int), 1)
    grey = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size.tolist(), interpolation=cv2.INTER_AREA)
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
