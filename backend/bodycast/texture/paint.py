"""The colour of any point of the surface: the photos' where they can be trusted, and the fill's elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.geometry.graphs import means
from bodycast.geometry.raster import Coverage, sample
from bodycast.geometry.surface import blurring
from bodycast.photo.sight import Sight
from bodycast.texture.anatomy import Anatomy
from bodycast.texture.exposure import gains
from bodycast.texture.filling import fill
from bodycast.texture.head import skin_color
from bodycast.texture.pockets import without_pockets
from bodycast.texture.sleeves import CELL, joined, lay_out, sleeves_of
from bodycast.texture.view import View, view_of
from bodycast.vectors import ramp

_FINEST, _GIRTH = 5, 192
"""The fill has at most this many pixels along a cell, and this many cells round any limb."""


@dataclass(frozen=True, eq=False)
class Paint:
    anatomy: Anatomy
    views: list[View]
    sheet: np.ndarray
    """(H, W, 3) uint8: the filled sleeves, one under another. It wraps round from right to left."""
    places: np.ndarray
    """(N, 2) columns and rows there of the anatomy's vertices."""
    thin: np.ndarray
    """(N,), as in `View.belief`."""
    shifts: np.ndarray
    """(N, 3) added to the sheet's colours, so that limbs meet without a step."""

    def at(self, points: Coverage) -> np.ndarray:
        """(N, 3) uint8 for points in the anatomy's faces."""
        places, shifts = self.guess(points, self.places[self.anatomy.faces[:, 0], 0])
        colors = cv2.add(sample(self.sheet, places, border=cv2.BORDER_WRAP), shifts, dtype=cv2.CV_32F)
        for photo, pixels, trust in self.layers(points):
            colors += trust[:, None] * (sample(photo, pixels) - colors)
        return colors.round().clip(0, 255).astype(np.uint8)

    def guess(self, points: Coverage, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, 2) places on the sheet, in the turn that is `near` each face's column, and (N, 3) shifts."""
        places, width = self.places.astype(np.float32).take(self.anatomy.faces, 0), self.sheet.shape[1]
        places[..., 0] -= np.round((places[:, :1, 0] - near[:, None]) / width) * width
        places[..., 0] -= np.round((places[..., 0] - places[:, :1, 0]) / width) * width
        return points.blend(places), points.spread(self.shifts.astype(np.float32), self.anatomy.faces)

    def layers(self, points: Coverage) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each photo, the main one last, with the points' (N, 2) places in it and (N,) shares of it."""
        surface, faces = self.anatomy.surface, self.anatomy.faces
        for view in self.views[::-1]:
            measured = view.measure(surface.vertices, surface.soft_normals).take(self.anatomy.sources, 0)
            found = points.spread(np.column_stack([measured, self.thin.astype(np.float32)]), faces)
            yield view.sight.rgb, np.ascontiguousarray(found[:, :2]), view.belief(found, found[:, 4])


def mixed(anatomy: Anatomy, sights: Sequence[Sight], movable: bool) -> Paint:
    size = anatomy.size
    views = [view_of(sight, anatomy) for sight in sights]
    layout = lay_out(anatomy)
    zoom = min(int(np.ceil(CELL * size * max(view.density for view in views))), _FINEST)
    seen = [sleeves_of(anatomy, layout, view, zoom) for view in views]
    for number in range(1, len(views)):
        views[number] = views[number].recoloured(gains(seen[0], seen[number]))
        seen[number] = sleeves_of(anatomy, layout, views[number], zoom)
    skin = skin_color([joined(sleeves) for sleeves in zip(*seen, strict=True)], anatomy.joints)
    for number, view in enumerate(views):
        if movable and (bare := without_pockets(view, anatomy, skin)) is not view:
            views[number], seen[number] = bare, sleeves_of(anatomy, layout, bare, zoom)
    pictures = fill([joined(sleeves) for sleeves in zip(*seen, strict=True)], anatomy.joints, skin)
    sheet = np.vstack([cv2.resize(each, (_GIRTH * zoom, len(each))) for each in pictures])
    tops = np.cumsum([0, *map(len, pictures)])[anatomy.limbs]
    turns, rows, _ = layout.places.T
    places = np.c_[turns * _GIRTH * zoom, (rows + 0.5) * zoom + tops] - 0.5
    # A hand, a bag or a brim looks much the same from behind. A second photo knows better.
    thin = 0.07 * anatomy.weights[:, JOINT["left_wrist"] :].sum(1) + 0.16 * ramp(
        anatomy.clearance, 0.045, 0.1
    )
    return Paint(
        anatomy, views, sheet, places, thin * size * (len(views) == 1), _shifts(anatomy, sheet, places, zoom)
    )


def _shifts(anatomy: Anatomy, sheet: np.ndarray, places: np.ndarray, zoom: int) -> np.ndarray:
    """Spreads the step between two limbs' colours: far if it is only light, else just enough to soften it."""
    small = cv2.resize(sheet, None, None, 1 / zoom, 1 / zoom, cv2.INTER_AREA)
    colors = sample(cv2.blur(small, (3, 3)), (places + 0.5) / zoom - 0.5, border=cv2.BORDER_WRAP)
    sources = anatomy.sources
    cut = (np.bincount(sources)[sources] > 1)[:, None]
    steps = means(sources, colors, sources.max() + 1)[sources] - colors
    slight = steps * ramp(np.abs(steps).max(1, keepdims=True), 35, 15)
    mean = blurring(anatomy.faces)
    shifts = np.zeros_like(steps)
    for values, reach in (slight, 0.03), (steps - slight, 0.007):
        spread = np.hstack([values * cut, cut]).astype(np.float32)
        for _ in range(anatomy.surface.steps(reach * anatomy.size)):
            spread = mean @ spread
        near = spread[:, 3:] / (np.median(spread[cut[:, 0], 3]) if cut.any() else 1)
        shifts += spread[:, :3] / (spread[:, 3:] + 1e-9) * near.clip(0, 1)
    return shifts
