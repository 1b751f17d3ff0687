"""A second photo, from behind: its colours and relief, bent to the outline that the first one has."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree

from bodycast.body.posed import PosedBody
from bodycast.errors import BodycastError
from bodycast.geometry.raster import paint
from bodycast.mesh import vertex_normals
from bodycast.photo import frustum
from bodycast.photo.crop import Crop
from bodycast.photo.edges import beyond
from bodycast.photo.placement import Placement
from bodycast.photo.relief import integrate
from bodycast.photo.sight import Sight
from bodycast.photo.study import Study

_MOST_TURN = 60
"""Degrees by which the second view may miss being opposite the first."""
_FORM, _TRUST = 24, 0.7
"""Pixels up to which the second photo's depth shapes the back, and how far it is believed."""


def _spread(values: np.ndarray, known: np.ndarray, sigma: float) -> np.ndarray:
    """The local mean of the known (H, W, C) values, and further out the nearest of those means."""
    weights = cv2.GaussianBlur(known.astype(np.float32), (0, 0), sigma)[..., None]
    sums = cv2.GaussianBlur((values * known[..., None]).astype(np.float32), (0, 0), sigma).reshape(
        values.shape
    )
    nearest = ndimage.distance_transform_edt(
        weights[..., 0] < 1e-3, return_distances=False, return_indices=True
    )
    return (sums / weights.clip(1e-3))[tuple(nearest)]


def _rim(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns and rows of the outline, and its outward directions."""
    rows, columns = np.nonzero(mask & ~ndimage.binary_erosion(mask))
    slopes = np.dstack(np.gradient(cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 2))[::-1])[rows, columns]
    return np.column_stack([columns, rows]), -slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-9)


def _farthest(
    points: np.ndarray, faces: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """(H, W, C) vertex values on the side that faces away, and NaN beside the mesh."""
    picture = np.full((*shape, values.shape[1]), np.nan, np.float32)
    paint(picture, np.column_stack([frustum.to_pixels(points, shape), -points[:, 2], values])[faces])
    return picture


def opposed(first: PosedBody, second: PosedBody) -> bool:
    """Whether two cameras see the body from opposite sides."""
    one, other = (body.bones[0][0][::2, 2] for body in (first, second))
    return bool(one @ other < -np.cos(np.radians(_MOST_TURN)) * np.linalg.norm(one) * np.linalg.norm(other))


def match(front: Study, back: Study) -> np.ndarray:
    """(H, W, 2): for each pixel of the first crop, the column and row of its far side in the second.

    The two fitted bodies say roughly where, even if an arm has moved. The outlines then say exactly.
    """
    shape, (mask, other) = front.crop.shape, (each.inside for each in (front, back))
    there = frustum.to_pixels(back.body_points, shape)
    here = np.indices(shape, np.float32)[::-1].transpose(1, 2, 0) * np.array([-1, 1])
    size = back.body.height / front.body.height
    drift = _farthest(front.body_points, front.body.body.faces, there, shape) - size * here
    warp = size * here + _spread(np.nan_to_num(drift), ~np.isnan(drift[..., 0]), 5)
    (rim, outwards), (theirs, their_way) = _rim(mask), _rim(other)
    uncut = beyond(frustum.from_pixels(theirs, shape), back.edges) < -0.02
    tree = KDTree(np.hstack([theirs, 14 * their_way])[uncut])
    for sigma in 16, 10, 6, 4:
        landed = warp[rim[:, 1], rim[:, 0]]
        gaps, nearest = tree.query(np.hstack([landed, outwards * [-14, 14]]))
        moves, known = np.zeros_like(warp), np.zeros(shape, bool)
        moves[rim[:, 1], rim[:, 0]], known[rim[:, 1], rim[:, 0]] = tree.data[nearest, :2] - landed, gaps < 24
        if known.any():
            reach = cv2.GaussianBlur(known.astype(np.float32), (0, 0), sigma)[..., None] * sigma
            warp += _spread(moves, known, sigma) * reach / (reach + 0.03)
    return warp.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Rear:
    front: Study
    back: Study
    warp: np.ndarray

    @staticmethod
    def of(front: Study, back: Study) -> "Rear":
        if not opposed(front.body, back.body):
            raise BodycastError(
                "The back photo must show the person from the side opposite the first photo's."
            )
        return Rear(front, back, match(front, back))

    def shape(self, points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Frustum points with the second photo's relief on the side that faces away."""
        shape, seen = self.front.crop.shape, self.back.estimate
        maps = torch.cat([seen.mask, seen.depths[:, :1], seen.normals], 1)[0].permute(1, 2, 0).cpu().numpy()
        maps = np.dstack([cv2.remap(m, self.warp, None, cv2.INTER_LINEAR) for m in maps.transpose(2, 0, 1)])
        depth = -_farthest(points, faces, points[:, 2:], shape)[..., 0] * shape[0] / 2
        known = (maps[..., 0] > 0.99) & ~np.isnan(depth)
        if not known.any():
            return points
        depth, pixels = np.nan_to_num(depth), self.front.body.height / self.back.body.height * shape[0] / 2
        change = (pixels * maps[..., 1] - depth)[..., None]
        change = (change - _spread(change, known, _FORM))[..., 0]
        change = _spread((change / (1 + (change / 10) ** 4))[..., None], known, 3)[..., 0]  # not across limbs
        normals = maps[..., 2:].transpose(2, 0, 1) * np.array([-1, 1, 1])[:, None, None]
        carved = integrate(
            *(torch.tensor(a).float() for a in (depth + _TRUST * change, normals, known))
        ).numpy()
        fade = (cv2.distanceTransform(known.view(np.uint8), cv2.DIST_L2, 3) / 5).clip(0, 1)
        where = frustum.to_pixels(points, shape).T[::-1]
        lift, rearmost = (
            ndimage.map_coordinates(m, where, order=1) for m in ((carved - depth) * fade, depth)
        )
        behind = np.abs(points[:, 2] * shape[0] / 2 + rearmost)
        share = (2 * vertex_normals(points, faces)[:, 2] - 0.4).clip(0, 1) * (2 - behind / 3).clip(0, 1)
        return points - np.outer(share * lift * 2 / shape[0], [0, 0, 1])

    def sight(self, placement: Placement) -> Sight:
        """The second photo as if it had been taken exactly opposite the first, of exactly the same pose."""
        crop = self.back.crop
        larger = self.front.crop.enlarged(int(np.clip(np.ceil(2 * crop.unit / crop.shape[0]), 1, 8)))
        warp = cv2.resize(self.warp, larger.shape[::-1])[:, ::-1]
        factor = larger.shape[0] // crop.shape[0]
        where, source = (warp + 0.5) * factor - 0.5, crop.enlarged(factor)
        rgb = cv2.remap(source.take(self.back.photo), where, None, cv2.INTER_CUBIC)
        mask = cv2.remap(source.take_mask(self.back.mask).view(np.uint8), where, None, cv2.INTER_NEAREST) > 0
        mask &= larger.take_mask(self.front.mask)[:, ::-1]
        turn = np.array([[-1, 0, 0, larger.shape[1] - 1], [0, 1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])
        return Sight(rgb, mask, turn @ placement.sight(rgb, mask, Crop.whole(larger.shape)).projection)
