"""The part of long footage that a range of frames needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.detect.video.snapshots import Snapshot, snapshots
from bodycast.formats.footage import Footage

_MARGIN = 60
"""Frames before and after the range, for the tracker and the fit to settle in."""


@dataclass(frozen=True)
class Excerpt:
    whole: Footage
    first: int
    stop: int
    """Frame numbers at the nominal rate."""

    @staticmethod
    def around(footage: Footage, first: int, last: int | None) -> "Excerpt":
        stop = footage.count if last is None else min(last + 1 + _MARGIN, footage.count)
        return Excerpt(footage, max(min(first, stop - 1) - _MARGIN, 0), stop)

    @property
    def footage(self) -> Footage:
        """Of a folder, only the excerpt's files."""
        return (
            self.whole
            if self.whole.video
            else replace(self.whole, files=self.whole.files[self.first : self.stop])
        )

    def __len__(self) -> int:
        return self.stop - self.first

    def pictures(self) -> Iterator[tuple[float | None, Snapshot]]:
        fps = self.whole.fps or 1
        # A video's count is an estimate, so one that is wanted to its end is read to its end.
        stop = self.stop if self.stop < self.whole.count else np.inf
        for seconds, picture in snapshots(self.footage, self.first / fps):
            number = self.first if seconds is None else round(seconds * fps)
            if number >= stop:
                return
            if number >= self.first:
                yield seconds, picture

    def entry(self, of_whole: Path) -> Path:
        """Its place in the cache."""
        cut = (self.first, self.stop) != (0, self.whole.count)
        return of_whole.with_stem(f"{of_whole.stem}_{self.first}-{self.stop}") if cut else of_whole

    def in_whole(self, seen: Sightings) -> Sightings:
        """Its sightings as those of the whole footage, whose other frames show nobody."""
        count, times = self.whole.count, seen.times
        if times is not None and (fps := self.whole.fps):
            times = np.concatenate([np.arange(self.first) / fps, times, np.arange(self.stop, count) / fps])
            count = len(times)
        return replace(seen, count=count, times=times, frame=seen.frame + self.first)
