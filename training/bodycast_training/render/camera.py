"""Where the photographer stands, and how the picture is cropped."""

from dataclasses import dataclass, replace

import numpy as np

from bodycast.photo import frustum
from bodycast_training.chance import log_uniform, pick
from bodycast_training.rotations import tilt


@dataclass(frozen=True)
class Camera:
    rotation: np.ndarray
    """From the figure's axes to OpenCV's."""
    centre: np.ndarray
    unit: float
    """Metres in half the crop's height."""
    distance: float
    """Metres; infinite for an orthographic view."""

    @property
    def perspective(self) -> float:
        return self.unit / self.distance

    def project(self, points: np.ndarray) -> np.ndarray:
        """Into the space that `bodycast.photo.frustum` describes."""
        local = (points - self.centre.astype(np.float32)) @ (self.rotation.T / self.unit).astype(np.float32)
        return frustum.to_frustum(local, self.perspective)

    def to_eye(self, points: np.ndarray) -> np.ndarray:
        """Towards the camera, not of unit length."""
        return ((self.centre - points) / self.distance - self.rotation[2]).astype(np.float32)


def aim(
    subject: np.ndarray,
    shape: tuple[int, int],
    yaw: float,
    pitch: float = 0,
    roll: float = 0,
    distance: float = np.inf,
) -> Camera:
    """A camera whose crop fits round the `subject` points. Positive pitch looks down."""
    rotation = np.diag([1.0, -1, -1]) @ tilt(-pitch, yaw, roll).T
    camera = Camera(rotation, subject.mean(0) - 0.07 * rotation[2], 1.0, distance)
    for _ in range(3):
        seen = camera.project(subject)[:, :2].T.copy() * camera.unit
        low, high = seen.min(1), seen.max(1)
        centre = camera.centre + (low + high) / 2 @ rotation[:2]
        camera = replace(camera, centre=centre, unit=frustum.half_height(high - low, shape))
    return camera


def random_camera(
    surface: np.ndarray, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[Camera, float]:
    """Mostly whole figures from the front half. Also returns the y in the crop below which the photo ends."""
    floor, top = surface[:, 1].min(), surface[:, 1].max()
    shown = {"whole": 1, "cut": rng.uniform(0.45, 0.92), "portrait": rng.uniform(0.18, 0.4)}[
        pick(rng, {"whole": 83, "cut": 11, "portrait": 6})
    ]
    subject = surface[surface[:, 1] >= np.percentile(surface[:, 1], 98) - shown * (top - floor)]
    yaw = rng.normal(0, 30) if rng.random() < 0.62 else rng.uniform(-180, 180)
    if rng.random() < 0.33:
        camera = aim(subject, shape, yaw, rng.normal(0, 8) * (rng.random() < 0.2))
    else:
        distance = max(log_uniform(rng, 1.8, 9) * shown**0.6, 1.1 * np.ptp(surface[:, ::2], axis=0).max())
        eye_level = floor + (rng.uniform(0.85, 1.65) if rng.random() < 0.8 else rng.uniform(0.3, 2.3))
        pitch = np.degrees(np.arctan2(eye_level - (top + subject[:, 1].min()) / 2, distance))
        camera = aim(subject, shape, yaw, np.clip(pitch, -25, 35), rng.normal(0, 1.5), distance)
    shift = rng.normal(0, 0.008, 2) @ camera.rotation[:2] * camera.unit
    camera = replace(camera, centre=camera.centre + shift, unit=camera.unit * rng.uniform(0.98, 1.05))
    return camera, np.inf if shown == 1 else float(camera.project(subject)[:, 1].max())
