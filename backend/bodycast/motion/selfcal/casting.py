"""The few frames of a few people from which the cameras are refined."""

from collections.abc import Sequence

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.motion.association import find_subjects
from bodycast.motion.cameras import Camera
from bodycast.motion.fitting import Fitter
from bodycast.motion.selfcal.adjusting import Actor
from bodycast.motion.start import shows_trunk
from bodycast.motion.timeline import Figures
from bodycast.motion.triangulation import robust_triangulation

_REACH = 3
"""Frames on either side of a sampled instant, over which people are followed."""
_NOMINAL_FPS = 15
"""Told this rate, association takes such a short stretch for a real visit."""
_MOST_PEOPLE = 4


def excerpts(views: Sequence[Sightings], figures: Figures, fps: float) -> list[Sightings]:
    """The views with only the rows around the sampled figures, so that the work is the same for any take."""
    result = []
    for index, view in enumerate(views):
        faster = 1.0
        if view.times is not None and views[0].times is not None and view.count > 1:
            faster = (view.count - 1) / np.ptp(view.times) / fps
        reach, sampled = max(round(_REACH * faster), _REACH), view.frame[figures.row[figures.view == index]]
        result.append(view.only(np.isin(view.frame, sampled[:, None] + np.arange(-reach, reach + 1))))
    return result


def cast(fitter: Fitter, cameras: Sequence[Camera], frames: int) -> list[Actor]:
    """The most prominent people in the fitter's views, with about this many frames between them."""
    subjects = find_subjects(cameras, fitter.views, _NOMINAL_FPS)
    usable = [np.flatnonzero((subject.rows >= 0).sum(1) >= 2) for subject in subjects]
    worth = np.array([((s.rows[at] >= 0).sum() - len(at)) for s, at in zip(subjects, usable, strict=True)])
    chosen = np.argsort(-worth, kind="stable")[:_MOST_PEOPLE]
    actors = []
    for index in chosen[worth[chosen] > 0.1 * worth.max(initial=0)]:
        count = min(len(usable[index]), int(np.ceil(frames * worth[index] / worth[chosen].sum())))
        subject = subjects[index][usable[index][np.linspace(0, len(usable[index]) - 1, count).astype(int)]]
        points = robust_triangulation(cameras, subject)[0]
        if (placed := shows_trunk(fitter.landmarks, points[:, fitter.landmarks.columns])).any():
            actors.append(Actor(*fitter.prepare(cameras, subject[placed], points[placed], None)))
    return actors
