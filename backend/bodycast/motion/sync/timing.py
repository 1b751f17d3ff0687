"""One clock for all the views."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.errors import BodycastError
from bodycast.motion.cameras import Camera
from bodycast.motion.sync.placing import Placement, place
from bodycast.motion.timeline import evenly_spaced

if TYPE_CHECKING:
    from bodycast.formats.footage import Footage

_NOTICEABLE = 0.2
"""Of a frame. A smaller offset is taken for none."""
_STAGGERED = 0.1
"""Seconds. Once views start this far apart, another that gives no evidence is not taken to be in step."""
_UNRELATED = "its motion matches theirs at no offset, so it may show another event"
_REPEATING = "its motion matches theirs at several offsets, and its sound does not tell which is right"
_STILL = "neither its sound nor its motion tells when it started"

_Verdict = tuple[dict[int, float], dict[int, str]]
"""When each view starts, and for the rest why that is not known."""


@dataclass(frozen=True, eq=False)
class Timing:
    kept: list[int]
    """The views that could be placed, in their order."""
    views: list[Sightings]
    """Those, with `times` on the clock of the first. Its frame n is at n / fps."""

    @property
    def offsets(self) -> list[float]:
        """Seconds on that clock at which each of the `views` starts."""
        return [float(_times(view)[0]) for view in self.views]


def synchronise(
    views: Sequence[Sightings],
    footage: Sequence["Footage"],
    fps: float,
    cameras: Sequence[Camera] | None = None,
) -> Timing:
    """Leaves out, with a warning, the views that it cannot place.

    `footage` is empty for keypoint files, and for views that it has timed before and is to refine.
    """
    stretch = (footage[0].fps or fps) / fps if footage else 1.0
    views = [
        replace(v, times=np.arange(v.count) / fps if v.times is None else v.times * stretch) for v in views
    ]
    starts, causes = _find_starts(views, footage, fps, cameras, stretch)
    for view, cause in causes.items():
        message = f"{views[view].path} cannot be synchronised with {views[min(starts)].path}"
        if len(starts) < 2:
            raise BodycastError(f"{message}: {cause}.")
        logging.getLogger(__name__).warning(f"{message}, so it was left out: {cause}.")
    kept = sorted(starts)
    offsets = [starts[view] - starts[kept[0]] for view in kept]
    timed = [
        _delayed(views[view], offset * (abs(offset) * fps > _NOTICEABLE) - _times(views[view])[0])
        for view, offset in zip(kept, offsets, strict=True)
    ]
    return Timing(kept, [evenly_spaced(timed[0], fps), *timed[1:]])


def _find_starts(
    views: Sequence[Sightings],
    footage: Sequence["Footage"],
    fps: float,
    cameras: Sequence[Camera] | None,
    stretch: float,
) -> _Verdict:
    if len(views) == 1:
        return {0: 0.0}, {}
    videos = [each.video if each.video and each.video.has_sound else None for each in footage]
    heard = []
    if sum(map(bool, videos)) > 1:
        level = dict.fromkeys(range(len(views)), 0.0)
        if cameras and place(views, fps, cameras).delays == level:
            return level, {}
        from bodycast.formats.sound import read_sound  # keypoint files need no decoder
        from bodycast.motion.sync.hearing import LISTENED, listen

        heard = listen([read_sound(video, LISTENED) if video else None for video in videos])
    # Sound can mislead, and so can a calibration, so whatever they leave in doubt is tried without them.
    verdicts = []
    for crews, rig in product([heard, []] if heard else [[]], [cameras, None] if cameras else [None]):
        delays = {view: stretch * delay for crew in crews for view, delay in crew.items()}
        shifted = [_delayed(view, delays.get(index, 0)) for index, view in enumerate(views)]
        verdicts.append(_settle(shifted, place(shifted, fps, rig), crews))
        if not verdicts[-1][1]:
            break
    return min(verdicts, key=lambda verdict: len(verdict[1]))


def _settle(views: Sequence[Sightings], placement: Placement, heard: list[dict[int, float]]) -> _Verdict:
    placed, present = placement.delays, [float(_times(view)[0]) for view in views]
    starts, causes = {view: present[view] + delay for view, delay in placed.items()}, {}
    staggered = np.ptp(list(starts.values())) > _STAGGERED
    for view in sorted(set(range(len(views))) - set(placed)):
        mates = [other for crew in heard if view in crew for other in crew if other in placed]
        unvouched = not (mates or present[view]) and len(views[view].frame)
        if view in placement.ambiguous and (unvouched or view in placement.refuted):
            causes[view] = _REPEATING
        elif view in placement.refuted or (unvouched and staggered):
            causes[view] = _UNRELATED if view in placement.refuted else _STILL
        else:
            starts[view] = present[view] + float(np.median([placed[other] for other in mates or placed]))
    return starts, causes


def _delayed(view: Sightings, seconds: float) -> Sightings:
    return replace(view, times=_times(view) + seconds)


def _times(view: Sightings) -> np.ndarray:
    assert view.times is not None
    return view.times
