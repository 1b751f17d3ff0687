"""What is assumed of a lens until the people say otherwise."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.errors import BodycastError
from bodycast.formats.calibration import camera_names, turned
from bodycast.formats.calibration.rig import listed, pinhole
from bodycast.formats.calibration.sizes import Size
from bodycast.motion.cameras import Camera

USUAL_FOCAL, FOCAL_SPREAD = 0.8, 0.25
"""A phone's main camera, in lengths of the picture's long side, and the spread of its logarithm."""
SAME_LENS = 0.05
"""That spread among cameras whose pictures are of one size."""
_TAILS = 4.0
_USUAL_SIZES = (640, 480), (1280, 720), (1920, 1080), (3840, 2160)
_log = logging.getLogger(__name__)


def first_lenses(
    views: Sequence[Sightings], sizes: Sequence[Size | None], known: Sequence[Camera | None]
) -> list[Camera]:
    """Cameras at the origin, named after their footage."""
    sizeless = [view for view, size, lens in zip(views, sizes, known, strict=True) if not (size or lens)]
    guess = _guessed_size(sizeless) if sizeless else (0, 0)
    names = camera_names([view.path for view in views])
    return [
        replace(_upright(lens, size), name=name, rotation=np.eye(3), translation=np.zeros(3))
        if lens
        else _usual(name, size or guess)
        for name, size, lens in zip(names, sizes, known, strict=True)
    ]


def _usual(name: str, size: Size) -> Camera:
    focal, (x, y) = USUAL_FOCAL * max(size), (np.array(size) - 1) / 2
    return Camera(name, size, pinhole(focal, focal, x, y), np.zeros(8), np.eye(3), np.zeros(3))


def _upright(lens: Camera, size: Size | None) -> Camera:
    """For footage that is turned a quarter, what both directions have in common: a centred lens."""
    if size is None or lens.size in (None, size):
        return lens
    one, other = turned(lens, 1), turned(lens, -1)
    return replace(
        one, matrix=(one.matrix + other.matrix) / 2, distortion=(one.distortion + other.distortion) / 2
    )


def _guessed_size(views: Sequence[Sightings]) -> Size:
    """The one usual size that holds all the keypoints and has every view's people near its middle."""
    points = [view.keypoints[view.confidence > 0.3] for view in views]
    extent = np.max([each.max(0, initial=0) for each in points], 0)
    middles = np.array([np.median(each, 0) for each in points if len(each)]).reshape(-1, 2)
    fitting = [
        size
        for size in [*_USUAL_SIZES, *((height, width) for width, height in _USUAL_SIZES)]
        if (extent < np.multiply(size, 1.03)).all()
        and len(middles)
        and (abs(middles.mean(0) / size - 0.5) < 0.15).all()
        and (abs(middles / size - 0.5) < 0.3).all()
    ]
    names = listed([str(view.path) for view in views])
    if len(fitting) != 1:
        raise BodycastError(
            f"Finding the cameras needs the size of the pictures behind {names}: give --image-size."
        )
    width, height = fitting[0]
    _log.warning(f"The pictures behind {names} were taken to be {width}x{height}. If not, give --image-size.")
    return width, height


@dataclass(frozen=True, eq=False)
class FocalPrior:
    """Cameras of one size are tied with heavy tails, so that one of them can still have another lens."""

    free: np.ndarray
    """(V,) false for a lens that is known."""

    def pull(self, cameras: Sequence[Camera]) -> tuple[np.ndarray, np.ndarray]:
        """Gradient (V,) and curvature (V, V) for the logarithms of the focal lengths."""
        sizes = np.sort([camera.size or (1, 1) for camera in cameras])
        excess = np.log([camera.matrix[0, 0] for camera in cameras] / (USUAL_FOCAL * sizes[:, 1]))
        alike = (sizes[:, None] == sizes).all(-1) & self.free & self.free[:, None]
        kin = np.maximum(alike.sum(1), 1)
        ties = alike / kin * (_TAILS + 1) / (_TAILS * SAME_LENS**2 + (excess[:, None] - excess) ** 2 / 2)
        curvature = np.diag(ties.sum(1) + self.free / kin / FOCAL_SPREAD**2) - ties
        return curvature @ excess, curvature
