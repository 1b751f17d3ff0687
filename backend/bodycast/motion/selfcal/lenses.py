"""What is assumed of a lens until the people say otherwise."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.errors import BodycastError
from bodycast.formats.calibration import camera_names, turned
from bodycast.formats.calibration.rig import listed, pinhole
from bodycast.formats.calibration.sizes import Size
from bodycast.motion.cameras import Camera

USUAL_FOCAL = 0.8
"""A phone's main camera, in lengths of the picture's long side."""
FOCAL_SPREADS, K1_SPREADS = (0.25, 0.05), (0.04, 0.02)
"""Among all cameras, and among those whose pictures are of one size. The first are of a logarithm."""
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


def lens_prior(cameras: Sequence[Camera], free: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Gradient (V,) and curvature (V, V) for the logarithms of the free focal lengths, and then for k1.

    Cameras of one size are tied with heavy tails, so that one of them can still have another lens.
    """
    sizes = np.sort([camera.size or (1, 1) for camera in cameras])
    excess = np.log([camera.matrix[0, 0] for camera in cameras] / (USUAL_FOCAL * sizes[:, 1]))
    bends = np.array([camera.distortion[0] for camera in cameras])
    alike = (sizes[:, None] == sizes).all(-1) & free & free[:, None]
    kin, terms = np.maximum(alike.sum(1), 1), []
    for values, (spread, among_kin) in (excess, FOCAL_SPREADS), (bends, K1_SPREADS):
        ties = alike / kin * (_TAILS + 1) / (_TAILS * among_kin**2 + (values[:, None] - values) ** 2 / 2)
        curvature = np.diag(ties.sum(1) + free / kin / spread**2) - ties
        terms.append((curvature @ values, curvature))
    return terms
