"""A thread for each camera, and another that decodes for it."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import TypeVar

import cv2

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_AHEAD = 4


class Crew:
    """Threads that all stop at the first failure. Meanwhile `report` is called on the caller's thread."""

    def __init__(self, report: Callable[[], None]) -> None:
        self._report = report
        self.stop = threading.Event()

    def map(
        self, job: Callable[[_Item], _Result], items: Sequence[_Item], together: bool = False
    ) -> list[_Result]:
        """As many at a time as there are cores, or all `together`."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        # Each camera has a thread already, and OpenCV's own would only spin.
        threads = cv2.getNumThreads()
        cv2.setNumThreads(1)
        # Threads that read pictures change the warning filters, and may restore them in the wrong order.
        with warnings.catch_warnings(), ThreadPoolExecutor(len(items) if together else cores) as pool:
            try:
                futures = [pool.submit(job, item) for item in items]
                running = set(futures)
                while running:
                    self._report()
                    finished, running = wait(running, 0.2, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
            except BaseException:
                self.stop.set()
                pool.shutdown(cancel_futures=True)
                raise
            finally:
                cv2.setNumThreads(threads)
        return [future.result() for future in futures]

    def until_stopped(self, items: Iterable[_Item]) -> Iterator[_Item]:
        for item in items:
            if self.stop.is_set():
                raise CancelledError
            yield item


def ahead(items: Iterator[_Item]) -> Generator[_Item, None, None]:
    """The same items, of which another thread keeps a few ready. Close it, to end that thread."""
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, items, None) for _ in range(_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
