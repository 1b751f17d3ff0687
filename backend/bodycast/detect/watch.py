"""Everybody in every camera's footage, from the cache or else from a tracker on each core."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from bodycast.detect import cache
from bodycast.detect.blazepose import BlazePose, Pose
from bodycast.detect.crops import Pyramid, Region
from bodycast.detect.excerpts import Excerpt
from bodycast.detect.reading import Reader
from bodycast.detect.sightings import Sightings
from bodycast.detect.steadiness import Glimpses
from bodycast.detect.tracking import track
from bodycast.downloads import blazepose_folder
from bodycast.formats.footage import Footage
from bodycast.motion.regressor import Regressor
from bodycast.progress import Progress, part_of, silent

_T = TypeVar("_T")
_STAGE = "Finding keypoints"


def watch(
    footage: Sequence[Footage],
    reader: Reader,
    progress: Progress = silent,
    regressor: Regressor | None = None,
    wanted: tuple[int, int | None] = (0, None),
) -> list[Sightings]:
    """The sightings of each camera, at least from the first to the last frame `wanted`.

    `progress` is called on this thread, and may raise to stop the work.
    """
    excerpts = [Excerpt.around(each, *wanted) for each in footage]
    stop = threading.Event()

    def entry(camera: int) -> Path:
        return cache.entry_for(_until(stop, cache.contents(footage[camera])), reader, regressor)

    entries = _on_threads(entry, range(len(footage)), stop, lambda: progress("Reading the footage", 0.0))
    seen = {}
    for camera, whole in entries.items():
        if found := cache.load(whole, footage[camera]) or cache.load(
            excerpts[camera].entry(whole), footage[camera]
        ):
            seen[camera] = found
    if missing := [camera for camera in entries if camera not in seen]:
        folder = blazepose_folder(part_of(progress, 0.0, 0.02))
        times: dict[int, list[float | None]] = {camera: [] for camera in missing}

        def frames(camera: int, glimpses: Glimpses) -> Iterator[np.ndarray]:
            for seconds, rgb in _until(stop, excerpts[camera].frames()):
                glimpses.add(seconds, rgb)
                yield rgb
                times[camera].append(seconds)

        def follow(camera: int) -> Sightings:
            own, glimpses, model = footage[camera], Glimpses(), _Stoppable(folder, stop)
            sightings = track(frames(camera, glimpses), model, reader, own.path, regressor, own.fps)
            if own.video:
                sightings = replace(sightings, times=np.array(times[camera]))
            sightings = replace(sightings, camera_moves=glimpses.moving(sightings))
            sightings = excerpts[camera].in_whole(sightings)
            cache.save(excerpts[camera].entry(entries[camera]), sightings)
            return sightings

        def report() -> None:
            done = sum(map(len, times.values())) / sum(excerpts[n].stop - excerpts[n].first for n in missing)
            progress(_STAGE, 0.02 + 0.98 * min(done, 1))

        seen |= _on_threads(follow, missing, stop, report)
    progress(_STAGE, 1.0)
    return [seen[camera] for camera in entries]


class _Stoppable(BlazePose):
    """One frame can take seconds, when the whole picture is searched."""

    def __init__(self, folder: Path, stop: threading.Event) -> None:
        super().__init__(folder)
        self._stop = stop

    def pose(self, picture: Pyramid, region: Region) -> Pose:
        if self._stop.is_set():
            raise CancelledError
        return super().pose(picture, region)


def _until(stop: threading.Event, items: Iterable[_T]) -> Iterator[_T]:
    for item in items:
        if stop.is_set():
            raise CancelledError
        yield item


def _on_threads(
    job: Callable[[int], _T], cameras: Iterable[int], stop: threading.Event, report: Callable[[], None]
) -> dict[int, _T]:
    """Each camera's result. The first failure, here or on a thread, sets `stop` and is raised."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Each camera has a thread already, and OpenCV's own would only spin.
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    # Threads that read pictures change the warning filters, and may restore them in the wrong order.
    with warnings.catch_warnings(), ThreadPoolExecutor(cores) as pool:
        try:
            futures = {camera: pool.submit(job, camera) for camera in cameras}
            running = set(futures.values())
            while running:
                report()
                finished, running = wait(running, 0.2, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
        except BaseException:
            stop.set()
            pool.shutdown(cancel_futures=True)
            raise
        finally:
            cv2.setNumThreads(threads)
    return {camera: future.result() for camera, future in futures.items()}
