"""A person's keypoints between two looks of the landmark model, and when another look is needed."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from bodycast.detect.blazepose import Pose
from bodycast.detect.skeletons import LIMBS, indices

_LIMBS = indices("blazepose", LIMBS)
_FAR, _BENT = 0.055, 0.024
"""Shares of the crop: how far a joint may go between looks, and how far from a straight line."""
_LEAP = 0.1
"""The same for the whole body."""
_UNKNOWN = 0.11
"""Of a joint that goes further, nothing is said in between."""
_STRAY = 0.00015
"""The share of the crop that a darting limb covers at least."""
_CLEAR = 0.4
"""The confidence below which a joint jitters too much to judge by."""


@dataclass(frozen=True, eq=False)
class Mark:
    """A person in one frame."""

    number: int
    pose: Pose
    """Of the nearest look."""
    keypoints: np.ndarray
    confidence: np.ndarray


def way(first: Mark, last: Mark) -> float:
    """How far a joint goes at most, as a share of the crop."""
    return _longest(last.keypoints - first.keypoints, first, last)


def far(first: Mark, last: Mark) -> bool:
    """Whether a joint goes too far between two looks to be interpolated."""
    return way(first, last) > _FAR


def bent(first: Mark, middle: Mark, last: Mark) -> bool:
    """Whether a joint of `middle` is off the even, straight way between the others."""
    share = (middle.number - first.number) / (last.number - first.number)
    straight = first.keypoints + share * (last.keypoints - first.keypoints)
    return _longest(middle.keypoints - straight, first, last) > _BENT


def between(first: Mark, last: Mark) -> list[Mark]:
    """The frames between two looks, along straight lines."""
    marks, shown = [], (first.confidence > 0) & (last.confidence > 0)
    shown &= np.linalg.norm(last.keypoints - first.keypoints, axis=1) < _UNKNOWN * first.pose.region.side
    for number in range(first.number + 1, last.number):
        share = (number - first.number) / (last.number - first.number)
        keypoints = first.keypoints + share * (last.keypoints - first.keypoints)
        confidence = first.confidence + share * (last.confidence - first.confidence)
        marks.append(Mark(number, (first if share <= 0.5 else last).pose, keypoints, confidence * shown))
    return marks


class Trail:
    """One person, for as long as they are seen without a break."""

    def __init__(self, mark: Mark) -> None:
        self.last = mark
        """The latest look."""
        self._before: Mark | None = None
        self._numbers, self._keypoints = [mark.number], [mark.keypoints]
        self.alarm = _STRAY
        """The share of stray pixels between two looks that calls for a third."""
        self._filled: dict[int, int] = {}
        """The frame of each row of the sightings that lies between two looks."""

    def add(self, mark: Mark, filled: dict[int, int]) -> None:
        self._filled |= filled
        self._before, self.last = self.last, mark
        self._numbers.append(mark.number)
        self.alarm = max(0.9 * self.alarm, _STRAY)
        self._keypoints.append(mark.keypoints)

    def alarmed(self, rightly: bool) -> None:
        """A restless background raises the alarm's level, until it calms down."""
        self.alarm = _STRAY if rightly else 2 * self.alarm

    def hurried(self, number: int) -> bool:
        """Whether the body could leave the crop after this frame: its speed is high, or not known yet."""
        if not self._before:
            return True
        old, new = self._before.pose.next_region, self.last.pose.next_region
        step = np.hypot(new.x - old.x, new.y - old.y) / new.side + abs(old.turn(new)) / 3
        return bool(step * (number + 1 - self.last.number) / (self.last.number - self._before.number) > _LEAP)

    def surprised_by(self, mark: Mark) -> bool:
        """Whether a joint is far from where it was, or from where it was heading."""
        last, before = self.last, self._before
        miss = mark.keypoints - last.keypoints
        if before:
            miss -= (
                (last.keypoints - before.keypoints)
                * (mark.number - last.number)
                / (last.number - before.number)
            )
        return far(last, mark) or _longest(miss, last, mark) > _FAR

    def curve(self) -> Iterable[tuple[int, np.ndarray]]:
        """Each filled row, and its keypoints on a smooth curve through the looks."""
        if not self._filled:
            return []
        return zip(
            self._filled, CubicSpline(self._numbers, self._keypoints)([*self._filled.values()]), strict=True
        )


def _longest(ways: np.ndarray, first: Mark, last: Mark) -> float:
    clear = np.minimum(first.confidence, last.confidence) > _CLEAR
    return float((np.linalg.norm(ways, axis=1) * clear)[_LIMBS].max() / first.pose.region.side)
