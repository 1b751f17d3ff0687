"""How long jobs report to whoever started them."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is happening now, and the finished share of the job from 0 to 1."""


def silent(stage: str, fraction: float) -> None:
    """The progress callback for callers that show none."""
