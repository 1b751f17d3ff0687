"""Everybody that one camera saw, whether our detector or another found them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bodycast.detect.crops import Region


@dataclass(frozen=True, eq=False)
class Silhouette:
    region: Region
    mask: np.ndarray
    """(S, S) bool over `region`."""


@dataclass(frozen=True, eq=False)
class Sightings:
    """One row for each person in each frame. Nothing says which rows show the same person."""

    path: Path
    skeleton: str
    """A key of `bodycast.detect.skeletons.SKELETONS`."""
    size: tuple[int, int] | None
    """Width and height of the pictures as they are shown. Keypoint files do not say."""
    count: int
    """Of frames, with or without people."""
    times: np.ndarray | None
    """(count,) seconds since the first frame. Only videos say."""
    frame: np.ndarray
    """(N,) from 0, never falling."""
    keypoints: np.ndarray
    """(N, K, 2) pixels, always finite."""
    confidence: np.ndarray
    """(N, K) from 0 to 1. A keypoint that is missing, or outside the picture, has 0."""
    silhouettes: dict[int, Silhouette] = field(default_factory=dict)
    """For a few of the rows."""
    regressed: np.ndarray | None = None
    """(N, 85) from `bodycast.motion.regressor`, if it was asked."""
    camera_moves: bool = False
    """As far as the background tells."""

    def __post_init__(self) -> None:
        assert self.regressed is None or len(self.regressed) == len(self.frame)

    def only(self, rows: np.ndarray | slice) -> "Sightings":
        """These rows, without silhouettes."""
        kept = {name: getattr(self, name)[rows] for name in ("frame", "keypoints", "confidence")}
        regressed = None if self.regressed is None else self.regressed[rows]
        return replace(self, silhouettes={}, regressed=regressed, **kept)

    def between(self, start: float, end: float) -> "Sightings":
        """The rows from `start` to `end` on the clock of `times`."""
        assert self.times is not None
        first, stop = np.searchsorted(self.times[self.frame], [start, end]).tolist()
        silhouettes = {row - first: each for row, each in self.silhouettes.items() if first <= row < stop}
        return replace(self.only(slice(first, stop)), silhouettes=silhouettes)
