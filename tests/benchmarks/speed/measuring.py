"""CPU time, wall time and peak memory of a piece of work, with every process that it starts."""

import multiprocessing
import os
import resource
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import Any

import psutil

_SAMPLE_SECONDS = 0.025
SLACK = 1.25
"""How much more than in proportion a larger input may cost, and still count as linear."""


@dataclass
class Result:
    case: str
    arguments: dict[str, Any] = field(default_factory=dict)
    count: int = 1
    """How many of `unit` the work holds. Times are given for one."""
    unit: str = ""
    limits: dict[str, float] = field(default_factory=dict)
    """The most that each of `figures` may be."""
    job: str = ""
    way: str = ""
    figures: dict[str, float] = field(default_factory=dict)
    """`cpu` and `wall` in seconds, `peak` in GB, and `mm` from the CPU's result."""
    stages: dict[str, float] = field(default_factory=dict)
    """CPU seconds."""
    note: str = ""
    span: tuple[float, float] = (0, 0)

    @property
    def missed(self) -> list[str]:
        return [name for name, limit in self.limits.items() if not self.figures[name] <= limit]

    def hold_to(self, smaller: "Result", times: float = 1) -> None:
        """Limits the CPU time for each unit to `times` that of a smaller input."""
        linear = SLACK * times * smaller.figures["cpu"]
        self.limits = self.limits | {"cpu": min(linear, self.limits.get("cpu", linear))}


def _ended_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _cpu_seconds() -> float:
    total = time.process_time() + _ended_children()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(child.cpu_times()[:4])
    return total


@contextmanager
def timing(result: Result) -> Iterator[Callable[..., None]]:
    """Fills in the result's times. Yields a progress callback, which divides them into stages."""
    marks, start = [("Starting", _cpu_seconds())], time.monotonic()

    def progress(stage: str, fraction: float = 0) -> None:
        if stage != marks[-1][0]:
            marks.append((stage, _cpu_seconds()))

    yield progress
    result.span, spent = (start, time.monotonic()), Counter[str]()
    for (stage, begin), (_, end) in zip(marks, [*marks[1:], ("", _cpu_seconds())], strict=True):
        spent[stage] += (end - begin) / result.count
    result.figures |= {"cpu": spent.total(), "wall": (result.span[1] - start) / result.count}
    result.stages = dict(spent) if len(spent) > 1 else {}


def _watch(pid: int, running: Callable[[], bool]) -> list[tuple[float, float]]:
    """Moments, each with the GB that a process and its descendants then held."""
    samples, root = [], psutil.Process(pid)
    while running():
        with suppress(psutil.Error):
            family = root, *root.children(recursive=True)
            samples.append((time.monotonic(), sum(each.memory_info().rss for each in family) / 1e9))
        time.sleep(_SAMPLE_SECONDS)
    return samples


def _set_peak(result: Result, samples: list[tuple[float, float]]) -> None:
    start, end = result.span[0] - 2 * _SAMPLE_SECONDS, result.span[1] + _SAMPLE_SECONDS
    result.figures["peak"] = max((size for moment, size in samples if start <= moment <= end), default=0)


def in_new_process(session: Callable[..., list[Result]], *arguments: Any) -> list[Result]:
    """Runs a function that uses `timing`. Its memory is watched from here, so that this costs it nothing."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pid, future = pool.submit(os.getpid).result(), pool.submit(session, *arguments)
        samples = _watch(pid, lambda: not future.done())
    for result in future.result():
        _set_peak(result, samples)
    return future.result()


def as_command(result: Result, command: Sequence[object], status: int = 0) -> str:
    """Fills in the result's figures, and returns what the command printed. It must exit with `status`."""
    with TemporaryFile("w+") as log:
        before, start = _ended_children(), time.monotonic()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        samples = _watch(process.pid, lambda: process.poll() is None)
        result.span = start, time.monotonic()
        log.seek(0)
        printed = log.read()
    if process.returncode != status:
        raise RuntimeError(f"{result.case} exited with {process.returncode}: {printed[-2000:]}")
    spent = {"cpu": _ended_children() - before, "wall": result.span[1] - start}
    result.figures |= {name: seconds / result.count for name, seconds in spent.items()}
    result.way = result.way or "command"
    _set_peak(result, samples)
    return printed
