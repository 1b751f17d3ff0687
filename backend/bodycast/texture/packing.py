"""Fits charts into a square, with gutters between them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_COLUMNS = 200
"""About how many there are across the square. Charts keep two apart: ten texels in 1024."""
_WIDTHS = 0.95, 1, 1.05, 1.1, 1.15, 1.25
_CRUMB = 4
"""Columns. Charts that fit in this, with their gutters, go into the gaps between the others."""


def packed(flat: np.ndarray, charts: np.ndarray, tight: bool = True) -> np.ndarray:
    """(F, 3, 2) texture coordinates for (F, 3) complex corners, all at one scale and the same way up.

    To be `tight`, it tries several widths.
    """
    area = np.abs(((flat[:, 1] - flat[:, 0]).conj() * (flat[:, 2] - flat[:, 0])).imag).sum() / 2
    x, y = np.array([flat.real.T, -flat.imag.T], order="C") * _COLUMNS / np.sqrt(area / 0.6)
    count = charts.max() + 1
    for values in x, y:
        least = np.full(count, np.inf)
        np.minimum.at(least, charts, values.min(0))
        values += 1 - least[charts]

    # The top and the bottom of each chart in each of its columns, gutter included.
    first, last = (x.min(0) - 1).astype(int), (x.max(0) + 1).astype(int)
    widths = np.zeros(count, int)
    np.maximum.at(widths, charts, last + 1)
    starts, spans = np.cumsum(widths) - widths, last - first + 1
    columns = np.arange(spans.sum()) + np.repeat(starts[charts] + first - np.cumsum(spans) + spans, spans)
    tops, bottoms = np.full(widths.sum(), np.inf), np.zeros(widths.sum())
    np.minimum.at(tops, columns, np.repeat(y.min(0) - 1, spans))
    np.maximum.at(bottoms, columns, np.repeat(y.max(0) + 1, spans))

    crumbs = (widths <= _CRUMB) & (np.maximum.reduceat(bottoms, starts) <= _CRUMB)
    outlines = [
        (tops[at : at + width], bottoms[at : at + width]) for at, width in np.c_[starts, widths][~crumbs]
    ]
    tries = (max(int(_COLUMNS * share), widths.max()) for share in (_WIDTHS if tight else [1.1]))
    side, found = min((_dropped(outlines, width) for width in tries), key=lambda result: result[0])
    places = np.zeros((count, 2))
    places[~crumbs], places[crumbs] = found, _gaps(outlines, found, side, int(crumbs.sum()))
    side = max(side, places[crumbs].max(initial=0) + _CRUMB)
    return ((np.stack([x.T, y.T], 2) + places[charts, None]) / side).astype(np.float32)


def _dropped(outlines: list[tuple[np.ndarray, np.ndarray]], width: int) -> tuple[float, np.ndarray]:
    """Slides each chart, tallest first, as far up as it goes. Gives the square's side and the places."""
    skyline, places = np.zeros(2 * width), np.zeros((len(outlines), 2))
    windows = sliding_window_view(skyline, width)
    for number in np.argsort([-bottom.max() for _, bottom in outlines]):
        top, bottom = outlines[number]
        depths = (windows[: width - len(top) + 1, : len(top)] - top).max(1)
        x = int(depths.argmin())
        places[number] = x, depths[x]
        skyline[x : x + len(top)] = np.maximum(skyline[x : x + len(top)], depths[x] + bottom)
    return max(width, skyline.max()), places


def _gaps(
    outlines: list[tuple[np.ndarray, np.ndarray]], places: np.ndarray, side: float, count: int
) -> np.ndarray:
    """(count, 2) corners of free squares for crumbs: between the charts, then round the outside."""
    slots = int(side / _CRUMB + count**0.5) + 2
    edges, taken = _CRUMB * np.arange(slots)[:, None], np.zeros((slots, slots * _CRUMB), bool)
    for (top, bottom), (x, y) in zip(outlines, places, strict=True):
        taken[:, int(x) : int(x) + len(top)] |= (edges + _CRUMB > top + y) & (edges < bottom + y)
    free = np.argwhere(~taken.reshape(slots, slots, _CRUMB).any(2))[:, ::-1]
    return _CRUMB * free[np.argsort(free.max(1), kind="stable")[:count]]
