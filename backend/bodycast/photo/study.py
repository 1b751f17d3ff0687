"""Everything that is worked out about one photo before there is a solid."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.posed import PosedBody
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.photo.estimate import Estimate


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
