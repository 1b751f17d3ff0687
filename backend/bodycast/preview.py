"""Pictures of a result, drawn without a graphics card."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from bodycast.mesh import Mesh, vertex_normals

_BACKGROUND = 245
_LAMPS = np.array([[-0.3, -0.5, 0.36], [0.16, -0.16, 0.0]])


def render(mesh: Mesh, turn: float, height: int = 640, grey: bool = False) -> np.ndarray:
    """An RGB picture without perspective, after turning the person `turn` degrees to their left."""
    vertices = Rotation.from_euler("z", turn, degrees=True).apply(mesh.vertices.astype(float))
    normals = vertex_normals(vertices, mesh.faces)
    light = 0.2 + np.maximum(normals @ _LAMPS.T, 0).sum(1, keepdims=True)
    colors = 225 * light.repeat(3, 1) if grey else mesh.colors * (0.7 + 0.35 * light)

    points = vertices[:, [0, 2, 1]] * [1, -1, 1]
    points = (points - points.min(0)) * (1.9 * height / np.ptp(points[:, 1])) + 0.05 * height
    corners = np.hstack([points, colors]).astype(np.float32)[mesh.faces[normals[mesh.faces, 1].min(1) < 0.2]]
    width = int(points[:, 0].max() / 2 + 0.025 * height)
    picture = np.full((2 * height, 2 * width, 3), _BACKGROUND, np.float32)
    paint(picture, corners)
    return cv2.resize(picture.clip(0, 255), (width, height), interpolation=cv2.INTER_AREA).astype(np.uint8)


def paint(picture: np.ndarray, corners: np.ndarray) -> None:
    """Draw (F, 3, 6) triangles: each corner's column, row, depth and colour."""
    height, width = picture.shape[:2]
    spans = np.maximum.reduce([abs(corners[:, i, :2] - corners[:, i - 1, :2]) for i in range(3)])
    fineness = (1.3 * np.maximum(*spans.T)).astype(int) + 1
    nearest = np.full(height * width, np.inf, np.float32)
    for steps in np.unique(fineness):  # a lattice on each face, finer than a pixel
        i, j = np.triu_indices(steps + 1)
        lattice = np.column_stack([i, j - i, steps - j]).astype(np.float32) / np.float32(steps)
        dots = (lattice @ corners[fineness == steps]).reshape(-1, 6)
        dots = dots[(dots[:, 0] >= 0) & (dots[:, 0] < width) & (dots[:, 1] >= 0) & (dots[:, 1] < height)]
        at = dots[:, 1].astype(int) * width + dots[:, 0].astype(int)
        np.minimum.at(nearest, at, dots[:, 2])
        shown = dots[:, 2] == nearest[at]
        picture[np.divmod(at[shown], width)] = dots[shown, 3:]


def sheet(photo: np.ndarray, mesh: Mesh, height: int = 640) -> np.ndarray:
    """The photo, then the mesh in colour, and in grey from the front, the side and the back."""
    small = cv2.resize(
        photo, (photo.shape[1] * height // photo.shape[0], height), interpolation=cv2.INTER_AREA
    )
    views = (25, False), (0, True), (90, True), (180, True)
    return np.hstack([small, *(render(mesh, turn, height, grey) for turn, grey in views)])
