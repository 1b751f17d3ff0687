"""One person, followed from frame to frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from bodycast.detect.blazepose import HIPS, SHOULDERS, BlazePose, Pose
from bodycast.detect.crops import Pyramid, Region
from bodycast.detect.search import PERSON

_EARS = [7, 8]
_FAINTEST = 0.3
"""The certainty below which a person is lost."""
_OFF_CENTRE, _OFF_ANGLE = 0.09, 0.3
"""How badly a region may miss, as a share of its side and in radians, before it is looked at again."""
_RETRIES = (1, 2, 3, 5, 8, 12, 18, 24, 30)
"""At which of their turns after losing someone we look where they were."""
_PATCH, _NOISE, _LONGEST_REST = 256, 0.04, 10


@dataclass(frozen=True, eq=False)
class Trunk:
    """Enough of a pose to tell whether another shows the same person, even with left and right swapped."""

    points: np.ndarray
    """(3, 2) middle of the head, the shoulders and the hips."""
    side: float

    @staticmethod
    def of(pose: Pose) -> "Trunk":
        return Trunk(pose.keypoints[[_EARS, SHOULDERS, HIPS]].mean(axis=1), pose.next_region.side)

    def matches(self, other: "Trunk") -> bool:
        head, shoulders, hips = np.linalg.norm(self.points - other.points, axis=1)
        return bool(shoulders + min(head, hips) < 0.08 * min(self.side, other.side))


class Track:
    def __init__(self, picture: Pyramid, pose: Pose) -> None:
        self.pose = pose
        """The last one seen."""
        self.missed = 0
        """Turns since then."""
        self._velocity = np.zeros(3)
        self._calm = 0
        self._remember(picture)

    @property
    def gone(self) -> bool:
        return self.missed >= _RETRIES[-1]

    @property
    def claim(self) -> tuple[bool, bool, float]:
        """Who is kept in a crowd: people in view, then those who move, then large ones."""
        return not self.missed, self._calm < _LONGEST_REST, self.pose.next_region.side

    def near(self, other: "Track") -> bool:
        ours, theirs = self.pose.next_region, other.pose.next_region
        return bool(np.hypot(ours.x - theirs.x, ours.y - theirs.y) < 0.25 * max(ours.side, theirs.side))

    def rests(self, picture: Pyramid, largest: float) -> bool:
        """Whether `pose` still holds, because no edge on the person has moved in the model's crop.

        The comparison is with the frame that `pose` came from, so slow motion adds up until it shows.
        An edge may move by a third of a pixel, or by one if the region is much smaller than `largest`.
        """
        if self.missed or self._rested >= _LONGEST_REST:
            return False
        slack = 1.0 if self.pose.next_region.side < 0.7 * largest else 1 / 3
        change = self._patch(picture)[self._body] - self._colours
        if (change < slack * self._darker - _NOISE).any() or (change > slack * self._brighter + _NOISE).any():
            self._calm = max(self._calm - 1, 0)
            return False
        self._calm = min(self._calm + 1, 2 * _LONGEST_REST)
        self._rested += 1
        self._velocity[:] = 0
        return True

    def look(self, picture: Pyramid, model: BlazePose, frames: int) -> Pose | None:
        """The person `frames` after `pose`, for `update` once it is clear that they are nobody else."""
        if self.missed and self.missed + 1 not in _RETRIES:
            return None
        last = self.pose.whole_region
        x, y, angle = np.array([last.x, last.y, last.angle]) + self._velocity * min(frames, 8)
        pose = settle(picture, model, Region(x, y, last.side, angle))
        return pose if pose and (not self.missed or pose.certainty > PERSON) else None

    def update(self, picture: Pyramid, pose: Pose, frames: int) -> None:
        old, new = self.pose.next_region, pose.next_region
        step = np.array([new.x - old.x, new.y - old.y, old.turn(new)]) / frames
        self._velocity = 0.5 * self._velocity + 0.4 * step
        self.pose, self.missed = pose, 0
        self._remember(picture)

    def _remember(self, picture: Pyramid) -> None:
        patch, pixel = self._patch(picture), np.ones((3, 3), np.uint8)
        body = (self.pose.mask_logits > -2).astype(np.uint8)
        # The mask can miss a thin or blurred limb.
        for x, y, _ in self.pose.guesses.clip(-1, 2) * _PATCH:
            cv2.circle(body, (round(x), round(y)), 6, (1,), -1)
        self._body = cv2.dilate(body, pixel, iterations=3) > 0
        self._colours = patch[self._body]
        self._darker = cv2.erode(patch, pixel)[self._body] - self._colours
        self._brighter = cv2.dilate(patch, pixel)[self._body] - self._colours
        self._rested = 0

    def _patch(self, picture: Pyramid) -> np.ndarray:
        return cv2.blur(picture.crop(self.pose.region, _PATCH), (3, 3))


def settle(picture: Pyramid, model: BlazePose, region: Region) -> Pose | None:
    """The person who is expected in `region`, which is moved if it frames them badly."""
    pose = model.pose(picture, region)
    for _ in range(2):
        if pose.score < 0.1 or (_centred(pose) and _seen(pose)) or pose.next_region.side < 16:
            break
        again = model.pose(picture, pose.whole_region)
        if again.score * again.certainty < 0.95 * pose.score * pose.certainty:
            break
        pose = again
    return pose if _seen(pose) else None


def _seen(pose: Pose) -> bool:
    return pose.score > 0.5 and pose.certainty > _FAINTEST


def _centred(pose: Pose) -> bool:
    wanted = pose.whole_region
    return pose.region.distance(wanted) < _OFF_CENTRE and abs(pose.region.turn(wanted)) < _OFF_ANGLE
