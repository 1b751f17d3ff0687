"""Makes part of a closed mesh finer, and leaves it closed."""

import numpy as np

from bodycast.geometry.merging import any_corner

_PIECES = {
    1: [[0, 3, 2], [3, 1, 2]],
    2: [[3, 1, 4], [0, 3, 4], [0, 4, 2]],
    3: [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]],
}
"""What becomes of a face whose first edges are split. Corners are 0 to 2, and the edges' middles 3 to 5."""


def split(
    points: np.ndarray, normals: np.ndarray, faces: np.ndarray, chosen: np.ndarray, shortest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Halves each edge longer than `shortest` between two `chosen` vertices. The old vertices stay first.

    The new ones lie on the curved surface that the vertices' `normals` suggest.
    """
    touched = any_corner(chosen, faces)
    kept, faces = faces.compress(~touched, 0), faces[touched]
    ends = np.sort(np.stack([faces, np.roll(faces, -1, 1)], -1), -1).astype(np.int64)
    halved = chosen[ends].all(-1) & (
        np.linalg.norm(points[ends[..., 0]] - points[ends[..., 1]], axis=-1) > shortest
    )
    keys, numbers = np.unique(ends[halved] @ [len(points), 1], return_inverse=True)
    middles = np.zeros_like(faces)
    middles[halved] = len(points) + numbers

    first = (halved & ~np.roll(halved, 1, 1)).argmax(1)
    order = (first[:, None] + np.arange(3)) % 3
    nodes = np.hstack([np.take_along_axis(part, order, 1) for part in (faces, middles)])
    counts = halved.sum(1)
    pieces = [nodes[counts == count][:, corners].reshape(-1, 3) for count, corners in _PIECES.items()]

    a, b = np.divmod(keys, len(points))
    along = points[b] - points[a]
    bulge = sum(
        sign * (along * normals[end]).sum(1, keepdims=True) * normals[end] for sign, end in ((-1, a), (1, b))
    )
    added = (points[a] + points[b]) / 2 + bulge / 8
    return np.vstack([points, added]), np.vstack([kept, faces[counts == 0], *pieces])
