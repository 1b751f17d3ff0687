"""The whole job, once its files are open: keypoints in, takes out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from bodycast.body.model import Body
from bodycast.errors import BodycastError
from bodycast.formats.calibration import Calibration
from bodycast.motion.arranging import Shot, arrange, frame_rate, steady
from bodycast.motion.monocular import fit_single
from bodycast.motion.multiview import fit_takes
from bodycast.motion.smplify.solver import AS_USUAL, Solving
from bodycast.motion.take import Take
from bodycast.motion.weights import Learned
from bodycast.progress import Progress, part_of

_LEAD_IN = 0.3
"""Seconds fitted beyond each end of a frame range, so that its ends are as steady as its middle."""


@dataclass(frozen=True)
class Wishes:
    """As `bodycast.fit` takes them. `person` is None for everybody."""

    person: int | None = 1
    height: float | None = None
    fps: float | None = None
    frames: tuple[int, int | None] = (0, None)
    solving: Solving = AS_USUAL


@threadpool_limits.wrap(limits=1)
def capture(
    given: Sequence[Shot],
    calibration: Calibration | None,
    body: Body,
    learned: Learned,
    wishes: Wishes,
    progress: Progress,
) -> tuple[list[Take], list[Shot]]:
    """The takes, and the shots that they were made from."""
    shots, posed = steady(given), calibration is not None and calibration.posed
    fps = frame_rate(given, shots, wishes.fps)
    shots = arrange(shots, posed, fps, body, learned, wishes.height, part_of(progress, 0.0, 0.3))

    first, last = wishes.frames[0], np.inf if wishes.frames[1] is None else wishes.frames[1]
    views = [shot.view.between(first / fps - _LEAD_IN, last / fps + _LEAD_IN) for shot in shots]
    nobody = BodycastError(
        f"The person is not in that range of frames; {views[0].path} has {views[0].count}."
    )
    if sum(len(view.frame) > 0 for view in views) < min(len(views), 2):
        raise nobody
    rest = wishes.person, wishes.height, wishes.solving, part_of(progress, 0.3, 1.0)
    if len(shots) == 1:
        takes = fit_single(views[0], shots[0].camera, fps, body, learned, *rest)
    else:
        units = calibration.units if calibration and posed else "arbitrary"
        takes = fit_takes(
            [shot.camera for shot in shots if shot.camera], views, fps, body, learned, units, *rest
        )

    offsets = np.array([shot.offset for shot in shots])
    takes = [
        replace(take, poses=take.poses[at], trans=take.trans[at], frames=take.frames[at], offsets=offsets)
        for take in takes
        if (at := (first <= take.frames) & (take.frames <= last)).any()
    ]
    if not takes:
        raise nobody
    return takes, shots
