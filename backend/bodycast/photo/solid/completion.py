"""What the photo's frame cut off, taken from the fitted body."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional as F

from bodycast.body.kinematics import joints_named
from bodycast.geometry.raster import cover, signed_areas
from bodycast.mesh import vertex_normals
from bodycast.photo.edges import beyond, outline
from bodycast.photo.study import Study

_CELL, _CLOTH, _BLEND, _LEAST = 0.007, 0.003, 0.14, 0.05
"""Metres: of the body's grid, added to its skin, over which clothes taper to it, and worth completing."""
_LOOSEST = 0.018
"""Metres that trousers are carried on at most. Anything wider is a skirt or a coat."""
_LEGS = joints_named("hip", "knee", "pelvis")
_INSET = 0.015
"""Crop units. The solid rounds off at the very edge, so it is continued from a little inside."""


def body_distances(points: np.ndarray, faces: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Signed distances in cells, indexed by y, x and z, to a closed mesh that may pass through itself."""
    covered = cover(points[faces, :2], (shape[0], shape[1]))
    steps = np.zeros((shape[0] * shape[1], shape[2] + 1), np.int8)
    depths = np.ceil(covered.blend(points[faces, 2])).clip(0, shape[2]).astype(int)
    np.add.at(
        steps,
        (covered.pixels, depths),
        -np.sign(signed_areas(points[faces, :2]))[covered.faces].astype(np.int8),
    )
    inside = steps.cumsum(1)[:, :-1].reshape(shape) > 0
    distances = np.where(
        inside, 0.5 - ndimage.distance_transform_edt(inside), ndimage.distance_transform_edt(~inside) - 0.5
    )
    return ndimage.gaussian_filter(distances.astype(np.float32), 1.0)


def _looseness(study: Study, skin: np.ndarray) -> float:
    """How far the outline is from the body's points just before the cut."""
    rim, metre = outline(study.inside), study.body.scale
    rim = rim[np.abs(beyond(rim, study.edges) + 0.1 * metre) < 0.08 * metre]
    return float(min(np.median(KDTree(skin[:, :2]).query(rim)[0]), _LOOSEST * metre)) if len(rim) else 0


@dataclass(frozen=True, eq=False)
class Completion:
    """Lengths are those of `bodycast.photo.frustum`."""

    edges: np.ndarray
    box: np.ndarray
    """(2, 3) the corners of `distances`."""
    distances: Tensor
    blend_length: float

    @staticmethod
    def of(study: Study) -> "Completion | None":
        """None if next to nothing is missing, or nearly everything."""
        body, points, faces = study.body, study.body_points, study.body.body.faces
        past, cell = beyond(points, study.edges), _CELL * body.scale
        if past.max() < _LEAST * body.scale or study.is_bust:
            return None
        trousers = _looseness(study, points[past < 0]) * body.body.weights[:, _LEGS].sum(1, keepdims=True)
        points = points + (_CLOTH * body.scale + trousers) * vertex_normals(points, faces)
        near = points[past > -2 * _INSET]
        low, counts = near.min(0) - 8 * cell, (np.ptp(near, axis=0) / cell).astype(int) + 17
        grid = cell * body_distances((points - low) / cell, faces, tuple(counts[[1, 0, 2]]))
        box, inner = np.array([low, low + cell * (counts - 1)]), study.edges + _INSET * np.array([[1], [-1]])
        return Completion(inner, box, torch.tensor(grid), _BLEND * body.scale)

    def within(self, places: Tensor) -> Tensor:
        """The nearest places that the photo shows."""
        low, high = torch.tensor(self.edges).to(places)
        return places.clamp(low, high)

    def share(self, places: Tensor) -> Tensor:
        """How much the body counts at (N, 2) places, from 0 in the photo to 1 well past its edge."""
        share = ((places - self.within(places)).norm(dim=1) / self.blend_length).clamp(max=1)
        return share**2 * (3 - 2 * share)

    def extend(self, distances: Tensor, points: Tensor) -> Tensor:
        """The distances at (N, 3) points, given those at the same depths `within` the photo."""
        low, high = torch.tensor(self.box).to(points)
        spots = (2 * (points - low) / (high - low) - 1)[None, None, None, :, [2, 0, 1]]
        grid = self.distances.to(points)[None, None]
        body = F.grid_sample(grid, spots, padding_mode="border", align_corners=True).flatten()
        return distances.lerp(body.clamp(max=0.06), self.share(points[:, :2]))
