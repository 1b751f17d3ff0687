"""Stands a reconstruction on the ground, at its real size."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.body.posed import PosedBody
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.photo.scene import Scene
from bodycast.photo.sight import Sight
from bodycast.photo.study import Study

_SHOES = 0.03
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
        # The body tells how much of their standing height the person spans. A bust leaves some of it out.
        present = study.body_points[:, 1] < points[:, 1].max() + _SHOES * body.scale
        heights = body.vertices @ scene.up
        share = float(np.ptp(heights[present | ~present.any()])) / body.height
        if body.body.weights[heights.argmax(), JOINT["head"]] > 0.5:
            share = min(share / _AT_EASE, 1)
        scale = scene.height * share / float(np.ptp(level[:, 2]))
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
