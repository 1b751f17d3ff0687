"""Everything that is worked out about one photo before there is a solid."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.posed import PosedBody
from bodycast.mesh import face_normals
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.photo.edges import beyond
from bodycast.photo.estimate import Estimate
from bodycast.vectors import length

_BUST = 0.62
"""With more than this share of the skin out of the frame, the person stays a bust."""
_SPANS = 2, 3.2
"""Crop units: from the crop's own height to that of somebody who crouches in it. A bust gets the latter."""


@dataclass(frozen=True, eq=False)
class Study:
    photo: np.ndarray
    """(H, W, 3) uint8."""
    mask: np.ndarray
    crop: Crop
    edges: np.ndarray
    """As `bodycast.photo.edges.cut_edges`."""
    estimate: Estimate
    body: PosedBody
    """In camera axes and crop units."""

    @property
    def inside(self) -> np.ndarray:
        """The mask in the crop."""
        return self.estimate.mask[0, 0].cpu().numpy() > 0

    @property
    def body_points(self) -> np.ndarray:
        """The body's vertices in `bodycast.photo.frustum`'s space."""
        return frustum.to_frustum(self.body.vertices, self.estimate.scene.perspective)

    @property
    def is_bust(self) -> bool:
        faces = self.body.body.faces
        outside = beyond(self.body_points, self.edges)[faces[:, 0]] > 0
        return bool(np.average(outside, weights=length(face_normals(self.body.vertices, faces))) > _BUST)

    @property
    def span(self) -> float:
        """What the resolution divides: the standing height, so that no pose changes a cell's size."""
        return float(np.clip(self.body.height, *_SPANS))
