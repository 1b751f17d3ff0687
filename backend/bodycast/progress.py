"""How long jobs report to whoever started them."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is happening now, and the finished share of the job from 0 to 1."""


def silent(stage: str, fraction: float) -> None:
    """The progress callback for callers that show none."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a step that takes the whole job from `start` to `end`."""
    return lambda stage, fraction: progress(stage, start + (end - start) * fraction)
