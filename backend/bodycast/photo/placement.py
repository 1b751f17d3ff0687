"""Stands a reconstruction on the ground, at its real size."""

import numpy as np

from bodycast.photo import frustum
from bodycast.photo.scene import Scene


def upright(points: np.ndarray, scene: Scene) -> np.ndarray:
    """Frustum points without their perspective, with Z up and the camera towards -Y. Still in crop units."""
    right = np.cross([0, 0, 1], scene.up)
    right /= np.linalg.norm(right)
    return (
        frustum.from_frustum(points, scene.perspective)
        @ np.array([right, np.cross(scene.up, right), scene.up]).T
    )


def metres_per_unit(points: np.ndarray, scene: Scene) -> float:
    """The scale at which these frustum points, which span the visible person, have the scene's height."""
    return scene.height / scene.stretch / float(np.ptp(upright(points, scene)[:, 2]))


def place(points: np.ndarray, scene: Scene) -> np.ndarray:
    """In metres, with the lowest point at zero and the middle of the body above the origin."""
    world = upright(points, scene) * metres_per_unit(points, scene)
    return (world - np.append(world[:, :2].mean(0), world[:, 2].min())).astype(np.float32)
