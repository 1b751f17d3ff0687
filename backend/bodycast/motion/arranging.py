"""Which views can be used, when each started, and where its camera stood."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from bodycast.body.model import Body
from bodycast.detect.sightings import Sightings
from bodycast.errors import BodycastError
from bodycast.formats.calibration import turned
from bodycast.motion.cameras import Camera, partners
from bodycast.motion.people.agreement import mismatch
from bodycast.motion.selfcal import calibrate
from bodycast.motion.sync import synchronise
from bodycast.motion.weights import Learned
from bodycast.progress import Progress, part_of

if TYPE_CHECKING:
    from bodycast.formats.footage import Footage

USUAL_FPS = 30.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Shot:
    """All that is known about one camera."""

    view: Sightings
    footage: "Footage | None"
    size: tuple[int, int] | None
    camera: Camera | None

    @property
    def offset(self) -> float:
        return 0.0 if self.view.times is None else float(self.view.times[0])


def steady(shots: Sequence[Shot]) -> list[Shot]:
    """Without the cameras that move. A lone one stays, since its take follows the person all the same."""
    moved = [shot for shot in shots if shot.view.camera_moves]
    names = ", ".join(str(shot.view.path) for shot in moved)
    if moved and len(shots) == 1:
        _log.warning(f"The camera moves in {names}, so the person's path through the room is not right.")
        return list(shots)
    if moved and len(shots) - len(moved) < 2:
        raise BodycastError(f"The camera moves in {names}, which leaves fewer than two that stand still.")
    for shot in moved:
        _log.warning(f"The camera moves in {shot.view.path}, so it was left out.")
    return [shot for shot in shots if shot not in moved]


def frame_rate(given: Sequence[Shot], kept: Sequence[Shot], fps: float | None) -> float:
    """That of the first video kept. `fps` replaces that of the first one given, as for slow motion."""
    stored, rate = (
        next((s.footage.fps for s in shots if s.footage and s.footage.fps), None) for shots in (given, kept)
    )
    if stored and rate:
        return (fps or stored) * (rate / stored)
    if not fps and kept[0].view.count > 1:
        _log.warning(f"The footage has no frame rate, so {USUAL_FPS:g} fps was assumed.")
    return fps or USUAL_FPS


def arrange(
    shots: Sequence[Shot],
    posed: bool,
    fps: float,
    body: Body,
    learned: Learned,
    height: float | None,
    progress: Progress,
) -> list[Shot]:
    """The shots on one clock. Cameras that are not `posed` already are found from the people."""
    footage = [shot.footage for shot in shots if shot.footage]
    if len(shots) == 1:
        sized = replace(shots[0], view=replace(shots[0].view, size=shots[0].size))
        return _timed([sized], footage, fps, False)
    progress("Synchronising the cameras", 0.0)
    if posed and not any(map(_sideways, shots)):
        return _timed(shots, footage, fps, True)
    shots = _timed(shots, footage, fps, False)
    if posed:
        return _timed(_placed(shots, turn_to_fit(shots)), [], fps, True)
    views, sizes, lenses = ([getattr(shot, name) for shot in shots] for name in ("view", "size", "camera"))
    shots = _placed(
        shots, calibrate(views, sizes, fps, body, learned, height, lenses, part_of(progress, 0.2, 0.9))
    )
    return _timed(shots, [], fps, True)


def turn_to_fit(shots: Sequence[Shot]) -> list[Camera]:
    """Cameras whose footage is a quarter turn from their calibration are turned the way that agrees best."""
    options = [
        [turned(shot.camera, quarters) for quarters in ((1, -1) if _sideways(shot) else (0,))]
        for shot in shots
        if shot.camera
    ]
    misses = [np.zeros(len(each)) for each in options]
    for a, b in partners([*range(len(options))]):
        if len(options[a]) + len(options[b]) > 2:
            pairs = [
                mismatch(pair, [shots[a].view, shots[b].view]) for pair in product(options[a], options[b])
            ]
            table = np.reshape(pairs, (len(options[a]), -1))
            misses[a], misses[b] = misses[a] + table.min(1), misses[b] + table.min(0)
    return [each[miss.argmin()] for each, miss in zip(options, misses, strict=True)]


def _sideways(shot: Shot) -> bool:
    return shot.camera is not None and shot.size not in (None, shot.camera.size)


def _placed(shots: Sequence[Shot], cameras: Sequence[Camera | None]) -> list[Shot]:
    return [replace(shot, camera=camera) for shot, camera in zip(shots, cameras, strict=True) if camera]


def _timed(shots: Sequence[Shot], footage: Sequence["Footage"], fps: float, posed: bool) -> list[Shot]:
    cameras = [shot.camera for shot in shots if shot.camera] if posed else None
    timing = synchronise([shot.view for shot in shots], footage, fps, cameras)
    return [replace(shots[index], view=view) for index, view in zip(timing.kept, timing.views, strict=True)]
