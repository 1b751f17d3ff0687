"""The same camera, for footage that was padded, scaled, cropped or turned since it was calibrated."""

from dataclasses import replace

import numpy as np

from bodycast.errors import BodycastError
from bodycast.formats.calibration.rig import Calibration
from bodycast.motion.cameras import Camera

Size = tuple[int, int]
PADDING = 16
"""Pixels that a codec may add at the right and the bottom."""
_OFF_CENTRE = 0.2
_CLOCKWISE = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])


def turned(camera: Camera, quarters: int) -> Camera:
    """The camera whose pictures are this one's, turned clockwise. Its size must be known."""
    for _ in range(quarters % 4):
        if camera.size is None:
            raise ValueError(f"Camera {camera.name} has no size to turn within.")
        width, height = camera.size
        matrix = _CLOCKWISE @ camera.matrix @ _CLOCKWISE.T
        matrix[0, 2] += height - 1
        distortion = camera.distortion.copy()
        if not camera.fisheye:
            distortion[2:4] = distortion[3], -distortion[2]
        camera = replace(
            camera,
            size=(height, width),
            matrix=matrix,
            distortion=distortion,
            rotation=_CLOCKWISE @ camera.rotation,
            translation=_CLOCKWISE @ camera.translation,
        )
    return camera


def scaled(camera: Camera, size: Size, scale: float | np.ndarray) -> Camera:
    """Pictures are scaled about their corner, which is half a pixel from the first pixel's centre."""
    matrix = camera.matrix.copy()
    matrix[:2, 2] += 0.5
    matrix[:2] *= np.reshape(scale, (-1, 1))
    matrix[:2, 2] -= 0.5
    return replace(camera, size=size, matrix=matrix)


def adapted(calibration: Calibration, camera: Camera, size: Size, footage: object) -> Camera:
    """For footage of this size. After a quarter turn of unknown direction, for that footage turned back."""
    width, height = size
    if camera.size is None:
        if (abs(camera.matrix[:2, 2] / size - 0.5) > _OFF_CENTRE).all():
            x, y = camera.matrix[:2, 2]
            raise BodycastError(
                f"{footage} is {width}x{height}, but camera {camera.name} in {calibration.path} has its "
                f"centre at {x:.0f}, {y:.0f}: add the size at which it was calibrated to that file."
            )
        return replace(camera, size=size)
    if same_way_up := _resized(camera, size, calibration.cropped):
        return same_way_up
    if sideways := _resized(camera, (height, width), calibration.cropped):
        quarters = calibration.turns.get(camera.name, 0)
        return turned(sideways, quarters) if quarters % 2 else sideways
    raise BodycastError(
        f"{footage} is {width}x{height}, but camera {camera.name} in {calibration.path} was calibrated at "
        f"{camera.size[0]}x{camera.size[1]}, which is another shape."
    )


def _resized(camera: Camera, size: Size, cropped: bool) -> Camera | None:
    old, new = np.array(camera.size), np.array(size)
    scale = new[old.argmax()] / old.max()
    misfit = abs(new - scale * old).max()
    same_shape = misfit <= 1
    if cropped and not same_shape and (new <= old).all():
        matrix = camera.matrix.copy()
        matrix[:2, 2] -= (old - new) / 2
        return replace(camera, size=size, matrix=matrix)
    if abs(new - old).max() <= PADDING:
        return replace(camera, size=size)
    if same_shape:
        return scaled(camera, size, new / old)
    # Padding hides the short side's true length.
    return scaled(camera, size, scale) if misfit <= PADDING * max(scale, 1) else None
