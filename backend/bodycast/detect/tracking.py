"""Everybody in one camera's frames.

The landmark model looks at everybody on each beat, and more often at those who move fast. The frames in
between are interpolated.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path

import cv2
import numpy as np

from bodycast.detect.blazepose import KEYPOINTS, BlazePose, Pose
from bodycast.detect.crops import Pyramid
from bodycast.detect.following import Track, Trunk, settle
from bodycast.detect.reading import Reader
from bodycast.detect.scouting import Scout
from bodycast.detect.sightings import Sightings, Silhouette
from bodycast.detect.trails import Mark, Trail, bent, between, far
from bodycast.motion.regressor import NUMBERS, Regressor

VERSION = 4
"""Raise it when the same frames give other sightings, so that cached ones are redone."""
_MOST_PEOPLE, _BATCH = 12, 32
_BEATS, _USUAL_FPS, _LONGEST_BEAT = 15, 30, 8
"""Beats a second, the rate of footage that states none, and the most frames in a beat."""
_RECENT_BEATS, _JPEG_BYTES, _RAW_BYTES = 60, 48 << 20, 64 << 20
_SILHOUETTE_STEP, _MOST_SILHOUETTES = 8, 100


def track(
    frames: Iterable[np.ndarray],
    model: BlazePose,
    reader: Reader,
    path: Path = Path(),
    regressor: Regressor | None = None,
    fps: float | None = None,
) -> Sightings:
    """The people in (H, W, 3) uint8 RGB frames, which are taken one at a time. `path` names the result."""
    stride = min(max(round((fps or _USUAL_FPS) / _BEATS), 1), _LONGEST_BEAT)
    tracker = _Tracker(model, reader, regressor, stride)
    for rgb, following in pairwise(chain(frames, [None])):
        assert rgb is not None
        tracker.add(rgb, last=following is None)
    return tracker.sightings(path)


@dataclass(eq=False)
class _Frame:
    """Kept for a second look, and for following a newcomer back to where they came in."""

    number: int
    raw: Pyramid | None
    """Of the latest frames only."""
    jpeg: np.ndarray | None = None
    """Of those on a beat."""
    people: list[Trunk] = field(default_factory=list)

    def picture(self) -> Pyramid | None:
        if self.raw or self.jpeg is None:
            return self.raw
        return Pyramid(np.asarray(cv2.imdecode(self.jpeg, cv2.IMREAD_COLOR)))

    def lacks(self, pose: Pose) -> bool:
        return not any(map(Trunk.of(pose).matches, self.people))


class _Tracker:
    def __init__(self, model: BlazePose, reader: Reader, regressor: Regressor | None, stride: int) -> None:
        self._model, self._read, self._regressor, self._stride = model, reader, regressor, stride
        self._scout: Scout | None = None
        self._size: tuple[int, int] | None = None
        self._count = 0
        self._tracks: dict[Track, Trail] = {}
        self._trails: list[Trail] = []
        self._recent: deque[_Frame] = deque(maxlen=_RECENT_BEATS * stride)
        self._rows: list[tuple[int, np.ndarray, np.ndarray]] = []
        self._regressed: list[np.ndarray] = []
        self._unregressed: list[Mark] = []
        self._silhouettes: dict[int, Silhouette] = {}
        self._step = stride * -(-_SILHOUETTE_STEP // stride)

    def add(self, rgb: np.ndarray, last: bool) -> None:
        picture = Pyramid(rgb)
        now, (beat, late) = _Frame(self._count, picture), divmod(self._count, self._stride)
        self._count += 1
        self._size = picture.width, picture.height
        self._recent.append(now)
        self._follow(self._due() if late and not last else list(self._tracks), picture)
        if not late:
            self._scout = self._scout or Scout(self._model, picture, still=last)
            known = [track.pose for track in self._tracks if not track.missed]
            for pose in self._scout.newcomers(beat, picture, known):
                if now.lacks(pose):
                    self._begin(Track(picture, pose), mark := self._seen(now, pose))
                    self._follow_back(picture, mark)
            now.jpeg = cv2.imencode(".jpg", rgb, (cv2.IMWRITE_JPEG_QUALITY, 92))[1]
        self._forget(max(_RAW_BYTES // rgb.nbytes, self._stride))

    def sightings(self, path: Path) -> Sightings:
        self._regress()
        keypoints = np.array([row[1] for row in self._rows], float).reshape(-1, KEYPOINTS, 2)
        for trail in self._trails:
            if trail.filled:
                keypoints[[*trail.filled]] = trail.curve()
        order = sorted(range(len(self._rows)), key=lambda row: self._rows[row][0])
        rows = [self._rows[row] for row in order]
        return Sightings(
            path,
            "blazepose",
            self._size,
            self._count,
            times=None,
            frame=np.array([row[0] for row in rows], int),
            keypoints=keypoints[order],
            confidence=np.array([row[2] for row in rows], float).reshape(-1, KEYPOINTS),
            silhouettes={
                new: self._silhouettes[old] for new, old in enumerate(order) if old in self._silhouettes
            },
            regressed=np.reshape(self._regressed, (-1, NUMBERS))[order] if self._regressor else None,
        )

    def _due(self) -> list[Track]:
        """Who cannot wait for the next beat."""
        if any(track.missed == 1 for track in self._tracks):
            return list(self._tracks)
        hurried = [
            track
            for track, trail in self._tracks.items()
            if not track.missed and trail.hurried(self._count - 1)
        ]
        # Their neighbours are looked at too, or two tracks could end on one person unnoticed.
        return [track for track in self._tracks if not track.missed and any(map(track.near, hurried))]

    def _follow(self, due: list[Track], picture: Pyramid) -> None:
        now, looks, back = self._recent[-1], [], []
        largest = max((track.pose.next_region.side for track in self._tracks if not track.missed), default=0)
        for track in due:
            rests, frames = track.rests(picture, largest), now.number - self._tracks[track].last.number
            if pose := track.pose if rests else track.look(picture, self._model, frames):
                looks.append((track, pose, frames))
            else:
                track.missed += 1
        # When two tracks end on one person, the one that came the shorter way keeps them.
        looks.sort(key=lambda look: (look[0].missed, look[0].pose.next_region.distance(look[1].next_region)))
        for track, pose, frames in looks:
            if not now.lacks(pose):
                track.missed += 1
                continue
            mark, trail = self._seen(now, pose), self._tracks[track]
            if track.missed:
                back.append(mark)
                self._begin(track, mark)
            else:
                self._extend(trail, mark, doubtful=trail.surprised_by(mark))
            if pose is not track.pose:
                track.update(picture, pose, frames)
        for mark in back:
            self._follow_back(picture, mark)

    def _begin(self, track: Track, mark: Mark) -> None:
        self._tracks[track] = Trail(mark)
        self._trails.append(self._tracks[track])

    def _extend(self, trail: Trail, mark: Mark, doubtful: bool) -> None:
        """Fill the frames up to a new look. If the way there is in doubt, look again half way."""
        first = trail.last
        if not doubtful or mark.number - first.number < 2:
            trail.filled |= self._fill(first, mark)
            trail.add(mark)
            return
        frame = self._recent[(first.number + mark.number) // 2 - self._count]
        assert frame.raw
        pose = settle(frame.raw, self._model, first.pose.whole_region.towards(mark.pose.whole_region))
        if pose and frame.lacks(pose):
            middle = self._seen(frame, pose)
            for end in middle, mark:
                self._extend(trail, end, bent(first, middle, mark))
        else:
            trail.add(mark)

    def _follow_back(self, picture: Pyramid, later: Mark) -> None:
        track = Track(picture, later.pose)
        for then in reversed(self._recent):
            if then.number == later.number:
                continue
            if not then.lacks(track.pose) or track.missed > 2:
                return
            if not (earlier := then.picture()):
                continue
            frames = later.number - then.number
            if not track.rests(earlier, largest=0):
                if not (pose := track.look(earlier, self._model, frames)):
                    track.missed += 1
                    continue
                track.update(earlier, pose, frames)
            if then.lacks(track.pose):
                mark = self._seen(then, track.pose)
                if not far(mark, later):
                    self._fill(mark, later)
                later = mark

    def _seen(self, frame: _Frame, pose: Pose) -> Mark:
        if frame.number % self._step == 0:
            self._silhouettes[len(self._rows)] = Silhouette(pose.region, pose.mask_logits > 0)
        mark = Mark(frame.number, pose, *self._read(pose))
        self._record(mark)
        return mark

    def _fill(self, first: Mark, last: Mark) -> dict[int, int]:
        """Record the frames between two looks. Returns the frame of each new row."""
        rows = {}
        for mark in between(first, last):
            if self._recent[mark.number - self._count].lacks(mark.pose):
                rows[len(self._rows)] = mark.number
                self._record(mark)
        return rows

    def _record(self, mark: Mark) -> None:
        self._recent[mark.number - self._count].people.append(Trunk.of(mark.pose))
        self._rows.append((mark.number, mark.keypoints, mark.confidence))
        if self._regressor:
            self._unregressed.append(mark)
        if len(self._unregressed) == _BATCH:
            self._regress()

    def _regress(self) -> None:
        if self._regressor and (marks := self._unregressed):
            keypoints, confidence = (
                np.array([m.keypoints for m in marks]),
                np.array([m.confidence for m in marks]),
            )
            self._regressed.extend(
                self._regressor.looks([mark.pose for mark in marks], keypoints, confidence)
            )
            self._unregressed = []

    def _forget(self, raw: int) -> None:
        """Keep memory within bounds, with the `raw` latest frames as they came."""
        ranked = sorted(
            (track for track in self._tracks if not track.gone), key=lambda track: track.claim, reverse=True
        )
        self._tracks = {track: self._tracks[track] for track in ranked[:_MOST_PEOPLE]}
        if len(self._recent) > raw:
            self._recent[-raw - 1].raw = None
        while (
            sum(frame.jpeg.nbytes for frame in self._recent if frame.jpeg is not None) > _JPEG_BYTES
            and len(self._recent) > raw
        ):
            self._recent.popleft()
        if self._count > self._step * _MOST_SILHOUETTES:
            self._step *= 2
            kept = self._silhouettes.items()
            self._silhouettes = {row: each for row, each in kept if self._rows[row][0] % self._step == 0}
