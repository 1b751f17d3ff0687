"""The product's solver on a scene, started from the regressor, and how far to believe the result."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.detect.sightings import Sightings
from bodycast.motion.monocular import fit_one_view, regressed_shape, regressed_start
from bodycast.motion.regressor import Regressor
from bodycast.motion.smplify.fitting import Fitter
from bodycast.motion.tables import Table
from bodycast_training.motion.course import Course
from bodycast_training.motion.mannequin import SHAPES, ten
from bodycast_training.motion.scenes import Scene

WORST_MISS = 0.06
"""A fit beyond it teaches nothing. It is about 3 cm, in units of `Framing.size`."""
ALONE = 2.0
"""What a miss in a single view counts for: the body can bend to hide most of it."""
ODDEST_SHAPE = 6.0


@dataclass(frozen=True, eq=False)
class Fits(Table):
    """A row for each instant."""

    poses: np.ndarray
    shapes: np.ndarray
    miss: np.ndarray
    """The keypoints' mean distance from the body's landmarks, over all views. Infinite for an odd body."""

    @staticmethod
    def missing(count: int) -> "Fits":
        return Fits(np.zeros((count, len(JOINT), 3)), np.zeros((count, SHAPES)), np.full(count, np.inf))

    @property
    def good(self) -> np.ndarray:
        return self.miss < WORST_MISS

    def or_better(self, other: "Fits") -> "Fits":
        return Fits.joined([self, other])[np.arange(len(self)) + len(self) * (other.miss < self.miss)]


def fit_scene(scene: Scene, regressor: Regressor, course: Course) -> Fits:
    subject, cameras, answers = scene.subject, list(scene.cameras), scene.answers(regressor)
    nobody = Sightings(Path(), scene.skeleton, None, 0, None, *np.zeros((3, 0)))
    landmarks = course.landmarks[scene.skeleton]
    fitter = Fitter(course.body, landmarks, course.learned.prior, [nobody] * max(len(cameras), 2), 1)
    shape = regressed_shape(course.body, regressor, answers[scene.shown])
    start, points = regressed_start(fitter, cameras, subject, answers, shape, 1)
    if len(cameras) == 1:
        fit = fit_one_view(fitter, cameras[0], subject, start, points, None)
    else:
        fit = fitter.fit_from(cameras, subject, start, None)
    instants, views = scene.shown
    pixels = np.array(
        [cameras[view].project(fit.points[instant]) for instant, view in zip(instants, views, strict=True)]
    )
    keypoints, weights = (
        part[scene.shown][:, landmarks.columns] for part in (subject.keypoints, subject.confidence)
    )
    misses = np.linalg.norm(pixels - keypoints, axis=2) / scene.framing.size[:, None]
    misses *= np.where(np.bincount(instants) == 1, ALONE, 1)[instants, None]
    total, weight = (np.bincount(instants, part.sum(1), len(subject)) for part in (weights * misses, weights))
    sound = np.isfinite(total) & (weight > 0) & (abs(fit.shape).max() < ODDEST_SHAPE)
    miss = np.divide(total, weight, out=np.full(len(subject), np.inf), where=sound)
    return Fits(fit.motion.poses, np.tile(ten(fit.shape), (len(subject), 1)), miss)
