"""From one camera, or one still, to takes.

One view says nothing about depth, so the solver is given a second one: the regressor's answer, from the side.
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter
from threadpoolctl import threadpool_limits

from bodycast.body.landmarks import bind
from bodycast.body.model import Body
from bodycast.detect.reading import HALF_SURE
from bodycast.detect.sightings import Sightings
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.motion.cameras import Camera
from bodycast.motion.people.company import follow_people
from bodycast.motion.regressor import SHAPE, Regressor
from bodycast.motion.smplify.contacts import FEET
from bodycast.motion.smplify.fitting import Fit, Fitter
from bodycast.motion.smplify.fusion import answers_of, fuse, locate
from bodycast.motion.smplify.solver import AS_USUAL, Solving
from bodycast.motion.smplify.start import bridged
from bodycast.motion.smplify.state import Motion
from bodycast.motion.sticks import heights, stick_indices
from bodycast.motion.subject import Subject
from bodycast.motion.take import Take
from bodycast.motion.timeline import plain_camera
from bodycast.motion.triangulation import directions
from bodycast.motion.weights import REGRESSOR, Learned
from bodycast.motion.world import clearances, level
from bodycast.progress import Progress, part_of, silent
from bodycast.vectors import length, unit

DEPTH_SPREAD, REPEATS = 0.03, 1 / 3
"""Metres by which the regressor's depths are taken to be off, and seconds for which it errs the same way."""
STEADY = 1.0
"""Seconds over which the distance from the camera is evened out."""
WIDEST = 1.7 / 2.5
"""The angle of somebody 2.5 m away. A picture in which people fill more is taken to be cropped or zoomed."""
_FAR = 1000.0
_FLOOR_SCALES = 0.8, 1.25
"""A floor is believed if it takes a person to be this much smaller or larger at most."""


@threadpool_limits.wrap(limits=1)
def fit_single(
    view: Sightings,
    camera: Camera | None,
    fps: float,
    body: Body,
    learned: Learned,
    person: int | None = 1,
    height: float | None = None,
    solving: Solving = AS_USUAL,
    progress: Progress = silent,
) -> list[Take]:
    """One take for `person`, or for everybody. `height` is the first one's.

    Without a camera an ordinary lens is assumed. A camera's world is kept if its floor is under the person.
    """
    if (regressor := learned.regressor) is None:
        raise BodycastError(f"A fit from one camera needs {REGRESSOR} in the weights folder.")
    progress("Following the people", 0.0)
    camera = camera or usual_camera(view)
    subjects = [each for each in follow_people(camera, view, fps) if clear_frames(each).any()]
    if not subjects:
        raise BodycastError(f"{view.path} shows too little of anybody to fit a body to.")
    if person is not None:
        if person > len(subjects):
            raise BodycastError(f"There is no person {person}: the camera saw {len(subjects)}.")
        subjects = [subjects[person - 1]]
    landmarks = bind(body, view.skeleton, learned.offsets, read_body())
    fitter, takes = Fitter(body, landmarks, learned.prior, [view, view], fps, solving), []
    turn, shift = np.eye(3), np.zeros(3)  # until the first person has shown where the floor is
    for index, subject in enumerate(subjects):
        answers, stature = _answers(view, subject, regressor), None if index else height
        shape = regressed_shape(body, regressor, answers[clear_frames(subject)])
        size = stature / np.ptp(body.rest_vertices(shape)[:, 1]) if stature else 1.0
        start, points = regressed_start(fitter, [camera], subject, answers, shape, size)
        joints = start.pose(size * body.rest_joints(shape))[1] @ turn.T + shift
        grown = _floor_scale(turn[2] @ camera.centre + shift[2], joints, size * clearances(body, shape))
        if grown and not stature:
            start, points = regressed_start(fitter, [camera], subject, answers, shape, grown)
        share = part_of(progress, index / len(subjects), (index + 1) / len(subjects))
        fit = fit_one_view(fitter, camera, subject, start, points, stature, share)
        if not index:
            joints = fit.motion.pose(body.rest_joints(fit.shape))[1]
            turn, shift = level([camera], joints, clearances(body, fit.shape), bool(grown))
        takes.append(fitter.take(fit, [camera], subject, turn, shift))
    return takes


def usual_camera(view: Sightings) -> Camera:
    """At the origin, with a guessed lens."""
    camera, chosen = plain_camera(view), stick_indices(view.skeleton)
    angles = heights(directions(camera, view.keypoints[:, chosen]), view.confidence[:, chosen])
    zoom = max(np.percentile(angles, 75) / WIDEST, 1) if len(angles) else 1
    return replace(camera, matrix=camera.matrix * [zoom, zoom, 1])


def regressed_shape(body: Body, regressor: Regressor, answers: np.ndarray) -> np.ndarray:
    """The middle one of (..., 85) answers. Another body than the regressor's starts from its average."""
    shapes = answers[..., SHAPE].reshape(-1, SHAPE.stop - SHAPE.start)
    shape = np.median(shapes, 0) @ np.eye(shapes.shape[1], body.shape_dirs.shape[2])
    return shape * (body.name == regressor.body)


def regressed_start(
    fitter: Fitter,
    cameras: list[Camera],
    subject: Subject,
    answers: np.ndarray,
    shape: np.ndarray,
    size: float,
) -> tuple[Motion, np.ndarray]:
    """The regressor's motion for a body `size` times as large as `shape`, and its (F, K, 3) landmarks."""
    clear, rest = clear_frames(subject), fitter.body.rest_joints(shape)
    motion = bridged(fuse(cameras, subject[clear], answers[clear]), subject.frames[clear], subject.frames)
    points = size * fitter.landmarks.place(shape, *motion.pose(rest))
    pelvis = locate(cameras, subject[clear], fitter.landmarks.columns, points[clear])
    pelvis = bridged(replace(motion[clear], pelvis=pelvis), subject.frames[clear], subject.frames).pelvis
    if len(cameras) == 1:
        sight = pelvis - cameras[0].centre
        stretches = np.split(length(sight), np.flatnonzero(np.diff(subject.frames) > 1) + 1)
        distance = np.concatenate([_evened(each, STEADY * fitter.fps) for each in stretches])
        pelvis = cameras[0].centre + unit(sight) * distance[:, None]
    return replace(motion, pelvis=pelvis), points + pelvis[:, None]


def fit_one_view(
    fitter: Fitter,
    camera: Camera,
    subject: Subject,
    start: Motion,
    points: np.ndarray,
    height: float | None,
    progress: Progress = silent,
) -> Fit:
    """From what `regressed_start` returned. The fitter must list the view twice."""
    middle, columns = np.median(start.pelvis, 0), fitter.landmarks.columns
    ahead = unit(middle - camera.centre)
    across = unit(np.cross(camera.rotation[1], ahead))
    axes = np.array([ahead, np.cross(-across, ahead), -across])
    lens = np.diag([1000 * _FAR, 1000 * _FAR, 1])
    side = Camera("side", None, lens, np.zeros(8), axes, np.array([0, 0, _FAR]) - axes @ middle)
    both = Subject(
        subject.frames, *(part.repeat(2, 1) for part in (subject.keypoints, subject.confidence, subject.rows))
    )
    both.keypoints[:, 1, columns], both.rows[:, 1] = side.project(points), -1
    alike = np.clip(REPEATS * fitter.fps, 1, len(subject))
    both.confidence[:, 1] = (both.confidence[:, 0] > 0) / (1 + alike * (DEPTH_SPREAD / HALF_SURE) ** 2)
    return fitter.fit_from([camera, side], both, start, height, progress)


def clear_frames(subject: Subject) -> np.ndarray:
    """(F,) whether there are keypoints enough to place a body by."""
    return (subject.confidence > 0).sum((1, 2)) >= 7


def _answers(view: Sightings, subject: Subject, regressor: Regressor) -> np.ndarray:
    """The tracker's, unless it has none or left and right have been mended since."""
    keypoints, confidence = subject.keypoints[:, 0], subject.confidence[:, 0]
    answers = regressor(view.skeleton, keypoints, confidence)[:, None]
    if view.regressed is None:
        return answers
    same = (keypoints == view.keypoints[subject.rows[:, 0]]).all((1, 2))
    return np.where(same[:, None, None], answers_of([view], subject), answers)


def _evened(values: np.ndarray, frames: float) -> np.ndarray:
    """A running median, and then a running straight line."""
    reach = min(int(frames) // 2, (len(values) - 1) // 2)
    if not reach:
        return values
    steps = np.arange(-reach, reach + 1)
    windows = sliding_window_view(median_filter(values, len(steps), mode="nearest"), len(steps))
    means, slopes = windows.mean(1), windows[[0, -1]] @ steps / (steps @ steps)
    return np.r_[means[0] + slopes[0] * steps[:reach], means, means[-1] + slopes[1] * steps[-reach:]]


def _floor_scale(eye: float, joints: np.ndarray, clearance: np.ndarray) -> float | None:
    """How much larger, and so further from a camera `eye` high, a person must be to stand at Z = 0."""
    drop = eye - np.percentile((joints[:, FEET, 2] - clearance[FEET]).min(1), 30)
    return eye / drop if _FLOOR_SCALES[0] * drop < eye < _FLOOR_SCALES[1] * drop else None
