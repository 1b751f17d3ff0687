"""One subject's keypoints to a body: first guess, shape, motion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodycast.body.landmarks import Landmarks
from bodycast.body.model import Body
from bodycast.body.prior import PosePrior
from bodycast.detect.reading import to_spreads
from bodycast.detect.sightings import Sightings
from bodycast.detect.skeletons import LIMBS
from bodycast.motion.cameras import Camera
from bodycast.motion.evidence import Evidence
from bodycast.motion.shape import fit_shape
from bodycast.motion.silhouettes import Outline
from bodycast.motion.solver import Problem, solve, unseen_angles
from bodycast.motion.start import first_guess
from bodycast.motion.state import Motion
from bodycast.motion.subject import Subject
from bodycast.motion.tables import blocks
from bodycast.progress import Progress, silent

SHAPE_FRAMES, OUTLINED_FRAMES, MOST_OUTLINES = 20, 6, 24
_VAGUE = {"hip": 1.6, "head_top": 2.0}
"""Other detectors' confidences say whether a point is there. These are harder to place than that suggests."""


@dataclass(frozen=True, eq=False)
class Fit:
    shape: np.ndarray
    motion: Motion
    points: np.ndarray
    """(F, K, 3) the landmarks."""


@dataclass(frozen=True, eq=False)
class Fitter:
    """Everything that the people of one recording share."""

    body: Body
    landmarks: Landmarks
    prior: PosePrior
    views: Sequence[Sightings]
    fps: float

    def prepare(
        self, cameras: Sequence[Camera], subject: Subject, points: np.ndarray, height: float | None
    ) -> tuple[Problem, np.ndarray, Motion]:
        """The problem, the shape and a first guess. `points` are the subject's triangulated keypoints."""
        landmarks, columns = self.landmarks, self.landmarks.columns
        start = first_guess(self.body, landmarks, self.prior, points[:, columns], subject.frames, self.fps)
        spreads = to_spreads(subject.confidence[..., columns])
        if self.views[0].skeleton != "blazepose":
            spreads *= [
                _VAGUE.get(name.removeprefix("left_").removeprefix("right_"), 1) for name in landmarks.names
            ]
        evidence = Evidence.of(cameras, subject.keypoints[:, :, columns], spreads, start.pelvis)
        unseen = unseen_angles(evidence.seen.any(1), landmarks.bones, self.fps)
        problem = Problem(self.body, landmarks, self.prior, evidence, unseen)
        some, outlines = self._sample(cameras, subject, np.isfinite(points[:, columns, 0]).sum(1))
        shape, posed = fit_shape(problem[some], start[some], outlines, height)
        noise = evidence[some].noise(problem.points(shape, posed))
        return replace(problem, evidence=evidence.loosened(noise)), shape, start

    def fit(
        self,
        cameras: Sequence[Camera],
        subject: Subject,
        points: np.ndarray,
        height: float | None,
        progress: Progress = silent,
    ) -> Fit:
        problem, shape, start = self.prepare(cameras, subject, points, height)
        motion = solve(problem, shape, start, subject.frames, self.fps, progress)
        return Fit(
            shape, motion, np.vstack([problem.points(shape, motion[at]) for at in blocks(len(motion), 2048)])
        )

    def residuals(self, cameras: Sequence[Camera], subject: Subject, points: np.ndarray) -> np.ndarray:
        """Each camera's median distance in pixels over the limb keypoints; NaN if it has none."""
        limbs = [self.landmarks.names.index(name) for name in LIMBS]
        columns = np.take(self.landmarks.columns, limbs)
        medians = np.full(len(cameras), np.nan)
        for view, camera in enumerate(cameras):
            if (seen := subject.confidence[:, view, columns] > 0).any():
                misses = camera.project(points[:, limbs][seen]) - subject.keypoints[:, view, columns][seen]
                medians[view] = np.median(np.linalg.norm(misses, axis=1))
        return medians

    def _sample(
        self, cameras: Sequence[Camera], subject: Subject, known: np.ndarray
    ) -> tuple[np.ndarray, list[Outline]]:
        """Well-seen frames from all over the take, and the silhouettes in some of them."""
        masked = np.transpose(
            [
                np.isin(rows, [*view.silhouettes])
                for rows, view in zip(subject.rows.T, self.views, strict=True)
            ]
        )
        clear = known >= 0.8 * np.percentile(known[known > 0], 75)
        outlined = _spread(np.flatnonzero(clear & masked.any(1)), OUTLINED_FRAMES)
        some = np.union1d(outlined, _spread(np.flatnonzero(clear), SHAPE_FRAMES - len(outlined)))
        outlines = [
            Outline(
                int(np.searchsorted(some, frame)),
                cameras[view],
                self.views[view].silhouettes[subject.rows[frame, view]],
            )
            for frame in outlined
            for view in np.flatnonzero(masked[frame])
        ]
        return some, [outlines[index] for index in _spread(np.arange(len(outlines)), MOST_OUTLINES)]


def _spread(values: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(values))
    return values[((np.arange(count) + 0.5) * len(values) / max(count, 1)).astype(int)]
