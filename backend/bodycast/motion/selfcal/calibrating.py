"""From everybody that each camera saw to the cameras, or to the reason why there are none."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from threadpoolctl import threadpool_limits

from bodycast.body.landmarks import bind
from bodycast.body.model import Body
from bodycast.detect.sightings import Sightings
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.formats.calibration.rig import listed
from bodycast.formats.calibration.sizes import Size
from bodycast.motion.cameras import Camera
from bodycast.motion.selfcal.attempt import Attempt, best_attempt
from bodycast.motion.selfcal.casting import excerpts, sample
from bodycast.motion.selfcal.judging import faulty, look_alike, widest_angle
from bodycast.motion.selfcal.lenses import first_lenses
from bodycast.motion.selfcal.lifting import example_views, lift
from bodycast.motion.smplify.fitting import Fitter
from bodycast.motion.timeline import Figures
from bodycast.motion.weights import Learned
from bodycast.motion.world import moved
from bodycast.progress import Progress, silent

LEAST_ANGLE = 15
"""Degrees at the person. Closer views give no depth."""
_CAUSES = "show another event, be out of sync, or come from a camera that moved"
_log = logging.getLogger(__name__)


@threadpool_limits.wrap(limits=1)
def calibrate(
    views: Sequence[Sightings],
    sizes: Sequence[Size | None],
    fps: float,
    body: Body,
    learned: Learned,
    height: float | None,
    lenses: Sequence[Camera | None],
    progress: Progress = silent,
) -> list[Camera | None]:
    """Each view's camera, roughly in metres and in any axes. None, with a warning, if it cannot be placed.

    Args:
        views: In sync.
        fps: Of the first view.
        height: Of the person who is seen most. It only sets the scale.
        lenses: Cameras whose intrinsics are known and kept. Their poses are ignored.

    Raises:
        BodycastError: If no two views can be placed, or they are too close together.
    """
    progress("Finding the cameras", 0.0)
    cameras, unknown = first_lenses(views, sizes, lenses), np.array([lens is None for lens in lenses])
    landmarks = bind(body, views[0].skeleton, learned.offsets, read_body())
    figures = sample(cameras, views)
    examples = example_views(body, landmarks, learned.prior, views[0].skeleton)
    clouds = [lift(figures[figures.view == view], examples) for view in range(len(views))]
    # The frames that are fitted lie far apart, so nothing may be smoothed between them.
    fitter = Fitter(body, landmarks, learned.prior, excerpts(views, figures, fps), fps=1)

    wanted = clouds
    while True:
        found = best_attempt(fitter, cameras, unknown, wanted)
        _check(found, views, figures)
        wrong = faulty(found.actors, fitter.views, found.placed)
        if not wrong.any():
            break
        wanted = [cloud[:0] if drop else cloud for cloud, drop in zip(wanted, wrong, strict=True)]
    for view, cloud in compress(zip(views, clouds, strict=True), ~found.placed):
        unlike = f"nobody in it moves as in the other views. It may {_CAUSES}"
        _log.warning(
            f"{view.path} was left out: {unlike if len(cloud) else 'it shows nobody while the others do'}."
        )

    main = found.actors[0]
    scale = height / np.ptp(body.rest_vertices(main.shape)[:, 1]) if height else 1
    cameras = moved(main.problem.evidence.cameras, scale, np.eye(3), np.zeros(3))
    return [
        replace(camera, size=size or (lens.size if lens else None)) if placed else None
        for camera, size, lens, placed in zip(cameras, sizes, lenses, found.placed, strict=True)
    ]


def _check(found: Attempt, views: Sequence[Sightings], figures: Figures) -> None:
    names = [str(view.path) for view in views]
    if not found.actors and look_alike(figures):
        raise BodycastError(
            f"The cameras of {listed(names)} are too close together to tell depth: they show the same "
            "picture of the person, and 60 to 120 degrees apart is best."
        )
    if not found.actors:
        raise BodycastError(
            f"Cannot find the cameras: no two of {listed(names)} show the same person at the same time. "
            f"The footage may {_CAUSES}."
        )
    if (angle := max(map(widest_angle, found.actors))) < LEAST_ANGLE:
        raise BodycastError(
            f"The cameras of {listed([*compress(names, found.placed)])} are too close together to tell "
            f"depth: seen from the person they are about {angle:.0f} degrees apart, and 60 to 120 is best."
        )
