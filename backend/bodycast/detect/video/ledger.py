"""The rows of one camera's sightings, as the tracker finds them."""

from pathlib import Path

import numpy as np

from bodycast.detect.blazepose import KEYPOINTS
from bodycast.detect.sightings import Sightings, Silhouette
from bodycast.detect.video.trails import Mark, Trail
from bodycast.motion.regressor import NUMBERS, Regressor

_BATCH = 32
_SILHOUETTE_STEP, _MOST_SILHOUETTES = 8, 100


class Ledger:
    def __init__(self, regressor: Regressor | None, outlined: int) -> None:
        """Poses have masks in one of `outlined` frames."""
        self._regressor = regressor
        self._frames: list[int] = []
        self._keypoints: list[np.ndarray] = []
        self._confidence: list[np.ndarray] = []
        self._regressed: list[np.ndarray] = []
        self._unregressed: list[Mark] = []
        self._silhouettes: dict[int, Silhouette] = {}
        self._step = outlined * -(-_SILHOUETTE_STEP // outlined)

    def add(self, mark: Mark, looked: bool) -> int:
        """Returns the new row."""
        row, pose = len(self._frames), mark.pose
        self._frames.append(mark.number)
        self._keypoints.append(mark.keypoints)
        self._confidence.append(mark.confidence)
        while mark.number >= self._step * _MOST_SILHOUETTES:
            self._step *= 2
            kept = self._silhouettes.items()
            self._silhouettes = {old: each for old, each in kept if self._frames[old] % self._step == 0}
        if looked and mark.number % self._step == 0 and pose.mask_logits.size:
            self._silhouettes[row] = Silhouette(pose.region, pose.mask_logits > 0)
        if self._regressor:
            self._unregressed.append(mark)
        if len(self._unregressed) == _BATCH:
            self._regress()
        return row

    def close(self, trail: Trail) -> None:
        """Move the rows between its looks onto a smooth curve."""
        for row, keypoints in trail.curve():
            self._keypoints[row] = keypoints

    def sightings(self, path: Path, size: tuple[int, int] | None, count: int) -> Sightings:
        self._regress()
        order = np.argsort(self._frames, kind="stable")
        outlined = self._silhouettes
        return Sightings(
            path,
            "blazepose",
            size,
            count,
            times=None,
            frame=np.array(self._frames, int)[order],
            keypoints=np.array(self._keypoints, float).reshape(-1, KEYPOINTS, 2)[order],
            confidence=np.array(self._confidence, float).reshape(-1, KEYPOINTS)[order],
            silhouettes={new: outlined[old] for new, old in enumerate(order.tolist()) if old in outlined},
            regressed=np.reshape(self._regressed, (-1, NUMBERS))[order] if self._regressor else None,
        )

    def _regress(self) -> None:
        if self._regressor and (marks := self._unregressed):
            latest = np.array(self._keypoints[-len(marks) :]), np.array(self._confidence[-len(marks) :])
            self._regressed.extend(self._regressor.looks([mark.pose for mark in marks], *latest))
            self._unregressed = []
