"""One batch from the pictures of several threads, since a GPU takes no longer for a few than for one."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

BUSY = threading.Lock()
"""Held by the one thread that uses the GPU, for whichever network. Apple's allows no more."""


class Batcher:
    """Calls that arrive while the GPU is busy go through together next. None waits for company."""

    def __init__(self, network: Callable[[np.ndarray], list[np.ndarray]]) -> None:
        self._network = network
        self._waiting: deque[tuple[np.ndarray, Future[list[np.ndarray]]]] = deque()

    def __call__(self, pictures: np.ndarray) -> list[np.ndarray]:
        answer: Future[list[np.ndarray]] = Future()
        self._waiting.append((pictures, answer))
        with BUSY:
            if not answer.done():
                self._run([self._waiting.popleft() for _ in range(len(self._waiting))])
        return answer.result()

    def _run(self, calls: list[tuple[np.ndarray, Future[list[np.ndarray]]]]) -> None:
        ends = np.cumsum([len(pictures) for pictures, _ in calls])
        try:
            outputs = self._network(np.concatenate([pictures for pictures, _ in calls]))
        except BaseException as error:
            for _, answer in calls:
                answer.set_exception(error)
        else:
            for (pictures, answer), end in zip(calls, ends, strict=True):
                # Copies, or one kept row would keep the whole batch.
                answer.set_result([output[end - len(pictures) : end].copy() for output in outputs])
