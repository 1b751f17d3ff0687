"""What one photo can be trusted to show."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from bodycast.geometry.raster import cover, sample, signed_areas
from bodycast.photo.sight import Sight
from bodycast.texture.anatomy import ARMS, Anatomy
from bodycast.vectors import dot, ramp

_LONGEST = 8192
"""Pixels along the person. No texture holds more."""
_CELL, _STEP, _HALO = 0.0028, 0.022, 0.009
"""Metres on a person of average height: a pixel of the depth buffer, the least jump in depth that is an
outline, and how far beyond its outline in the mesh a nearer part may reach in the photo."""
_FINGERS = 0.04
"""How far an arm may, if the colours say so."""


@dataclass(frozen=True, eq=False)
class View:
    sight: Sight
    """Cropped to the person. Its mask is on the grid of the maps below."""
    zoom: np.ndarray
    """(2,) pixels of the maps in one of the photo."""
    limit: np.ndarray
    """The depth beyond which a point is hidden."""
    trust: np.ndarray
    """From 0 to 1: low where the pixel may show the background, or a nearer part."""
    density: float
    """The photo's pixels in a metre."""
    faces: np.ndarray
    """The face that each pixel shows, or -1."""
    colors: np.ndarray
    """The photo on the maps' grid, in float32."""

    def measure(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(N, 4): each point's column, row and depth, and the cosine of its angle to the camera."""
        facing = dot(normals, self.sight.towards(points))
        return np.column_stack([self.sight.project(points), facing]).astype(np.float32)

    def belief(self, measured: np.ndarray, thin: np.ndarray | None = None) -> np.ndarray:
        """(N,) how far to believe the photo's colours at these points.

        Where the solid is no thicker than the (N,) `thin`, its far side takes the near side's colour.
        """
        columns, rows, depths, facing = measured.T[:4]
        cells = np.column_stack([(columns + 0.5) * self.zoom[0] - 0.5, (rows + 0.5) * self.zoom[1] - 0.5])
        behind = depths - sample(self.limit, cells, cv2.INTER_NEAREST)
        trust = (behind < 0) * ramp(facing, 0.18, 0.42)
        if thin is not None:
            trust = np.maximum(trust, ramp(-facing, 0.18, 0.42) * ramp(thin - behind.clip(0), 0.015, 0.035))
        return trust * sample(self.trust, cells)

    def recoloured(self, gains: np.ndarray) -> "View":
        table = (np.arange(256)[:, None, None] * gains).round().clip(0, 255).astype(np.uint8)
        sight = replace(self.sight, rgb=cv2.LUT(self.sight.rgb, table))
        return replace(self, sight=sight, colors=(self.colors * gains.astype(np.float32)).clip(0, 255))


def view_of(sight: Sight, anatomy: Anatomy) -> View:
    sight, surface, size = _cropped(sight), anatomy.surface, anatomy.size
    middle = surface.vertices.mean(0, keepdims=True)
    steps = sight.project(middle + 0.01 * np.eye(3))[:, :2] - sight.project(middle)[:, :2]
    density = 100 * float(np.linalg.svd(steps, compute_uv=False)[1])
    whole = np.array(sight.mask.shape[::-1])
    width, height = (whole * min(1 / (_CELL * size * density), 1500 / whole.max())).astype(int) + 1
    zoom = (np.array([width, height]) / whole).astype(np.float32)
    metre = size * density * zoom[0]
    mask = shrunk(sight.mask.astype(np.uint8) * np.uint8(255), (width, height)) > 200

    seen = sight.project(surface.vertices)
    corners = ((seen[:, :2] + 0.5) * zoom - 0.5).take(surface.faces, 0)
    front = signed_areas(corners) < 0
    covered = cover(corners[front], (height, width))
    depths = covered.spread(seen[:, 2].astype(np.float32), surface.faces[front])
    depth, faces = np.full((height, width), np.inf, np.float32), np.full((height, width), -1)
    np.minimum.at(depth.ravel(), covered.pixels, depths)
    shown = depths == depth.take(covered.pixels)
    faces.ravel()[covered.pixels[shown]] = np.flatnonzero(front)[covered.faces[shown]]
    arms = np.isin(anatomy.face_limbs, ARMS)[faces] & (faces >= 0)

    solid, step, square = np.isfinite(depth), _STEP * size, np.ones((3, 3), np.uint8)
    outlines = np.where(cv2.dilate(np.where(solid, depth, -np.inf), square) > depth + step, depth, np.inf)
    halo = solid & (depth > _least(outlines, _HALO * metre + 0.5 * zoom[0]) + step)
    beside = solid & ~arms & (depth > _least(np.where(arms, outlines, np.inf), _FINGERS * metre) + step)
    colors = shrunk(sight.rgb, (width, height)).astype(np.float32)
    likeness = _likeness(colors, arms & mask, solid & mask & ~arms & ~beside, _FINGERS * metre)
    halo |= beside & (likeness > 0.35)
    halo |= (
        arms & (distances(~beside) < 0.4 * _FINGERS * metre) & (likeness < -0.35)
    )  # the shirt between fingers
    blurred = max(1.5 * zoom[0], 1.2)  # the photo's outline mixes in the background
    trust = ramp(distances(np.pad(mask, 1))[1:-1, 1:-1], blurred, blurred + 1.5) * ramp(
        distances(~halo), 0.5, 3
    )
    limit = np.where(solid, depth, cv2.erode(depth, square)) + np.float32(0.012 * size)
    return View(replace(sight, mask=mask), zoom, limit, trust.astype(np.float32), density, faces, colors)


def shrunk(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """At this width and height. OpenCV averages many times faster by halves than by any other factor."""
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def distances(mask: np.ndarray) -> np.ndarray:
    """From each pixel to the nearest that is False, up to 1000."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3).clip(0, 1000)


def _least(values: np.ndarray, reach: float) -> np.ndarray:
    return cv2.erode(values, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(reach) + 1,) * 2))


def _likeness(colors: np.ndarray, first: np.ndarray, second: np.ndarray, reach: float) -> np.ndarray:
    """Up to 1 where the colour is the first region's thereabouts, and down to -1 for the second's."""
    gaps = []
    for region, width in (first, 2 * reach), (second, 4 * reach):
        near = cv2.blur(np.dstack([colors * region[..., None], region]), (int(width) + 3,) * 2)
        gap = colors - near[..., :3] / (near[..., 3:] + 1e-6)
        gaps.append(np.where(near[..., 3] > 0.01, np.sqrt(dot(gap, gap)), np.nan))
    return cv2.medianBlur(np.nan_to_num((gaps[1] - gaps[0]) / (gaps[1] + gaps[0] + 30)).astype(np.float32), 3)


def _cropped(sight: Sight) -> Sight:
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(sight.mask).view(np.uint8))
    width, height = max(width, 1), max(height, 1)
    box = np.s_[top : top + height, left : left + width]
    rgb, mask, zoom = np.ascontiguousarray(sight.rgb)[box], sight.mask[box], np.ones(2)
    if max(width, height) > _LONGEST:
        shape = np.array([width, height]) * _LONGEST // max(width, height) + 1
        rgb, zoom = cv2.resize(rgb, shape, interpolation=cv2.INTER_AREA), shape / (width, height)
        mask = cv2.resize(mask.astype(np.uint8), shape, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    change = np.diag([*zoom, 1, 1])
    change[:2, 3] = (0.5 - np.array([left, top])) * zoom - 0.5
    return Sight(rgb, mask, change @ sight.projection)
