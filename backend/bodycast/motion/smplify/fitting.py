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
from bodycast.motion.smplify.evidence import Evidence
from bodycast.motion.smplify.fusion import answers_of, fuse, locate
from bodycast.motion.smplify.shape import fit_shape
from bodycast.motion.smplify.silhouettes import Outline
from bodycast.motion.smplify.solver import AS_USUAL, Solving, solve
from bodycast.motion.smplify.start import first_guess, shows_trunk
from bodycast.motion.smplify.state import Motion
from bodycast.motion.smplify.terms import Problem, unseen_angles
from bodycast.motion.subject import Subject
from bodycast.motion.tables import blocks
from bodycast.motion.take import Take
from bodycast.motion.world import moved, stature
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
    solving: Solving = AS_USUAL

    def prepare(
        self, cameras: Sequence[Camera], subject: Subject, points: np.ndarray, height: float | None
    ) -> tuple[Problem, np.ndarray, Motion]:
        """The problem, the shape and a first guess. `points` are the subject's triangulated keypoints."""
        points = points[:, self.landmarks.columns]
        start = self._start(cameras, subject, points)
        return *self.pose_problem(cameras, subject, start, np.isfinite(points[..., 0]).sum(1), height), start

    def pose_problem(
        self,
        cameras: Sequence[Camera],
        subject: Subject,
        start: Motion,
        known: np.ndarray,
        height: float | None,
    ) -> tuple[Problem, np.ndarray]:
        """The problem and the shape, from any start. `known` counts the landmarks that place each frame."""
        landmarks, columns = self.landmarks, self.landmarks.columns
        spreads = to_spreads(subject.confidence[..., columns])
        if self.views[0].skeleton != "blazepose":
            spreads *= [
                _VAGUE.get(name.removeprefix("left_").removeprefix("right_"), 1) for name in landmarks.names
            ]
        evidence = Evidence.of(cameras, subject.keypoints[:, :, columns], spreads, start.pelvis)
        unseen = unseen_angles(evidence.seen.max(1), landmarks.bones, self.fps)
        problem = Problem(self.body, landmarks, self.prior, evidence, unseen)
        some, outlines = self._sample(cameras, subject, known)
        shape, posed = fit_shape(problem[some], start[some], outlines, height)
        noise = evidence[some].noise(problem.points(shape, posed))
        return replace(problem, evidence=evidence.loosened(noise)), shape

    def fit(
        self,
        cameras: Sequence[Camera],
        subject: Subject,
        points: np.ndarray,
        height: float | None,
        progress: Progress = silent,
    ) -> Fit:
        return self._solved(*self.prepare(cameras, subject, points, height), subject.frames, progress)

    def fit_from(
        self,
        cameras: Sequence[Camera],
        subject: Subject,
        start: Motion,
        height: float | None,
        progress: Progress = silent,
    ) -> Fit:
        """As `fit`, from a given start and without triangulation."""
        known = (subject.confidence[..., self.landmarks.columns] > 0).sum((1, 2))
        problem, shape = self.pose_problem(cameras, subject, start, known, height)
        return self._solved(problem, shape, start, subject.frames, progress)

    def _solved(
        self, problem: Problem, shape: np.ndarray, start: Motion, frames: np.ndarray, progress: Progress
    ) -> Fit:
        motion = solve(problem, shape, start, frames, self.fps, self.solving, progress)
        return Fit(
            shape, motion, np.vstack([problem.points(shape, motion[at]) for at in blocks(len(motion), 2048)])
        )

    def take(
        self, fit: Fit, cameras: Sequence[Camera], subject: Subject, turn: np.ndarray, shift: np.ndarray
    ) -> Take:
        """In the world that `bodycast.motion.world.level` chose."""
        motion = Motion(fit.motion.pelvis @ turn.T + shift, turn @ fit.motion.facing, fit.motion.angles)
        return Take(
            self.body,
            fit.shape,
            motion.poses,
            motion.pelvis - self.body.rest_joints(fit.shape)[0],
            subject.frames,
            self.fps,
            tuple(moved(cameras, 1, turn, shift)),
            tuple(view.path for view in self.views[: len(cameras)]),
            self.residuals(cameras, subject, fit.points),
            np.zeros(len(cameras)),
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

    def _start(self, cameras: Sequence[Camera], subject: Subject, points: np.ndarray) -> Motion:
        """From the triangulated landmarks, and from the regressor wherever they are missing."""
        body, landmarks, angles = self.body, self.landmarks, None
        if all(view.regressed is not None for view in self.views):
            poses = fuse(cameras, subject, answers_of(self.views, subject))
            angles, lone = poses.angles, ~shows_trunk(landmarks, points)
            if lone.any() and not lone.all():
                size = stature(body, landmarks, points) / np.ptp(body.template[:, 1])
                own = size * landmarks.place(
                    0 * body.joint_dirs[0, 0], *poses[lone].pose(body.joint_template)
                )
                points = points.copy()
                points[lone] = own + locate(cameras, subject[lone], landmarks.columns, own)[:, None]
        return first_guess(body, landmarks, self.prior, points, subject.frames, self.fps, angles)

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
            for view in np.flatnonzero(masked[frame]).tolist()
        ]
        return some, [outlines[index] for index in _spread(np.arange(len(outlines)), MOST_OUTLINES)]


def _spread(values: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(values))
    return values[((np.arange(count) + 0.5) * len(values) / max(count, 1)).astype(int)]
