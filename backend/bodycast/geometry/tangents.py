"""The frames in which a normal map is read: MikkTSpace's, as in Blender and glTF."""

import numpy as np

from bodycast.geometry.graphs import sums
from bodycast.geometry.surface import split
from bodycast.mesh import directions, face_normals
from bodycast.vectors import dot, length, unit


def smooth_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3), weighted by the corners' angles as Blender's smooth shading is. Always of unit length."""
    normals, count = face_normals(vertices, faces).T, len(vertices)
    areas, corners = length(normals.T), np.ascontiguousarray(faces.T, np.intp)
    points, totals = [each[corners] for each in np.ascontiguousarray(vertices.T)], np.zeros((3, count))
    normals = np.ascontiguousarray(normals) / (areas + 1e-30)
    for k, corner in enumerate(corners):
        angles = np.arctan2(areas, sum((each[k - 1] - each[k]) * (each[k - 2] - each[k]) for each in points))
        totals += [np.bincount(corner, angles * each, count) for each in normals]
    return directions(totals.T).astype(np.float32)


def seams_cut(faces: np.ndarray, uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Faces that share a vertex only if they share its UV, and a corner (of 3F) for each such vertex."""
    cut = split(faces, np.ascontiguousarray(uv, np.float32).view(np.int64)[..., 0])[0]
    corners = np.zeros(cut.max() + 1, np.intp)
    corners[cut.ravel()] = np.arange(cut.size)
    return cut, corners


def tangents(vertices: np.ndarray, normals: np.ndarray, uv: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3) for a mesh whose seams are cut. No chart is mirrored, so up the picture is normal x tangent."""
    corners, down, around = vertices[faces].astype(float), uv[faces, 1:], normals[faces]
    spokes, drops = corners[:, 1:] - corners[:, :1], down[:, 1:] - down[:, :1]
    along = (spokes[:, 1] * drops[:, 0] - spokes[:, 0] * drops[:, 1])[:, None]

    def levelled(vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - dot(vectors, around)[..., None] * around)

    angles = np.arccos(dot(*(levelled(np.roll(corners, k, 1) - corners) for k in (1, -1))).clip(-1, 1))
    totals = sums(faces.ravel(), (angles[..., None] * levelled(along)).reshape(-1, 3), len(vertices))
    return directions(totals).astype(np.float32)
