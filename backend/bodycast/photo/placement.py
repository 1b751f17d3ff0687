"""Stands a reconstruction on the ground, at its real size."""

from dataclasses import dataclass, replace

import numpy as np

from bodycast.body.posed import PosedBody
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.photo.edges import beyond
from bodycast.photo.scene import Scene
from bodycast.photo.sight import Sight
from bodycast.photo.study import Study

_COMPLETED = 0.04
"""Metres by which a solid passes the frame only if it was completed from the body."""
_AT_EASE = 0.98
"""People who reach this share of their height are standing straight, as far as a fit can tell."""


def levelling(up: np.ndarray) -> np.ndarray:
    """The rotation from camera axes to those with Z `up` and the camera towards -Y."""
    right = np.cross([0, 0, 1], up)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(up, right), up])


def upright(points: np.ndarray, scene: Scene) -> np.ndarray:
    """Frustum points without their perspective, in `levelling`'s axes. Still in crop units."""
    return frustum.from_frustum(points, scene.perspective) @ levelling(scene.up).T


def metres_per_unit(points: np.ndarray, scene: Scene) -> float:
    """The scale at which these frustum points, which span the visible person, have the scene's height."""
    return scene.height / scene.stretch / float(np.ptp(upright(points, scene)[:, 2]))


@dataclass(frozen=True, eq=False)
class Placement:
    """From the camera's axes and crop units to the world's metres."""

    perspective: float
    rotation: np.ndarray
    scale: float
    shift: np.ndarray

    @staticmethod
    def of(points: np.ndarray, study: Study) -> "Placement":
        """Puts the lowest of these frustum points at zero, and their middle above the origin."""
        scene, body = study.estimate.scene, study.body
        level = upright(points, scene)
        if beyond(points, study.edges).max() > _COMPLETED * body.scale:
            # The network's stretch is better than the body's, but is of the part that the photo shows.
            scene = replace(scene, stretch=max(_AT_EASE * body.height / np.ptp(body.vertices @ scene.up), 1))
        scale = metres_per_unit(points, scene)
        origin = np.append(level[:, :2].mean(0), level[:, 2].min())
        return Placement(scene.perspective, levelling(scene.up), scale, -scale * origin)

    def points(self, points: np.ndarray) -> np.ndarray:
        seen = frustum.from_frustum(points, self.perspective)
        return (self.scale * seen @ self.rotation.T + self.shift).astype(np.float32)

    def body(self, body: PosedBody) -> PosedBody:
        return body.moved(self.rotation, self.scale, self.shift)

    def sight(self, photo: np.ndarray, mask: np.ndarray, crop: Crop) -> Sight:
        to_camera = np.eye(4)
        to_camera[:3] = self.rotation.T @ np.column_stack([np.eye(3), -self.shift]) / self.scale
        lens = np.diag([crop.unit, crop.unit, self.scale, 0])
        lens[:, 2:] += np.outer([*crop.centre, 0, 1], [self.perspective, 1])
        return Sight(photo, mask, lens @ to_camera)
