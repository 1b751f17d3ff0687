"""The frames in which a normal map is read: MikkTSpace's, as in Blender and glTF."""

import numpy as np

from bodycast.texture.surface import dot, sums, unit


def smooth_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3), weighted by the corners' angles as Blender's smooth shading is. Always of unit length."""
    corners = vertices[faces].astype(float)
    edges = unit(np.roll(corners, -1, 1) - corners)
    angles = np.arccos((-dot(edges, np.roll(edges, 1, 1))).clip(-1, 1))
    shares = angles[..., None] * unit(np.cross(edges[:, 0], edges[:, 1]))[:, None]
    return _directions(sums(faces.ravel(), shares.reshape(-1, 3), len(vertices)))


def seams_cut(faces: np.ndarray, uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Faces that share a vertex only if they share its UV, and a corner (of 3F) for each such vertex."""
    places = np.unique(np.ascontiguousarray(uv, np.float32).view(np.int64).ravel(), return_inverse=True)[1]
    _, corners, cut = np.unique(faces.ravel().astype(np.int64) << 32 | places, True, True)
    return cut.reshape(-1, 3), corners


def tangents(vertices: np.ndarray, normals: np.ndarray, uv: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3) for a mesh whose seams are cut. No chart is mirrored, so up the picture is normal x tangent."""
    corners, down, around = vertices[faces].astype(float), uv[faces, 1:], normals[faces]
    spokes, drops = corners[:, 1:] - corners[:, :1], down[:, 1:] - down[:, :1]
    along = (spokes[:, 1] * drops[:, 0] - spokes[:, 0] * drops[:, 1])[:, None]

    def levelled(vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - dot(vectors, around)[..., None] * around)

    angles = np.arccos(dot(*(levelled(np.roll(corners, k, 1) - corners) for k in (1, -1))).clip(-1, 1))
    return _directions(
        sums(faces.ravel(), (angles[..., None] * levelled(along)).reshape(-1, 3), len(vertices))
    )


def _directions(vectors: np.ndarray) -> np.ndarray:
    vectors[dot(vectors, vectors) < 1e-20] = (0, 1, 0)
    return unit(vectors).astype(np.float32)
