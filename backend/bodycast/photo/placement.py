"""Stands a reconstruction on the ground, at its real size."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.posed import PosedBody
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.photo.scene import Scene
from bodycast.photo.sight import Sight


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
    def of(points: np.ndarray, body: PosedBody, scene: Scene) -> "Placement":
        """Puts the lowest of these frustum points at zero, and their middle above the origin.

        The body tells how much taller than in this pose the person stands.
        """
        rotation, level = levelling(scene.up), upright(points, scene)
        share = min(float(np.ptp(body.vertices @ scene.up)) / body.height, 1.5)
        scale = scene.height * share / float(np.ptp(level[:, 2]))
        origin = np.append(level[:, :2].mean(0), level[:, 2].min())
        return Placement(scene.perspective, rotation, scale, -scale * origin)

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


def place(points: np.ndarray, scene: Scene) -> np.ndarray:
    world = upright(points, scene) * metres_per_unit(points, scene)
    return (world - np.append(world[:, :2].mean(0), world[:, 2].min())).astype(np.float32)
