"""The colour of any point of the surface: the photos' where they can be trusted, and the fill's elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import cv2
import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.photo.sight import Sight
from bodycast.raster import Coverage, signed_areas
from bodycast.texture.anatomy import Anatomy
from bodycast.texture.atlas import Atlas
from bodycast.texture.exposure import gains
from bodycast.texture.filling import fill
from bodycast.texture.head import skin_color
from bodycast.texture.pockets import without_pockets
from bodycast.texture.sleeves import CELL, enlarged, joined, lay_out, sleeves_of
from bodycast.texture.surface import averaging, means, ramp, sums
from bodycast.texture.texels import SIDE, Texels, blended
from bodycast.texture.view import View, sample, view_of

LARGEST = 8192
"""Texels along a texture's side."""
_FINEST, _GIRTH = 5, 192
"""The fill has at most this many pixels along a cell, and this many cells round any limb."""
_SPARE = 1.5
"""Texels for each of the photo's pixels. With only one, resampling would blur."""
_TILE = 64


@dataclass(frozen=True, eq=False)
class Paint:
    anatomy: Anatomy
    views: list[View]
    sheet: np.ndarray
    """(H, W, 3) uint8: the filled sleeves, one under another. It wraps round from right to left."""
    places: np.ndarray
    """(N, 2) columns and rows there of the anatomy's vertices."""
    thin: np.ndarray
    """(N,), as in `View.look`."""
    shifts: np.ndarray
    """(N, 3) added to the sheet's colours, so that limbs meet without a step."""

    def at(self, faces: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """(N, 3) uint8 for points in these faces, with (N, 3) barycentric coordinates."""
        corners = self._corners(self.places[self.anatomy.faces[:, 0], 0])
        found = blended(Coverage(faces, faces, shares.astype(np.float32)), corners)
        colors = sample(self.sheet, found[:, 6:8], border=cv2.BORDER_WRAP) + found[:, 9:]
        for view in self.views[::-1]:
            pixels, trust = view.look(found[:, :3], found[:, 3:6], found[:, 8])
            colors += trust[:, None] * (sample(view.sight.rgb, pixels) - colors)
        return colors.round().clip(0, 255).astype(np.uint8)

    def picture(self, atlas: Atlas, texels: Texels) -> np.ndarray:
        """The texture, with a texel or more for each pixel of the photos."""
        turns = self.places[self.anatomy.faces[:, 0], 0] * 2 * np.pi / self.sheet.shape[1]
        sines, cosines = sums(atlas.charts, np.c_[np.sin(turns), np.cos(turns)], atlas.charts.max() + 1).T
        found = blended(
            texels.inner,
            self._corners(np.arctan2(sines, cosines)[atlas.charts] * self.sheet.shape[1] / (2 * np.pi)),
        )
        layers = [
            (view.sight.rgb, *map(texels.picture, view.look(found[:, :3], found[:, 3:6], found[:, 8])))
            for view in self.views
        ]
        guessed, zoom = texels.picture(found[:, 6:8]), self._zoom(atlas)
        shifts = texels.picture(found[:, 9:].round().astype(np.int16))
        picture = np.empty((SIDE * zoom, SIDE * zoom, 3), np.uint8)
        for top, left in product(range(0, SIDE, _TILE), repeat=2):
            part = partial(_tile, top=top, left=left, zoom=zoom)
            tile = picture[top * zoom : (top + _TILE) * zoom, left * zoom : (left + _TILE) * zoom]
            guess = cv2.remap(self.sheet, part(guessed), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
            tile[:] = cv2.add(guess, part(shifts), dtype=cv2.CV_8U)
            for photo, pixels, trust in layers[::-1]:
                if (share := part(trust)).any():
                    seen = cv2.remap(
                        photo, part(pixels), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
                    )
                    tile[:] = cv2.blendLinear(seen, tile, share, 1 - share)
        return picture

    def _corners(self, near: np.ndarray) -> np.ndarray:
        """(F, 3, 12): position, normal, place on the sheet (in the turn `near` a column), thinness, shift."""
        surface, places, width = self.anatomy.surface, self.places[self.anatomy.faces], self.sheet.shape[1]
        places[..., 0] -= np.round((places[:, :1, 0] - near[:, None]) / width) * width
        places[..., 0] -= np.round((places[..., 0] - places[:, :1, 0]) / width) * width
        rest = np.c_[self.thin, self.shifts][self.anatomy.faces]
        return np.dstack([surface.corners, surface.soft_normals[surface.faces], places, rest]).astype(
            np.float32
        )

    def _zoom(self, atlas: Atlas) -> int:
        """The least power of two by which `SIDE` keeps the photos' pixels, but for the odd crushed face."""
        surface, texels = self.anatomy.surface, np.abs(signed_areas(atlas.uv * SIDE)) + 1e-9
        needs = [1 / _SPARE]
        for view in self.views:
            pixels = -signed_areas(view.sight.project(surface.vertices)[surface.faces, :2])
            order = np.argsort(pixels / texels)
            total = np.cumsum(pixels[order].clip(0))
            needs.append((pixels / texels)[order[np.searchsorted(total, 0.95 * total[-1])]])
        return min(2 ** int(np.ceil(np.log2(_SPARE * max(needs)) / 2)), LARGEST // SIDE)


def _tile(values: np.ndarray, top: int, left: int, zoom: int) -> np.ndarray:
    """One square of `values`, enlarged."""
    row, column = max(top - 1, 0), max(left - 1, 0)
    large = enlarged(values[row : top + _TILE + 1, column : left + _TILE + 1], zoom)
    return large[(top - row) * zoom :, (left - column) * zoom :][: _TILE * zoom, : _TILE * zoom]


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
    mean = averaging(anatomy.faces)
    shifts = np.zeros_like(steps)
    for values, reach in (slight, 0.03), (steps - slight, 0.007):
        spread = np.hstack([values * cut, cut]).astype(np.float32)
        for _ in range(anatomy.surface.steps(reach * anatomy.size)):
            spread = mean @ spread
        near = spread[:, 3:] / (np.median(spread[cut[:, 0], 3]) if cut.any() else 1)
        shifts += spread[:, :3] / (spread[:, 3:] + 1e-9) * near.clip(0, 1)
    return shifts
