"""Everybody in one camera's frames.

The landmark model looks at everybody on each beat, and more often at those who move fast. The frames in
between are interpolated. Every other beat is a strong one, with masks and a look out for newcomers.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from bodycast.detect.blazepose import BlazePose, Pose
from bodycast.detect.reading import Reader
from bodycast.detect.sightings import Sightings
from bodycast.detect.video.following import Track, Trunk, look_for, settle
from bodycast.detect.video.ledger import Ledger
from bodycast.detect.video.scouting import Scout
from bodycast.detect.video.snapshots import Snapshot
from bodycast.detect.video.stirring import strays
from bodycast.detect.video.trails import Mark, Trail, bent, between, far, way
from bodycast.motion.regressor import Regressor

VERSION = 5
"""Raise it when the same frames give other sightings, so that cached ones are redone."""
_MOST_PEOPLE = 12
_BEATS, _USUAL_FPS, _LONGEST_BEAT = 15, 30, 8
"""Beats a second, the rate of footage that states none, and the most frames in a beat."""
_RECENT_BEATS, _BEAT_BYTES, _LATEST_BYTES = 60, 1_400_000, 32 << 20
_DWARFED = 0.5
"""Of somebody's size. Whoever is smaller is in the background."""


@dataclass(eq=False)
class _Frame:
    """Kept for a second look, and for following a newcomer back to where they came in."""

    number: int
    picture: Snapshot | None
    """Of older frames only on a beat, and coarser."""
    people: list[Trunk] = field(default_factory=list)

    def lacks(self, pose: Pose) -> bool:
        return not any(map(Trunk.of(pose).matches, self.people))


class Tracker:
    def __init__(
        self,
        model: BlazePose,
        reader: Reader,
        regressor: Regressor | None = None,
        fps: float | None = None,
        wanted: int | None = None,
    ) -> None:
        """With only the `wanted` largest people asked for, less time goes on the others."""
        self._model, self._read, self._wanted = model, reader, wanted
        self._stride = min(max(round((fps or _USUAL_FPS) / _BEATS), 1), _LONGEST_BEAT)
        self._ledger = Ledger(regressor, 2 * self._stride)
        self._count = 0
        self._tracks: dict[Track, Trail] = {}
        self._recent: deque[_Frame] = deque(maxlen=_RECENT_BEATS * self._stride)
        self.thorough = True
        """Whether `wanted` made no difference."""

    def follow(self, pictures: Iterable[Snapshot], path: Path = Path()) -> Sightings:
        """The pictures are taken one at a time. `path` names the result."""
        size, scout = None, None
        for picture, following in pairwise(chain(pictures, [None])):
            assert picture
            size, scout = (picture.width, picture.height), scout or Scout(self._model, picture)
            self._add(picture, scout, last=following is None)
        for trail in self._tracks.values():
            self._ledger.close(trail)
        return self._ledger.sightings(path, size, self._count)

    def _add(self, picture: Snapshot, scout: Scout, last: bool) -> None:
        now, (beat, late) = _Frame(self._count, picture), divmod(self._count, self._stride)
        self._count += 1
        self._recent.append(now)
        strong, background = self._strong(now), self._background()
        if strong or last:
            due = list(self._tracks)
        else:
            due = [track for track in (self._hurried() if late else self._tracks) if track not in background]
        self._follow(due, background, picture)
        if strong:
            self._welcome(scout.newcomers(beat, picture, self._known(), last), picture)
        if last and scout.owes:
            known = self._known()
            self.thorough &= self._wanted is None or len(known) < self._wanted
            self._welcome(scout.last_call(picture, known, self._wanted), picture)
        self._forget(max(_LATEST_BYTES // picture.nbytes, self._stride))

    def _strong(self, frame: _Frame) -> bool:
        return frame.number % (2 * self._stride) == 0

    def _known(self) -> list[Pose]:
        return [track.figure for track in self._tracks if not track.missed]

    def _background(self) -> set[Track]:
        """Who is looked at only on strong beats: they are dwarfed by as many people as are wanted.

        Somebody who only passes by, stands still or is cut off at the camera dwarfs nobody.
        """
        shown = [track for track in self._tracks if not track.missed]
        if self._wanted is None or len(shown) <= self._wanted:
            return set()
        leads = [track for track in shown if track.moves and track.pose.inside.all()]

        def dwarfed(track: Track) -> bool:
            larger = [lead for lead in leads if _DWARFED * lead.side > track.side]
            lasting = sum(2 * lead.turns > track.turns for lead in larger)
            return lasting >= (self._wanted or 0) and not any(map(track.near, larger))

        background = set(filter(dwarfed, shown))
        self.thorough &= not background
        return background

    def _hurried(self) -> list[Track]:
        """Who cannot wait for the next beat."""
        if any(track.missed == 1 for track in self._tracks):
            return list(self._tracks)
        shown = {track: trail for track, trail in self._tracks.items() if not track.missed}
        hurried = [track for track, trail in shown.items() if trail.hurried(self._count - 1)]
        # Their neighbours are looked at too, or two tracks could end on one person unnoticed.
        return [track for track in shown if any(map(track.near, hurried))]

    def _follow(self, due: list[Track], background: set[Track], picture: Snapshot) -> None:
        now, back = self._recent[-1], []
        largest = max((track.side for track in self._tracks if not track.missed), default=0)
        poses = {track: track.pose for track in due if track.rests(picture, largest)}
        since = {track: now.number - self._tracks[track].last.number for track in due if track not in poses}
        poses |= look_for(since, picture, self._model, self._strong(now))

        def right(track: Track) -> tuple[int, float]:
            """When two tracks end on one person, the one that came the shorter way keeps them."""
            return track.missed, track.pose.next_region.distance(poses.get(track, track.pose).next_region)

        for track in sorted(due, key=right):
            if not (pose := poses.get(track)) or not now.lacks(pose):
                track.missed += 1
                continue
            mark, trail = self._seen(now, pose), self._tracks[track]
            track.turns += self._strong(now)
            if track.missed:
                back.append((track, mark))
                self._ledger.close(trail)
                self._tracks[track] = Trail(mark)
            elif track in background:
                trail.add(mark, self._fill(trail.last, mark))
            else:
                self._extend(trail, mark, doubtful=trail.surprised_by(mark))
            if track in since:
                track.update(picture, pose, since[track])
        for track, mark in back:
            self._follow_back(track.twin(), mark)

    def _extend(self, trail: Trail, mark: Mark, doubtful: bool) -> None:
        """Fill the frames up to a new look, with another look on the way if that is in doubt."""
        first = trail.last
        span = [self._frame(number) for number in range(first.number, mark.number + 1)]
        span = [frame for frame in span if frame.picture]
        frame = None
        if len(span) > 2:
            frame = span[len(span) // 2] if doubtful else self._stray(trail, mark, span)
        if not frame:
            trail.add(mark, self._fill(first, mark))
            return
        assert frame.picture
        region = first.pose.whole_region.towards(mark.pose.whole_region)
        (pose,) = settle(frame.picture, self._model, [region], outline=False)
        if pose and frame.lacks(pose):
            middle = self._seen(frame, pose)
            crooked = bent(first, middle, mark)
            if not doubtful:
                trail.alarmed(rightly=crooked)
            for end in middle, mark:
                self._extend(trail, end, crooked)
        else:
            trail.add(mark, {} if doubtful else self._fill(first, mark))

    def _stray(self, trail: Trail, mark: Mark, span: list[_Frame]) -> _Frame | None:
        """The frame between two looks in which something darted furthest out, if anything did."""
        pictures = [frame.picture for frame in span if frame.picture]
        shares = strays(pictures, mark.pose.region, way(trail.last, mark))
        return span[1 + np.argmax(shares)] if max(shares) > trail.alarm else None

    def _welcome(self, newcomers: list[Pose], picture: Snapshot) -> None:
        now = self._recent[-1]
        for pose in filter(now.lacks, newcomers):
            track, mark = Track(picture, pose), self._seen(now, pose)
            self._tracks[track] = Trail(mark)
            self._follow_back(track.twin(), mark)

    def _follow_back(self, track: Track, later: Mark) -> None:
        for then in reversed(self._recent):
            if then.number == later.number:
                continue
            if not then.lacks(track.pose) or track.missed > 2:
                return
            if not (earlier := then.picture):
                continue
            if not track.rests(earlier, largest=0):
                frames = later.number - then.number
                if not (found := look_for({track: frames}, earlier, self._model, self._strong(then))):
                    track.missed += 1
                    continue
                track.update(earlier, found[track], frames)
            if then.lacks(track.pose):
                mark = self._seen(then, track.pose)
                if not far(mark, later):
                    self._fill(mark, later)
                later = mark

    def _frame(self, number: int) -> _Frame:
        return self._recent[number - self._count]

    def _seen(self, frame: _Frame, pose: Pose) -> Mark:
        mark = Mark(frame.number, pose, *self._read(pose))
        self._record(mark, looked=True)
        return mark

    def _fill(self, first: Mark, last: Mark) -> dict[int, int]:
        """Record the frames between two looks. Returns the frame of each new row."""
        free = [mark for mark in between(first, last) if self._frame(mark.number).lacks(mark.pose)]
        return {self._record(mark, looked=False): mark.number for mark in free}

    def _record(self, mark: Mark, looked: bool) -> int:
        self._frame(mark.number).people.append(Trunk.of(mark.pose))
        return self._ledger.add(mark, looked)

    def _forget(self, whole: int) -> None:
        """Keep memory within bounds, with the `whole` latest frames as they came."""
        ranked = sorted(self._tracks, key=lambda track: track.claim, reverse=True)
        kept = [track for track in ranked if not track.gone][:_MOST_PEOPLE]
        for track in self._tracks.keys() - kept:
            self._ledger.close(self._tracks[track])
        self._tracks = {track: self._tracks[track] for track in kept}
        if len(self._recent) > whole and (picture := (old := self._recent[-whole - 1]).picture):
            old.picture = None if old.number % self._stride else picture.within(_BEAT_BYTES)
