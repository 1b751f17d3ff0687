"""Rendering on all cores, with one studio in each process."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import cv2
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bodycast_training.people.library import Library
from bodycast_training.render.studio import Studio


@cache
def studio_of(assets: tuple[Path, ...]) -> Studio:
    cv2.setNumThreads(1)
    return Studio(Library(assets))


def _one_thread() -> None:
    """The workers already fill the cores."""
    threadpool_limits(1)


def render_all(work: Callable[[Any], None], jobs: Sequence[Any], workers: int | None) -> None:
    """Each job is one person."""
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _one_thread) as pool:
        for _ in tqdm(pool.map(work, jobs), "Rendering", len(jobs), unit="person", mininterval=2):
            pass
