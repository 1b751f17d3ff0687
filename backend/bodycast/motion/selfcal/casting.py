"""The few frames of a few people from which the cameras are refined."""

from collections.abc import Sequence

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.motion.cameras import Camera
from bodycast.motion.people.association import find_subjects
from bodycast.motion.selfcal.adjusting import Actor
from bodycast.motion.smplify.fitting import Fitter
from bodycast.motion.smplify.start import shows_trunk
from bodycast.motion.timeline import Figures, sample_figures
from bodycast.motion.triangulation import robust_triangulation

INSTANTS, _CANDIDATES = 20, 400
_MOST_COVER = 3
"""Where the views take turns at seeing people, up to this many times more frames are used."""
_REACH = 3
"""Frames on either side of a sampled instant, over which people are followed."""
_NOMINAL_FPS = 15
"""Told this rate, association takes such a short stretch for a real visit."""
_MOST_PEOPLE = 4


def sample(cameras: Sequence[Camera], views: Sequence[Sightings]) -> Figures:
    """Everybody at a bounded number of instants."""
    figures = sample_figures(cameras, views, _CANDIDATES)
    shows = np.zeros((_CANDIDATES, len(views)), bool)
    shows[figures.frame, figures.view] = True
    return figures[np.isin(figures.frame, _covering(shows, INSTANTS))]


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
    """The people who are seen most in the fitter's views, with about this many frames for each view."""
    subjects = [s[(s.rows >= 0).sum(1) >= 2] for s in find_subjects(cameras, fitter.views, _NOMINAL_FPS)]
    worth = np.array([(subject.rows >= 0).sum() - len(subject) for subject in subjects])
    chosen = np.argsort(-worth, kind="stable")[:_MOST_PEOPLE]
    actors = []
    for index in chosen[worth[chosen] > 0.1 * worth.max(initial=0)]:
        subject = subjects[index]
        subject = subject[_covering(subject.rows >= 0, frames * worth[index] / worth[chosen].sum())]
        points = robust_triangulation(cameras, subject)[0]
        if (placed := shows_trunk(fitter.landmarks, points[:, fitter.landmarks.columns])).any():
            actors.append(Actor(*fitter.prepare(cameras, subject[placed], points[placed], None)))
    return actors


def _covering(shows: np.ndarray, each: float) -> np.ndarray:
    """Rows of (F, V) `shows` from all over, among which every view has about `each` if it can."""
    need = (shows / np.maximum(shows.sum(0), each)).max(1, initial=0)
    total = np.cumsum(need * each * min(1, _MOST_COVER / max(need.sum(), 1)))
    return np.flatnonzero(np.diff(np.ceil(total - 1e-6), prepend=0))
