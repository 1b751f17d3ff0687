"""Everybody in one camera's frames."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from bodycast.detect.blazepose import KEYPOINTS, BlazePose, Pose
from bodycast.detect.crops import Pyramid
from bodycast.detect.following import Track, Trunk
from bodycast.detect.reading import Reader
from bodycast.detect.scouting import Scout
from bodycast.detect.sightings import Sightings, Silhouette
from bodycast.motion.regressor import NUMBERS, Regressor

VERSION = 3
"""Raise it when the same frames give other sightings, so that cached ones are redone."""
_MOST_PEOPLE = 12
_RECENT_FRAMES, _RECENT_BYTES = 120, 48 << 20
_SILHOUETTE_STEP, _MOST_SILHOUETTES = 8, 100


def track(
    frames: Iterable[np.ndarray],
    model: BlazePose,
    reader: Reader,
    path: Path = Path(),
    regressor: Regressor | None = None,
) -> Sightings:
    """The people in (H, W, 3) uint8 RGB frames, which are taken one at a time. `path` names the result."""
    tracker = _Tracker(model, reader, regressor)
    for rgb in frames:
        tracker.add(rgb)
    return tracker.sightings(path)


@dataclass(frozen=True, eq=False)
class _Recent:
    """A frame kept for following a newcomer back to where they came in."""

    number: int
    jpeg: np.ndarray
    people: list[Trunk]


class _Tracker:
    def __init__(self, model: BlazePose, reader: Reader, regressor: Regressor | None) -> None:
        self._model, self._read, self._regressor = model, reader, regressor
        self._scout: Scout | None = None
        self._size: tuple[int, int] | None = None
        self._count = 0
        self._tracks: list[Track] = []
        self._recent: deque[_Recent] = deque(maxlen=_RECENT_FRAMES)
        self._rows: list[tuple[int, np.ndarray, np.ndarray]] = []
        self._regressed: list[np.ndarray] = []
        self._silhouettes: dict[int, Silhouette] = {}
        self._step = _SILHOUETTE_STEP

    def add(self, rgb: np.ndarray) -> None:
        picture = Pyramid(rgb)
        self._size = picture.width, picture.height
        self._scout = self._scout or Scout(self._model, picture)
        now = _Recent(self._count, cv2.imencode(".jpg", rgb, (cv2.IMWRITE_JPEG_QUALITY, 92))[1], [])
        self._follow(picture, now)
        known = [track.pose for track in self._tracks if not track.missed]
        for pose in self._scout.newcomers(now.number, picture, known):
            if _is_new(pose, now):
                self._record(pose, now)
                self._tracks.append(Track(picture, pose))
                self._follow_back(picture, pose)
        self._tracks = sorted(self._tracks, key=lambda track: track.claim, reverse=True)[:_MOST_PEOPLE]
        self._recent.append(now)
        while sum(recent.jpeg.nbytes for recent in self._recent) > _RECENT_BYTES:
            self._recent.popleft()
        self._count += 1
        if self._count > self._step * _MOST_SILHOUETTES:
            self._step *= 2
            kept = self._silhouettes.items()
            self._silhouettes = {row: each for row, each in kept if self._rows[row][0] % self._step == 0}

    def sightings(self, path: Path) -> Sightings:
        order = sorted(range(len(self._rows)), key=lambda row: self._rows[row][0])
        rows = [self._rows[row] for row in order]
        return Sightings(
            path,
            "blazepose",
            self._size,
            self._count,
            times=None,
            frame=np.array([row[0] for row in rows], int),
            keypoints=np.array([row[1] for row in rows], float).reshape(-1, KEYPOINTS, 2),
            confidence=np.array([row[2] for row in rows], float).reshape(-1, KEYPOINTS),
            silhouettes={
                new: self._silhouettes[old] for new, old in enumerate(order) if old in self._silhouettes
            },
            regressed=np.reshape(self._regressed, (-1, NUMBERS))[order] if self._regressor else None,
        )

    def _follow(self, picture: Pyramid, now: _Recent) -> None:
        looks = []
        largest = max((track.pose.next_region.side for track in self._tracks if not track.missed), default=0)
        for track in self._tracks:
            rests = track.rests(picture, largest)
            if pose := track.pose if rests else track.look(picture, self._model):
                looks.append((track, pose, rests))
            else:
                track.update(picture, None)
        # When two tracks end on one person, the one that came the shorter way keeps them.
        looks.sort(key=lambda look: (look[0].missed, look[0].pose.next_region.distance(look[1].next_region)))
        for track, pose, rests in looks:
            if not _is_new(pose, now):
                track.update(picture, None)
                continue
            self._record(pose, now)
            if track.missed:
                self._follow_back(picture, pose)
            if not rests:
                track.update(picture, pose)
        self._tracks = [track for track in self._tracks if not track.gone]

    def _follow_back(self, picture: Pyramid, pose: Pose) -> None:
        track = Track(picture, pose)
        for then in reversed(self._recent):
            if not _is_new(track.pose, then) or track.missed > 2:
                return
            picture = Pyramid(np.asarray(cv2.imdecode(then.jpeg, cv2.IMREAD_COLOR)))
            if not track.rests(picture, largest=0):
                track.update(picture, track.look(picture, self._model))
            if not track.missed and _is_new(track.pose, then):
                self._record(track.pose, then)

    def _record(self, pose: Pose, frame: _Recent) -> None:
        frame.people.append(Trunk.of(pose))
        if frame.number % self._step == 0:
            self._silhouettes[len(self._rows)] = Silhouette(pose.region, pose.mask_logits > 0)
        keypoints, confidence = self._read(pose)
        self._rows.append((frame.number, keypoints, confidence))
        if self._regressor:
            self._regressed.append(self._regressor.look(pose, keypoints, confidence))


def _is_new(pose: Pose, frame: _Recent) -> bool:
    return not any(map(Trunk.of(pose).matches, frame.people))
