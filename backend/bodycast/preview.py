"""Pictures of a result, drawn without a graphics card."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from bodycast.body.kinematics import JOINT_NAMES, UPRIGHT, forward, skin, to_rotvecs
from bodycast.geometry.raster import cover, sample, signed_areas
from bodycast.mesh import Mesh, vertex_normals

_BACKGROUND = 245
_LAMPS = np.array([[-0.3, -0.5, 0.36], [0.16, -0.16, 0.0]])
_WAVING = {
    "left_hip": (-0.5, 0, 0),
    "left_knee": (0.3, 0, 0),
    "right_hip": (0.25, 0, 0),
    "right_knee": (0.35, 0, 0),
    "left_collar": (0, 0, -0.25),
    "left_shoulder": (0.2, 0, -1.0),
    "left_elbow": (0, -0.4, 0),
    "right_shoulder": (-0.7, 0.3, 0),
    "right_elbow": (0, 1.2, 0),
}


def render(mesh: Mesh, turn: float, height: int = 640, grey: bool = False) -> np.ndarray:
    """An RGB picture without perspective, after turning the person `turn` degrees to their left."""
    vertices = Rotation.from_euler("z", turn, degrees=True).apply(mesh.vertices.astype(float))
    light = 0.2 + np.maximum(vertex_normals(vertices, mesh.faces) @ _LAMPS.T, 0).sum(1, keepdims=True)
    points = vertices[:, [0, 2, 1]] * [1, -1, 1]
    points = (points - points.min(0)) * (1.9 * height / np.ptp(points[:, 1])) + 0.05 * height
    width = int(points[:, 0].max() / 2 + 0.025 * height)
    shown = signed_areas(points[mesh.faces, :2]) < 0
    faces = mesh.faces[shown]
    covered = cover(points[faces, :2], (2 * height, 2 * width))
    covered = covered.nearest(covered.blend(points[faces, 2]))
    light = covered.blend(light[faces])
    if grey:
        colors = 225 * light
    elif mesh.texture:
        size = min(len(mesh.texture.color), 4 * height)
        texture = cv2.resize(mesh.texture.color, (size, size), interpolation=cv2.INTER_AREA)
        colors = sample(texture, covered.blend(mesh.texture.uv[shown]) * size - 0.5) * (0.7 + 0.35 * light)
    else:
        colors = covered.blend(mesh.colors[faces]) * (0.7 + 0.35 * light)
    picture = np.full((2 * height, 2 * width, 3), _BACKGROUND, np.uint8)
    picture.reshape(-1, 3)[covered.pixels] = colors.clip(0, 255)
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def reposed(mesh: Mesh, pose: np.ndarray) -> Mesh:
    """A rigged mesh with (23, 3) rotation vectors for the joints below the pelvis."""
    rig = mesh.rig
    assert rig
    rest, joints = rig.rest_vertices @ UPRIGHT, rig.rest_joints @ UPRIGHT
    bones = forward(joints, np.vstack([to_rotvecs(UPRIGHT), pose])[None], np.zeros((1, 3)))
    return replace(mesh, vertices=skin(rest, rig.weights, joints, *bones)[0])


def sheet(photo: np.ndarray, mesh: Mesh, height: int = 640) -> np.ndarray:
    """The photo; the mesh in grey from the front and the side, and in colour; and a rigged one waving."""
    small = cv2.resize(
        photo, (photo.shape[1] * height // photo.shape[0], height), interpolation=cv2.INTER_AREA
    )
    views = [(mesh, 0, True), (mesh, 90, True), (mesh, 25, False), (mesh, 180, False)]
    if mesh.rig:
        pose = np.array([_WAVING.get(name, (0, 0, 0)) for name in JOINT_NAMES[1:]])
        views.append((reposed(mesh, pose), 30, False))
    return np.hstack([small, *(render(each, turn, height, grey) for each, turn, grey in views)])
