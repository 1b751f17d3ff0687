"""Carries a fabric's pattern and weave into the unseen, in overlapping patches (after Efros and Freeman)."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from bodycast.vectors import dot

_PATCH, _STRIDE, _CHOICES = 12, 8, 100
"""Cells, and how many patches are tried at each place. Every sleeve's girth is a multiple of the stride."""


def quilt(fine: np.ndarray, usable: np.ndarray, known: np.ndarray, materials: np.ndarray) -> np.ndarray:
    """A picture like `fine`, with patches of it wherever it is not `known`.

    Args:
        fine: (zoom * rows, zoom * columns, 3) float32 departures from the material's colour, 0 if not usable.
        usable: (rows, columns): how good each cell is to copy, from 0 to 1.
        known: (rows, columns) bool.
        materials: (rows, 3) colours. Patches come from rows that are like the ones they go to.
    """
    height, width = known.shape
    zoom = len(fine) // height
    canvas = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)
    windows = sliding_window_view(canvas.copy(), (_PATCH, _PATCH, 3))[:, :, 0]
    settled = (known & (usable > 0)).astype(np.float32)[..., None].repeat(3, 2)
    edge = np.minimum(np.arange(_PATCH * zoom) + 0.5, np.arange(_PATCH * zoom)[::-1] + 0.5)
    edge = (edge / (zoom * (_PATCH - _STRIDE))).clip(0, 1).astype(np.float32) ** 3
    feather = (edge[:, None] * edge)[..., None].repeat(3, 2)
    total = np.zeros((height * zoom, (width + _PATCH) * zoom, 3), np.float32)
    weight, wear = np.zeros(total.shape[:2], np.float32), np.zeros(known.shape, np.float32)
    starts = np.arange(0, width, _STRIDE)
    spans = (starts[:, None] + np.arange(_PATCH)) % width
    for top, rows, columns, costs in _candidates(canvas, usable, materials):
        band = slice(top, top + _PATCH)
        patches, places = windows[rows, columns], rows * width + columns
        flat = patches.reshape(len(rows), -1)
        squares, open_, strip, sure = np.square(flat), ~known[band], canvas[band], settled[band]
        wanted = np.roll(np.arange(len(starts)), -int(known[band, starts].sum(0).argmax()))
        for number in wanted[open_[:, spans[wanted]].any((0, 2))]:  # from the edge of what is known, onwards
            left, across = starts[number], spans[number]
            have, there = strip.take(across, 1), sure.take(across, 1)
            shown = (have * there).ravel()
            sizes = squares @ there.ravel() + shown @ shown
            misfit = (sizes - 2 * (flat @ shown)) / (sizes + (4 * there.sum() + 1))
            pick = (misfit + costs + wear.take(places)).argmin()
            y, x, free = rows[pick], columns[pick], open_[:, across, None]
            wear[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4] += 0.12
            strip[:, across], sure[:, across] = np.where(free, patches[pick], have), np.maximum(there, free)
            to = np.s_[top * zoom : (top + _PATCH) * zoom, left * zoom : (left + _PATCH) * zoom]
            total[to] += feather * fine[y * zoom : (y + _PATCH) * zoom, x * zoom : (x + _PATCH) * zoom]
            weight[to] += feather[..., 0]
    for values in total, weight:
        values[:, : _PATCH * zoom] += values[:, width * zoom :]
    total /= weight.clip(1e-12)[..., None]
    return total[:, : width * zoom]


def _candidates(
    cells: np.ndarray, usable: np.ndarray, materials: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """For each band: its top row, and the rows, columns and costs of the patches that suit it best."""
    flaws = 2 * (1 - _in_patches(usable))
    energy = np.log(_in_patches(dot(cells, cells)) / (_in_patches(usable > 0) + 0.05) + 10)
    bands = sliding_window_view(materials, _PATCH, 0).reshape(len(flaws), -1)
    tops, random = np.r_[0 : len(bands) - 1 : _STRIDE, len(bands) - 1], np.random.default_rng(0)
    strange = cdist(bands[tops], bands) / (25 * bands.shape[1] ** 0.5)
    strange += 0.003 * np.abs(np.arange(len(bands)) - tops[:, None])
    for top, rows in zip(tops.tolist(), strange.astype(np.float32), strict=True):
        costs = (rows[:, None] + flaws).ravel()
        limit = np.partition(costs, costs.size // 25)[costs.size // 25]
        # Neither a stray detail nor a blank: a little calmer than is usual for such rows.
        plausible = np.sort(energy.ravel()[costs <= limit + 0.1])
        costs += 0.3 * np.abs(energy.ravel() - plausible[int(0.35 * len(plausible))])
        costs += 0.25 * random.random(costs.size, np.float32)
        best = np.argpartition(costs, min(_CHOICES, len(costs) - 1))[:_CHOICES]
        yield top, *np.divmod(best, flaws.shape[1]), costs[best]


def _in_patches(values: np.ndarray) -> np.ndarray:
    """The mean over the patch whose top left is each cell."""
    return cv2.blur(values.astype(np.float32), (_PATCH, _PATCH), anchor=(0, 0))[: 1 - _PATCH, : 1 - _PATCH]
