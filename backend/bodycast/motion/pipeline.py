"""From keypoints in calibrated cameras to takes."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
from threadpoolctl import threadpool_limits

from bodycast.body.landmarks import bind
from bodycast.body.model import Body
from bodycast.detect.sightings import Sightings
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.formats.calibration import turned
from bodycast.motion.agreement import AGREEING, disagreeing, mismatch
from bodycast.motion.association import find_subjects
from bodycast.motion.cameras import Camera
from bodycast.motion.fitting import Fit, Fitter
from bodycast.motion.state import Motion
from bodycast.motion.subject import Subject
from bodycast.motion.take import Take
from bodycast.motion.triangulation import robust_triangulation
from bodycast.motion.weights import Learned
from bodycast.motion.world import find_unit, level, moved, stature
from bodycast.progress import Progress, part_of, silent

_log = logging.getLogger(__name__)


def turn_to_fit(
    cameras: Sequence[Camera], sizes: Sequence[tuple[int, int] | None], views: Sequence[Sightings]
) -> list[Camera]:
    """Cameras whose footage is a quarter turn from their calibration, each turned the way that agrees best."""
    options = [
        [camera] if size in (None, camera.size) else [turned(camera, 1), turned(camera, -1)]
        for camera, size in zip(cameras, sizes, strict=True)
    ]
    misses = [np.zeros(len(each)) for each in options]
    for a, b in combinations(range(len(options)), 2):
        if len(options[a]) + len(options[b]) > 2:
            pairs = [mismatch(pair, [views[a], views[b]]) for pair in product(options[a], options[b])]
            table = np.reshape(pairs, (len(options[a]), -1))
            misses[a], misses[b] = misses[a] + table.min(1), misses[b] + table.min(0)
    return [each[miss.argmin()] for each, miss in zip(options, misses, strict=True)]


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
    progress: Progress = silent,
) -> list[Take]:
    """One take for `person`, or for everybody. `height` is the first one's."""
    progress("Matching people across the cameras", 0.0)
    subjects, trusted = _subjects(cameras, views, fps, person)
    fitter = Fitter(
        body, bind(body, views[0].skeleton, learned.offsets, read_body()), learned.prior, views, fps
    )
    points = [robust_triangulation(cameras, subject)[0] for subject in trusted]
    size = stature(body, fitter.landmarks, points[0][:, fitter.landmarks.columns])
    unit = find_unit(units, size, height)
    scale = unit or (height or float(np.ptp(body.template[:, 1]))) / size
    if height and not unit:
        shape = fitter.prepare(
            moved(cameras, scale, np.eye(3), np.zeros(3)), trusted[0], scale * points[0], None
        )[1]
        scale *= height / np.ptp(body.rest_vertices(shape)[:, 1])
    cameras = moved(cameras, scale, np.eye(3), np.zeros(3))

    fits = []
    for index, subject in enumerate(trusted):
        share = part_of(progress, 0.1 + 0.9 * index / len(trusted), 0.1 + 0.9 * (index + 1) / len(trusted))
        fits.append(fitter.fit(cameras, subject, scale * points[index], None if index else height, share))
    rest = body.rest_joints(fits[0].shape)
    joints = fits[0].motion[:: len(fits[0].motion) // 1000 + 1].pose(rest)[1]
    turn, shift = level(
        cameras, joints, rest[:, 1] - body.rest_vertices(fits[0].shape)[:, 1].min(), bool(unit)
    )

    def take(fit: Fit, subject: Subject) -> Take:
        motion = Motion(fit.motion.pelvis @ turn.T + shift, turn @ fit.motion.facing, fit.motion.angles)
        return Take(
            body,
            fit.shape,
            motion.poses,
            motion.pelvis - body.rest_joints(fit.shape)[0],
            subject.frames,
            fps,
            tuple(moved(cameras, 1, turn, shift)),
            tuple(view.path for view in views),
            fitter.residuals(cameras, subject, fit.points),
        )

    return list(map(take, fits, subjects))


def _subjects(
    cameras: Sequence[Camera], views: Sequence[Sightings], fps: float, person: int | None
) -> tuple[list[Subject], list[Subject]]:
    """The chosen people, and the same without the cameras that cannot be trusted."""
    wrong = disagreeing(cameras, views, fps)
    for view in wrong:
        _log.warning(
            f"The calibration of {cameras[view].name} disagrees with the other cameras, so {views[view].path} "
            "was left out. The camera may have moved, or its footage be another camera's."
        )
    kept = ~np.isin(range(len(cameras)), wrong)
    subjects = find_subjects(cameras, views, fps)
    if not subjects or (len(cameras) == 2 and mismatch(cameras, views) > AGREEING):
        raise BodycastError(
            "The cameras do not show the same person in the same place: check that the calibration belongs "
            "to this footage, that no files are swapped, and that all start at the same moment."
        )
    if person is not None:
        if person > len(subjects):
            raise BodycastError(f"There is no person {person}: two cameras or more saw {len(subjects)}.")
        subjects = [subjects[person - 1]]
    trusted = [
        replace(s, confidence=s.confidence * kept[:, None], rows=np.where(kept, s.rows, -1)) for s in subjects
    ]
    return subjects, trusted
