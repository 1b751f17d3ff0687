"""What a photo says about where the body's probes should be. Lengths are in crop units."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from bodycast.photo import frustum, maps
from bodycast.photo.edges import beyond, outline
from bodycast.photo.estimate import Estimate

_SPREAD = 0.04
"""Metres. The depth is better than that, but neighbouring probes share its errors."""
_CLOTH = 0.004
"""Metres from the skin to the tightest clothes."""
_LOOSE = 0.2
"""The weight of a body that lies inside the person, beside one that sticks out."""
_RIM_POINTS = 240
_JOINT_SPREAD = 0.025


@dataclass
class Pulls:
    """The normal equations of each of K points, and the cost that they lower."""

    stiffness: np.ndarray
    forces: np.ndarray
    cost: float = 0.0

    @staticmethod
    def none(count: int) -> "Pulls":
        return Pulls(np.zeros((count, 3, 3)), np.zeros((count, 3)))

    def add(
        self,
        at: np.ndarray,
        along: np.ndarray,
        errors: np.ndarray,
        weights: np.ndarray | float,
        reach: np.ndarray | float,
    ) -> None:
        """Points `at` are `errors` too far `along`. Errors well beyond `reach` are taken for mistakes."""
        self.cost += float((weights * reach**2 * np.log1p((errors / reach) ** 2)).sum()) / 2
        weighted = along * (weights / (1 + (errors / reach) ** 2))[:, None]
        np.add.at(self.stiffness, at, weighted[:, :, None] * along[..., None, :])
        np.add.at(self.forces, at, weighted * errors[:, None])


class Surfaces:
    """An estimate's outline, and its front and back."""

    def __init__(self, estimate: Estimate, edges: np.ndarray) -> None:
        self.perspective, self.height, self.edges = estimate.scene.perspective, estimate.scene.height, edges
        self.mask = estimate.mask[0, 0].cpu().numpy() > 0
        self.depths = maps.extend(estimate.depths, estimate.mask)[0].cpu().numpy()
        # A probe on the edge of a near limb can fall on a pixel of whatever lies behind.
        slack = np.ones((len(self.mask) // 64 * 2 + 1,) * 2, np.uint8)
        self.bounds = np.array([cv2.erode(self.depths[0], slack), cv2.dilate(self.depths[1], slack)])
        self.pixel = 2 / len(self.mask)
        gaps = cv2.distanceTransform((~self.mask).view(np.uint8), cv2.DIST_L2, 5)
        self.outside = np.dstack(np.gradient(cv2.blur(gaps, (5, 5)))[::-1]) * gaps[..., None]
        rim = outline(self.mask)
        self.outline = rim[:: len(rim) // _RIM_POINTS + 1]
        self.rim = self.outline[beyond(self.outline, edges) < -3 * self.pixel]

    def behind(self, seen: np.ndarray) -> np.ndarray:
        """How far frustum points lie behind the visible surface; 0 beside the person."""
        where = frustum.to_pixels(seen, self.mask.shape).T[::-1]
        covered, front = (ndimage.map_coordinates(m, where, order=0) for m in (self.mask, self.depths[0]))
        return covered * (seen[:, 2] - front)

    def pull(
        self, points: np.ndarray, normals: np.ndarray, buried: np.ndarray, scale: float, reach: float
    ) -> Pulls:
        """On the skin, which has normals, and on joints, which lie `buried` metres under it if at all.

        `scale` is the units in a metre, and `reach` is in metres.
        """
        pulls, seen = Pulls.none(len(points)), frustum.to_frustum(points, self.perspective)
        exact = frustum.to_pixels(seen, self.mask.shape)
        pixels = np.rint(exact).astype(int).clip(0, np.array(self.mask.shape[::-1]) - 1)
        columns, rows = pixels.T
        skin, shown = normals.any(1), beyond(seen, self.edges) < 0
        weight, far = (_SPREAD * scale) ** -2, reach * scale

        past_the_crop = (exact - pixels) * (np.abs(exact - pixels) > 0.5)
        offsets = (self.outside[rows, columns] + past_the_crop) * self.pixel
        gaps = np.linalg.norm(offsets, axis=1)
        out, within = np.flatnonzero(skin & shown & (gaps > 1e-6)), shown & (gaps <= 1e-6)
        pulls.add(out, _flat(offsets[out] / gaps[out, None]), gaps[out], 4 * weight, far)

        for side, depth, bound in zip(
            (-1, 1), self.depths[:, rows, columns], self.bounds[:, rows, columns], strict=True
        ):
            facing, excess = side * normals[:, 2], side * (seen[:, 2] - depth)
            exposed = within & _outermost(seen[:, :2], -side * seen[:, 2], 0.04 * scale, 0.09 * scale)
            used = np.flatnonzero(exposed & (facing > 0.25))
            errors = facing[used] * excess[used] + _CLOTH * scale
            trust = weight * np.where(errors > 0, 1, _LOOSE) * (1 if side < 0 else 0.6)
            pulls.add(used, normals[used], errors, trust, far)
            astray, along = side * (seen[:, 2] - bound) - _SPREAD / 2 * scale, np.array([0, 0, side])
            out = np.flatnonzero(within & (astray > 0))
            pulls.add(out, along, astray[out], weight, 4 * far)
            if side < 0:  # a limb that points at the camera shows too little skin to be drawn there
                used = np.flatnonzero(exposed & (buried > 0))
                pulls.add(
                    used, along, excess[used] + buried[used] * scale, (_JOINT_SPREAD * scale) ** -2, 3 * far
                )

        edge_on = np.flatnonzero(skin & (np.abs(normals[:, 2]) < 0.5))
        nearest = edge_on[KDTree(seen[edge_on, :2]).query(self.rim)[1]]
        outwards = normals[nearest, :2] / np.linalg.norm(normals[nearest, :2], axis=1, keepdims=True)
        errors = ((seen[nearest, :2] - self.rim) * outwards).sum(1) + 2 * _CLOTH * scale
        pulls.add(nearest, _flat(outwards), errors, weight * (errors < 0), 0.6 * far)
        return pulls


def _flat(vectors: np.ndarray) -> np.ndarray:
    return np.pad(vectors, ((0, 0), (0, 1)))


def _outermost(places: np.ndarray, depths: np.ndarray, cell: float, margin: float) -> np.ndarray:
    """Which points have none more than `margin` before them in their cell."""
    cells = np.unique((places // cell) @ [1, 1e6], return_inverse=True)[1]
    least = np.full(len(places), np.inf)
    np.minimum.at(least, cells, depths)
    return depths < least[cells] + margin
