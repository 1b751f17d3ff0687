"""Draws the colour texture. Where each texel looks is worked out on a coarse grid, and enlarged."""

from itertools import product

import cv2
import numpy as np

from bodycast.geometry.graphs import sums
from bodycast.geometry.raster import signed_areas
from bodycast.texture.atlas import Atlas
from bodycast.texture.paint import Paint
from bodycast.texture.sleeves import enlarged
from bodycast.texture.texels import texels_of

_GRID = 512
_SMALLEST, _GUESSED, _LARGEST = 1024, 2048, 8192
"""Texels along the side: of any texture, of the finest that the fill has detail for, and of any."""
_SPARE = 1.5
"""Texels for each of the photo's pixels. With only one, resampling would blur."""
_TILE = 128
"""Texels. Only the squares that a photo shows are taken from it."""


def picture(paint: Paint, atlas: Atlas) -> np.ndarray:
    """(side, side, 3) uint8, with a texel or more for each pixel of the photos."""
    texels, side = texels_of(atlas.uv, _GRID), _side(paint, atlas)
    radians = 2 * np.pi / paint.sheet.shape[1]
    turns = paint.places[paint.anatomy.faces[:, 0], 0] * radians
    sines, cosines = sums(atlas.charts, np.c_[np.sin(turns), np.cos(turns)], atlas.charts.max() + 1).T
    places, shifts = paint.guess(texels.inner, np.arctan2(sines, cosines)[atlas.charts] / radians)
    shifts = (shifts.round() + 128).clip(0, 255).astype(np.uint8)
    places, shifts = texels.picture(places), texels.picture(shifts)
    zoom = min(side, _GUESSED) // _GRID
    whole = cv2.remap(paint.sheet, enlarged(places, zoom), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    cv2.addWeighted(whole, 1, enlarged(shifts, zoom), 1, -128, whole)
    whole = enlarged(whole, side // len(whole))
    for photo, pixels, trust in paint.layers(texels.inner):
        shares = np.zeros((_GRID, _GRID), np.float32)
        shares.put(texels.inner.pixels, trust)
        _overlay(whole, photo, texels.picture(pixels), shares)
    return whole


def _overlay(whole: np.ndarray, photo: np.ndarray, pixels: np.ndarray, shares: np.ndarray) -> None:
    """Blends the photo into the texture, given the grid's places in it and shares of it."""
    pixels, shares = (cv2.copyMakeBorder(each, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for each in (pixels, shares))
    zoom = len(whole) // _GRID
    cells, inner = _TILE // zoom, np.s_[zoom:-zoom, zoom:-zoom]
    for top, left in product(range(0, _GRID, cells), repeat=2):
        part = np.s_[top : top + cells + 2, left : left + cells + 2]
        least, most = cv2.minMaxLoc(shares[part])[:2]
        if most > 0:
            tile, where = (
                whole[top * zoom :, left * zoom :][:_TILE, :_TILE],
                enlarged(pixels[part], zoom)[inner],
            )
            seen = cv2.remap(photo, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            if least < 0.999:
                share = enlarged(shares[part], zoom)[inner]
                seen = cv2.blendLinear(seen, tile, share, 1 - share)
            tile[:] = seen


def _side(paint: Paint, atlas: Atlas) -> int:
    """The least power of two that keeps the photos' pixels, but for the odd crushed face."""
    surface, texels = paint.anatomy.surface, np.abs(signed_areas(atlas.uv)) + 1e-15
    needs = [_SMALLEST**2 / _SPARE]
    for view in paint.views:
        pixels = -signed_areas(view.sight.project(surface.vertices).take(surface.faces, 0))
        order = np.argsort(pixels / texels)
        total = np.cumsum(pixels[order].clip(0))
        needs.append((pixels / texels)[order[np.searchsorted(total, 0.95 * total[-1])]])
    return min(2 ** int(np.ceil(np.log2(_SPARE * max(needs)) / 2)), _LARGEST)
