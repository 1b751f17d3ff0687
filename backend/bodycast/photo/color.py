"""Vertex colours: the photo where the camera saw the surface, and its surroundings elsewhere."""

import cv2
import numpy as np
from scipy import ndimage, sparse

from bodycast.mesh import vertex_normals
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.photo.surface import edge_graph

_BLURS = (0, 3, 8, 20)
"""Pixels of the doubled crop. The farther a hidden vertex is from a seen one, the more blurred its colour."""


def _seen(points: np.ndarray, faces: np.ndarray, spacing: float) -> np.ndarray:
    """Which vertices face the camera with nothing in front of them."""
    cells = tuple(((points[:, :2] - points[:, :2].min(0)) / (1.01 * spacing)).astype(int).T)
    nearest = np.full([index.max() + 1 for index in cells], np.inf)
    np.minimum.at(nearest, cells, points[:, 2])
    unhidden = points[:, 2] < ndimage.minimum_filter(nearest, 3)[cells] + 0.012 + 4 * spacing
    return unhidden & (vertex_normals(points, faces)[:, 2] < -0.35)


def vertex_colors(
    points: np.ndarray, faces: np.ndarray, spacing: float, photo: np.ndarray, mask: np.ndarray, crop: Crop
) -> np.ndarray:
    """(V, 3) uint8 for frustum points that are about `spacing` apart."""
    crop = crop.enlarged(2)
    picture, inside = crop.take(photo).astype(np.float32), crop.take_mask(mask)
    margin = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)
    core = margin >= min(2 + crop.shape[0] / (2 * crop.unit), margin.max())  # the outline mixes in background
    picture = picture[
        tuple(ndimage.distance_transform_edt(~core, return_distances=False, return_indices=True))
    ]

    graph = edge_graph(faces, len(points))
    seen = _seen(points, faces, spacing)
    seen[points[:, 2].argmin()] = True
    steps, _, source = sparse.csgraph.dijkstra(graph, True, np.flatnonzero(seen), True, min_only=True)
    where = frustum.to_pixels(points[source], crop.shape)[:, ::-1].T
    level = np.interp(steps * spacing * crop.shape[0] / 4, _BLURS, range(len(_BLURS)))
    colors = np.zeros((len(points), 3), np.float32)
    for number, blur in enumerate(_BLURS):
        blurred = cv2.blur(picture, (2 * blur + 1,) * 2)
        values = np.column_stack(
            [ndimage.map_coordinates(blurred[..., k], where, order=1, mode="nearest") for k in range(3)]
        )
        colors += np.maximum(1 - np.abs(level - number), 0)[:, None] * values
    hidden = graph[~seen]
    averaging = sparse.diags_array(1 / hidden.sum(1)) @ hidden
    for _ in range(40):
        colors[~seen] = averaging @ colors
    return colors.round().clip(0, 255).astype(np.uint8)
