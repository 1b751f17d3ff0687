"""One person, followed from frame to frame."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from bodycast.detect.blazepose import HIPS, SHOULDERS, BlazePose, Pose
from bodycast.detect.crops import Region
from bodycast.detect.search import PERSON
from bodycast.detect.video.snapshots import Snapshot
from bodycast.detect.video.stirring import Likeness

_EARS = [7, 8]
_FAINTEST = 0.3
"""The certainty below which a person is lost."""
_OFF_CENTRE, _OFF_ANGLE = 0.09, 0.3
"""How badly a region may miss, as a share of its side and in radians, before it is looked at again."""
_RETRIES = (1, 2, 3, 5, 8, 12, 18, 24, 30)
"""At which of their turns after losing someone we look where they were."""
_LONGEST_REST = 10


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
    def __init__(self, picture: Snapshot, pose: Pose) -> None:
        """`pose` must have its mask."""
        self.pose = pose
        """The last one seen."""
        self.figure = pose
        """The same, with the last mask that was made. It fits roughly, since the region moves along."""
        self.missed = 0
        """Turns since then."""
        self.turns = 0
        """In which they were seen."""
        self._velocity = np.zeros(3)
        self._calm = self._rested = 0
        self._likeness = Likeness(picture, pose)

    @property
    def side(self) -> float:
        return self.pose.next_region.side

    @property
    def gone(self) -> bool:
        return self.missed >= _RETRIES[-1]

    @property
    def moves(self) -> bool:
        return self._calm < _LONGEST_REST

    @property
    def claim(self) -> tuple[bool, bool, float]:
        """Who is kept in a crowd: people in view, then those who move, then large ones."""
        return not self.missed, self.moves, self.side

    def twin(self) -> "Track":
        """For following the person back in time."""
        twin = copy(self)
        twin._velocity = np.zeros(3)
        return twin

    def near(self, other: "Track") -> bool:
        ours, theirs = self.pose.next_region, other.pose.next_region
        return bool(np.hypot(ours.x - theirs.x, ours.y - theirs.y) < 0.25 * max(ours.side, theirs.side))

    def rests(self, picture: Snapshot, largest: float) -> bool:
        """Whether `pose` still holds, because no edge on the person has moved in the model's crop.

        The comparison is with the frame that `pose` came from, so slow motion adds up until it shows.
        An edge may move by a third of a pixel, or by one if the region is much smaller than `largest`.
        """
        if self.missed or self._rested >= _LONGEST_REST:
            return False
        if not self._likeness.holds(picture, slack=1.0 if self.side < 0.7 * largest else 1 / 3):
            self._calm = max(self._calm - 1, 0)
            return False
        self._calm = min(self._calm + 1, 2 * _LONGEST_REST)
        self._rested += 1
        self._velocity[:] = 0
        return True

    def expected(self, frames: int) -> Region | None:
        """Where to look, so many frames after `pose`. None while a lost person is not due."""
        if self.missed and self.missed + 1 not in _RETRIES:
            return None
        last = self.pose.whole_region
        x, y, angle = np.array([last.x, last.y, last.angle]) + self._velocity * min(frames, 8)
        return Region(x, y, last.side, angle)

    def update(self, picture: Snapshot, pose: Pose, frames: int) -> None:
        old, new = self.pose.next_region, pose.next_region
        step = np.array([new.x - old.x, new.y - old.y, old.turn(new)]) / frames
        self._velocity = 0.5 * self._velocity + 0.4 * step
        self.pose, self.missed, self._rested = pose, 0, 0
        self.figure = pose if pose.mask_logits.size else replace(pose, mask_logits=self.figure.mask_logits)
        self._likeness = Likeness(picture, self.figure)


def look_for(
    frames: dict[Track, int], picture: Snapshot, model: BlazePose, outline: bool
) -> dict[Track, Pose]:
    """Those who are found, each so many frames after their last pose. Two may end on one person."""
    regions = {track: region for track, since in frames.items() if (region := track.expected(since))}
    poses = zip(regions, settle(picture, model, [*regions.values()], outline), strict=True)
    return {track: pose for track, pose in poses if pose and (not track.missed or pose.certainty > PERSON)}


def settle(
    picture: Snapshot, model: BlazePose, regions: Sequence[Region], outline: bool
) -> list[Pose | None]:
    """The person who is expected in each region, which is moved if it frames them badly."""
    poses = model.poses(picture, regions, outline)
    improving = list(range(len(poses)))
    for _ in range(2):
        tried, improving = [index for index in improving if _askew(poses[index])], []
        retaken = model.poses(picture, [poses[index].whole_region for index in tried], outline)
        for index, again in zip(tried, retaken, strict=True):
            if again.score * again.certainty >= 0.95 * poses[index].score * poses[index].certainty:
                poses[index] = again
                improving.append(index)
    return [pose if _seen(pose) else None for pose in poses]


def _seen(pose: Pose) -> bool:
    return pose.score > 0.5 and pose.certainty > _FAINTEST


def _askew(pose: Pose) -> bool:
    """Whether there is somebody who would show better in another region."""
    wanted = pose.whole_region
    centred = pose.region.distance(wanted) < _OFF_CENTRE and abs(pose.region.turn(wanted)) < _OFF_ANGLE
    return pose.score >= 0.1 and pose.next_region.side >= 16 and not (centred and _seen(pose))
