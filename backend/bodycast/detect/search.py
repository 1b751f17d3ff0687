"""Everybody in a picture. The detector keys on faces, so blind guesses back it up."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bodycast.detect.blazepose import SURE, BlazePose, Pose
from bodycast.detect.crops import Box, Picture, Pyramid, Region

_MAP_SIDE = 384
_SMALLEST_REGION = 48
_LOOKS, _LOOKS_PER_PERSON, _LOOKS_FOR_ANYBODY, _MOST_PEOPLE = 35, 15, 30, 12
"""The search's budget, in runs of the landmark model. The third is extra while nobody is found."""
_PROMISE = (0.0, 0.12, 0.2, 0.28, 0.35, 0.35)
"""The certainty at each look that earns a region the next one."""
PERSON = 0.42
"""The certainty that it takes to count as somebody."""


@dataclass(frozen=True)
class _Candidate:
    pose: Pose
    mask: np.ndarray
    """Of the whole picture, `_MAP_SIDE` long."""


def find_people(rgb: np.ndarray, model: BlazePose, wanted: int = 1) -> list[Pose]:
    """People by falling area, leaving out figures much too small to be among the first `wanted`."""
    looks = _LOOKS + _LOOKS_PER_PERSON * min(wanted, _MOST_PEOPLE)
    search = Search(Pyramid(rgb), model, wanted, looks, _LOOKS_FOR_ANYBODY)
    search.detect()
    search.guess()
    return search.found


def windows(
    picture: Picture, side: float, angle: float, step: tuple[float, float] = (0.7, 0.7), overhang: float = 0
) -> list[Region]:
    """Squares over the picture, central ones first. Step and overhang are shares of `side`."""

    def offsets(length: int, share: float, overhang: float) -> np.ndarray:
        reach = max(length / 2 - side * (0.5 - overhang), 0)
        gaps = int(np.ceil(2 * reach / (side * share) - 0.5))
        return np.linspace(-reach, reach, gaps + 1) if gaps > 0 else np.zeros(1)

    # People are narrower than they are tall, so they stand nearer to the sides than to the top.
    columns, rows = offsets(picture.width, step[0], 2 * overhang), offsets(picture.height, step[1], overhang)
    grid = sorted(((x, y) for x in columns for y in rows), key=lambda offset: np.hypot(*offset))
    return [Region((picture.width - 1) / 2 + x, (picture.height - 1) / 2 + y, side, angle) for x, y in grid]


class Search:
    """Spends `looks` runs of the landmark model, and `extra` ones while nobody is found or `known`."""

    def __init__(
        self,
        picture: Picture,
        model: BlazePose,
        wanted: int,
        looks: float,
        extra: int = 0,
        known: Iterable[Pose] = (),
    ) -> None:
        self._picture, self._model, self._wanted = picture, model, wanted
        self._whole = Box(0, 0, picture.width, picture.height)
        self._map_size = self._whole.fitted(_MAP_SIDE)
        self.looks, self._extra, self._given = looks, extra, list(known)
        self.people = [_Candidate(pose, self._mask(pose)) for pose in self._given]

    @property
    def found(self) -> list[Pose]:
        """The people who were not known, largest first."""
        return [person.pose for person in self.people if all(person.pose is not old for old in self._given)]

    def detect(self, angle: float = 0.0, zooms: int = 3, lean: float = np.pi) -> None:
        """Follow the heads that the detector sees in ever smaller windows, turned by `angle`.

        Those of people who lean from that angle by more than `lean` are passed over.
        """
        longest = self._whole.longest
        for zoom, largest in ((1, 20), (2, 1.2), (4, 0.5))[:zooms]:
            if self.matters(largest * longest):
                self.detect_in(windows(self._picture, longest / zoom, angle), largest * longest, lean)

    def detect_in(self, squares: list[Region], largest: float = np.inf, lean: float = np.pi) -> None:
        if not squares:
            return
        detections = [
            (score, region)
            for window, heads in zip(
                squares, self._model.detections(self._picture, squares, 0.45), strict=True
            )
            for score, region in heads
            if abs(window.turn(region)) <= lean
        ]
        detections.sort(key=lambda found: -found[0])
        for region in [region for _, region in detections if region.side < largest][:12]:
            self.follow(region)

    def guess(self, angle: float = 0.0) -> None:
        """Follow ever smaller squares all over the picture, turned by `angle`."""
        for side in self._whole.longest / np.array([0.9, 1.5, 2.5, 4]):
            for region in windows(self._picture, side, angle, step=(0.3, 0.4), overhang=0.15):
                if not self._outgrown(side) and not self.covers(region):
                    self.follow(region)

    def matters(self, side: float) -> bool:
        """Whether somebody in a region of this size could be among the wanted."""
        if len(self.people) < self._wanted:
            return side >= _SMALLEST_REGION
        return side >= 0.62 * min(self.people[self._wanted - 1].pose.region.side, self._whole.longest)

    def _outgrown(self, side: float) -> bool:
        """Whether the wanted are all known well, and anybody larger would have filled a larger square."""
        poses = [person.pose for person in self.people[: self._wanted] if person.pose.certainty > SURE]
        return len(poses) == self._wanted and side < 0.8 * min(poses[-1].region.side, self._whole.longest)

    def covers(self, region: Region) -> bool:
        """Whether the middle of `region` lies on somebody who is known well."""
        column, row = (self._whole.relative(np.array([region.x, region.y])) * self._map_size).astype(int)
        return any(person.pose.certainty > SURE and person.mask[row, column] for person in self.people)

    def follow(self, region: Region) -> None:
        """Let the model move the region until it rests on a person, loses them or meets a known one."""
        best: Pose | None = None
        for look, promise in enumerate(_PROMISE):
            spent = self.looks <= (0 if self.people else -self._extra)
            if spent or not self.matters(region.side * (1.3 if look else 1)) or self._known(region):
                break
            self.looks -= 1
            pose = self._model.pose(self._picture, region, outline=look > 0)
            certainty = pose.certainty
            if pose.score < (0.2 if look else 0.02) or certainty < promise:
                break
            moved = pose.whole_region
            if look and pose.score > 0.8 and certainty > (best.certainty if best else PERSON):
                best = pose
            if look and certainty > SURE and region.distance(moved) < 0.06:
                break
            region = moved
        if best:
            self._add(best)

    def _known(self, region: Region) -> bool:
        sure = (person.pose.next_region for person in self.people if person.pose.certainty > SURE)
        return any(np.hypot(known.x - region.x, known.y - region.y) < 0.06 * known.side for known in sure)

    def _mask(self, pose: Pose) -> np.ndarray:
        return pose.logits(self._whole, self._map_size) > 0

    def _add(self, pose: Pose) -> None:
        """Keep `pose` unless it is a worse view of somebody known."""
        mask = self._mask(pose)
        others = []
        for known in self.people:
            if (mask & known.mask).sum() < 0.6 * min(mask.sum(), known.mask.sum()):
                others.append(known)
            elif known.pose.certainty * known.mask.sum() ** 0.25 >= pose.certainty * mask.sum() ** 0.25:
                return
        if mask.any():
            others.append(_Candidate(pose, mask))
            self.people = sorted(others, key=lambda person: -int(person.mask.sum()))
