"""Carries a fabric's pattern and weave into the unseen, in overlapping patches (after Efros and Freeman)."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_PATCH, _STRIDE, _CHOICES = 12, 8, 160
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
    quality = _in_patches(usable)
    energy = np.log(_in_patches(np.square(canvas).sum(2)) / (_in_patches(usable > 0) + 0.05) + 10)
    wear = np.zeros_like(quality)
    windows = sliding_window_view(canvas.copy(), (_PATCH, _PATCH), (0, 1))
    bands = sliding_window_view(materials, _PATCH, 0)
    settled = (known & (usable > 0)).astype(np.float32)
    edge = np.minimum(np.arange(_PATCH * zoom) + 0.5, np.arange(_PATCH * zoom)[::-1] + 0.5)
    edge = (edge / (zoom * (_PATCH - _STRIDE))).clip(0, 1).astype(np.float32) ** 3
    feather = (edge[:, None] * edge)[..., None].repeat(3, 2)
    total = np.zeros((height * zoom, (width + _PATCH) * zoom, 3), np.float32)
    weight = np.zeros_like(total)
    random = np.random.default_rng(0)
    starts = np.arange(0, width, _STRIDE)
    for top in [*range(0, height - _PATCH, _STRIDE), height - _PATCH]:
        band = slice(top, top + _PATCH)
        strange = np.sqrt(np.square(bands - bands[top]).mean((1, 2))) / 25
        costs = (strange + 0.003 * np.abs(np.arange(len(bands)) - top))[:, None] + 2 * (1 - quality)
        # Neither a stray detail nor a blank: a little calmer than is usual for such rows.
        plausible = energy[costs <= np.partition(costs, costs.size // 25, None)[costs.size // 25] + 0.1]
        costs = costs + 0.3 * np.abs(energy - np.quantile(plausible, 0.35))
        costs = (costs + 0.25 * random.random(costs.shape)).ravel()
        best = np.argpartition(costs, min(_CHOICES, len(costs) - 1))[:_CHOICES]
        rows, columns = np.unravel_index(best, quality.shape)
        patches = windows[rows, columns].reshape(len(best), 3, -1)
        flat, squares = patches.reshape(len(best), -1), np.square(patches).sum(1)
        # From the edge of what is known, onwards.
        for left in np.roll(starts, -int(known[band, starts].sum(0).argmax())):
            across = np.arange(left, left + _PATCH) % width
            if known[band, across].all():
                continue
            there, have = (
                settled[band, across].ravel(),
                canvas[band, across].transpose(2, 0, 1).reshape(3, -1),
            )
            own = np.square(have).sum(0) @ there
            sizes = squares @ there + own
            misfit = (sizes - 2 * flat @ (have * there).ravel()) / (sizes + 12 * there.sum() + 1)
            pick = (misfit + costs[best] + 2 * wear[rows, columns]).argmin()
            y, x = rows[pick], columns[pick]
            wear[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4] += 0.06
            canvas[band, across] = np.where(
                known[band, across, None], canvas[band, across], windows[y, x].transpose(1, 2, 0)
            )
            settled[band, across] = np.where(known[band, across], settled[band, across], 1)
            to = np.s_[top * zoom : (top + _PATCH) * zoom, left * zoom : (left + _PATCH) * zoom]
            total[to] += feather * fine[y * zoom : (y + _PATCH) * zoom, x * zoom : (x + _PATCH) * zoom]
            weight[to] += feather
    for values in total, weight:
        values[:, : _PATCH * zoom] += values[:, width * zoom :]
    return total[:, : width * zoom] / (weight[:, : width * zoom] + np.float32(1e-12))


def _in_patches(values: np.ndarray) -> np.ndarray:
    """The mean over the patch whose top left is each cell."""
    return cv2.blur(values.astype(np.float32), (_PATCH, _PATCH), anchor=(0, 0))[: 1 - _PATCH, : 1 - _PATCH]
