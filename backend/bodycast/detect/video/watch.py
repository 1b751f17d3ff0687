"""Everybody in every camera's footage, from the cache or else from a tracker for each camera."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bodycast.detect.blazepose import BlazePose, Pose
from bodycast.detect.crops import Picture, Region
from bodycast.detect.reading import Reader
from bodycast.detect.sightings import Sightings
from bodycast.detect.video import cache
from bodycast.detect.video.excerpts import Excerpt
from bodycast.detect.video.snapshots import Snapshot
from bodycast.detect.video.steadiness import Glimpses
from bodycast.detect.video.threads import Crew, ahead
from bodycast.detect.video.tracking import Tracker
from bodycast.devices import run_with_gpu
from bodycast.downloads import blazepose_folder
from bodycast.formats.footage import Footage
from bodycast.motion.regressor import Regressor
from bodycast.progress import Progress, part_of, silent

if TYPE_CHECKING:
    import torch

_STAGE = "Finding keypoints"


def watch(
    footage: Sequence[Footage],
    reader: Reader,
    progress: Progress = silent,
    regressor: Regressor | None = None,
    frames: tuple[int, int | None] = (0, None),
    people: int | None = None,
    device: str | None = None,
) -> list[Sightings]:
    """The sightings of each camera, at least from the first to the last of `frames`.

    If only the largest few `people` are wanted, the others may be followed less closely.
    `progress` is called on this thread, and may raise to stop the work.
    """
    hashing = Crew(lambda: progress("Reading the footage", 0.0))
    entries = hashing.map(
        lambda own: cache.entry_for(hashing.until_stopped(cache.contents(own)), reader, regressor), footage
    )
    cameras = [
        _Camera(Excerpt.around(own, *frames), entry, people)
        for own, entry in zip(footage, entries, strict=True)
    ]
    if missing := [camera for camera in cameras if not camera.recall()]:
        folder, furthest = blazepose_folder(part_of(progress, 0.0, 0.02)), 0.0

        def report() -> None:
            nonlocal furthest  # A GPU's memory may run out, and the CPU start again.
            done = sum(len(each.times) for each in missing) / sum(len(each.excerpt) for each in missing)
            furthest = max(furthest, min(done, 1))
            progress(_STAGE, 0.02 + 0.98 * furthest)

        def work(gpu: "torch.device | None") -> None:
            report()
            crew, waiting = Crew(report), [camera for camera in missing if not camera.seen]
            model = _Stoppable(folder, gpu or "cpu", crew.stop)
            # A GPU takes the looks of all cameras together.
            crew.map(
                lambda camera: camera.follow(model, reader, regressor, crew), waiting, together=bool(gpu)
            )

        run_with_gpu(device, work)
    progress(_STAGE, 1.0)
    return [camera.seen for camera in cameras if camera.seen]


class _Camera:
    def __init__(self, excerpt: Excerpt, entry: Path, people: int | None) -> None:
        self.excerpt, self._entry, self._people = excerpt, entry, people
        self.seen: Sightings | None = None
        self.times: list[float | None] = []
        """Of the frames so far."""

    def recall(self) -> bool:
        """Whether the cache has what is wanted, or more."""
        for entry in self._entry, self.excerpt.entry(self._entry):
            for people in None, self._people:
                self.seen = self.seen or cache.load(cache.for_people(entry, people), self.excerpt.whole)
        return self.seen is not None

    def follow(self, model: BlazePose, reader: Reader, regressor: Regressor | None, crew: Crew) -> None:
        footage, glimpses, self.times = self.excerpt.whole, Glimpses(), []

        def pictures() -> Iterator[Snapshot]:
            for seconds, picture in crew.until_stopped(decoded):
                glimpses.add(seconds, picture)
                yield picture
                self.times.append(seconds)

        tracker = Tracker(model, reader, regressor, footage.fps, self._people)
        with closing(ahead(self.excerpt.pictures())) as decoded:
            seen = tracker.follow(pictures(), footage.path)
        seen = replace(seen, times=np.array(self.times) if footage.video else None)
        self.seen = self.excerpt.in_whole(replace(seen, camera_moves=glimpses.moving(seen)))
        entry = cache.for_people(self.excerpt.entry(self._entry), None if tracker.thorough else self._people)
        cache.save(entry, self.seen)


class _Stoppable(BlazePose):
    """One frame can take seconds, when the whole picture is searched."""

    def __init__(self, folder: Path, device: "str | torch.device", stop: threading.Event) -> None:
        super().__init__(folder, device)
        self._stop = stop

    def poses(self, picture: Picture, regions: Sequence[Region], outline: bool = True) -> list[Pose]:
        if self._stop.is_set():
            raise CancelledError
        return super().poses(picture, regions, outline)
