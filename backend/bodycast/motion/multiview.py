"""From keypoints in calibrated cameras to takes."""

import logging
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from bodycast.body.landmarks import bind
from bodycast.body.model import Body
from bodycast.detect.sightings import Sightings
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.motion.cameras import Camera, partners
from bodycast.motion.people.agreement import AGREEING, disagreeing, mismatch
from bodycast.motion.people.association import find_subjects
from bodycast.motion.smplify.fitting import Fit, Fitter
from bodycast.motion.smplify.solver import AS_USUAL, Solving
from bodycast.motion.subject import Subject
from bodycast.motion.tables import best, equal
from bodycast.motion.take import Take
from bodycast.motion.triangulation import robust_triangulation
from bodycast.motion.weights import Learned
from bodycast.motion.world import clearances, find_unit, level, moved, stature
from bodycast.progress import Progress, part_of, silent

_POOR = 0.02
"""Good calibrations give a `mismatch` of 0.005 to 0.012."""
_log = logging.getLogger(__name__)


@threadpool_limits.wrap(limits=1)  # on matrices this small, further threads only spin
def fit_takes(
    cameras: Sequence[Camera],
    views: Sequence[Sightings],
    fps: float,
    body: Body,
    learned: Learned,
    units: str = "metres",
    person: int | None = 1,
    height: float | None = None,
    solving: Solving = AS_USUAL,
    progress: Progress = silent,
) -> list[Take]:
    """One take for `person`, or for everybody. `height` is the first one's."""
    progress("Matching people across the cameras", 0.0)
    subjects, wrong = _subjects(cameras, views, fps, person)
    fitter = Fitter(
        body, bind(body, views[0].skeleton, learned.offsets, read_body()), learned.prior, views, fps, solving
    )
    points = [robust_triangulation(cameras, subject)[0] for subject in subjects]
    size = stature(body, fitter.landmarks, points[0][:, fitter.landmarks.columns])
    unit = find_unit(units, size, height)
    scale = unit or (height or float(np.ptp(body.template[:, 1]))) / size
    if height and not unit:
        shape = fitter.prepare(
            moved(cameras, scale, np.eye(3), np.zeros(3)), subjects[0], scale * points[0], None
        )[1]
        scale *= height / np.ptp(body.rest_vertices(shape)[:, 1])
    cameras = moved(cameras, scale, np.eye(3), np.zeros(3))

    fits = []
    for index, subject in enumerate(subjects):
        share = part_of(progress, 0.1 + 0.9 * index / len(subjects), 0.1 + 0.9 * (index + 1) / len(subjects))
        fits.append(fitter.fit(cameras, subject, scale * points[index], None if index else height, share))
    joints = fits[0].motion[:: len(fits[0].motion) // 1000 + 1].pose(body.rest_joints(fits[0].shape))[1]
    turn, shift = level(cameras, joints, clearances(body, fits[0].shape), bool(unit))
    takes = [
        fitter.take(fit, cameras, subject, turn, shift) for fit, subject in zip(fits, subjects, strict=True)
    ]
    for take, fit in zip(takes, fits, strict=True):
        for view in wrong:
            take.residuals[view] = _miss(cameras[view], views[view], fitter, fit, take.frames)
    return takes


def _subjects(
    cameras: Sequence[Camera], views: Sequence[Sightings], fps: float, person: int | None
) -> tuple[list[Subject], list[int]]:
    """The chosen people, and the views that were left out of them."""
    wrong = disagreeing(cameras, views, fps)
    for view in wrong:
        _log.warning(
            f"The calibration of {cameras[view].name} disagrees with the other cameras, so "
            f"{views[view].path} was left out. The camera may have moved, or this be another's footage."
        )
    trusted = [view.only(slice(0)) if index in wrong else view for index, view in enumerate(views)]
    subjects = find_subjects(cameras, trusted, fps)
    _check_calibration(cameras, trusted, subjects)
    if person is not None and person > len(subjects):
        raise BodycastError(f"There is no person {person}: two cameras or more saw {len(subjects)}.")
    return subjects if person is None else [subjects[person - 1]], wrong


def _check_calibration(
    cameras: Sequence[Camera], views: Sequence[Sightings], subjects: Sequence[Subject]
) -> None:
    # Any two rays pass near each other now and then, so those that matched must do so as a rule.
    used = np.flatnonzero((subjects[0].rows >= 0).any(0)).tolist() if subjects else []
    pairs = (([cameras[a], cameras[b]], [views[a], views[b]]) for a, b in partners(used))
    miss = mismatch([cameras[view] for view in used], [views[view] for view in used]) if used else np.inf
    if miss > AGREEING and not any(mismatch(*pair) <= AGREEING for pair in pairs):
        raise BodycastError(
            f"The cameras ({', '.join(camera.name for camera in cameras)}) do not show the same person in "
            "the same place: check that the calibration is for this footage, and no files are swapped."
        )
    if miss > _POOR:
        _log.warning(
            f"The views miss each other by {miss:.0%} of the person's height, so the fit is rough. "
            "If a calibration was given, the cameras may have moved since: try without it."
        )
    for index, (camera, seen) in enumerate(zip(cameras, views, strict=True)):
        if len(seen.frame) and not any((subject.rows[:, index] >= 0).any() for subject in subjects):
            _log.warning(
                f"Nobody in {seen.path} is where the other cameras see somebody, so it was left out. "
                f"Check the calibration of {camera.name}."
            )


def _miss(camera: Camera, view: Sightings, fitter: Fitter, fit: Fit, frames: np.ndarray) -> float:
    """The residual of a view that was left out, to whoever it shows nearest to the body."""
    instants = view.frame if view.times is None else np.rint(view.times[view.frame] * fitter.fps).astype(int)
    frame, row = equal(frames, instants)
    pixels = camera.project(fit.points[frame]) - view.keypoints[row][:, fitter.landmarks.columns]
    misses = np.median(np.linalg.norm(pixels, axis=-1), -1)
    return float(np.median(misses[best(frame, -misses)])) if len(row) else np.nan
