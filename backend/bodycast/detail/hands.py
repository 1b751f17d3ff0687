"""Exchanges the mittens in a grid of signed distances for hands."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F

from bodycast.detail.fingers import KNUCKLES, WRIST
from bodycast.detail.hand_shape import Hand
from bodycast.photo.volume import Volume

_COARSEST = 8.0
"""Millimetres. Larger cells cannot hold a finger."""
_MARGINS = np.array([[-45, -45, -60], [45, 45, 95]])
"""Millimetres round the joints within which the grid may change."""


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    return ((values - start) / (end - start)).clip(0, 1)


def _resized(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    values = torch.from_numpy(np.ascontiguousarray(grid, np.float32))[None, None]
    return F.interpolate(values, shape, mode="trilinear", align_corners=True)[0, 0].numpy()


def _settle(volume: Volume, hand: Hand) -> Hand | None:
    """The hand at the depth where its front is the solid's, or None where there is no solid to replace."""
    mm, joints = hand.millimetre, hand.joints
    shares = np.linspace(0, 1, 5)[:, None, None]
    probes = np.vstack([*(joints[WRIST] + shares * (joints[KNUCKLES] - joints[WRIST])), joints[2:]])
    # Only the nearest part of the hand under each probe is seen.
    steps = np.arange(-130, 30, 2.0) * mm
    rays = probes[:, None] + steps[:, None] * [0, 0, 1]
    ours = (
        probes[:, 2]
        + steps[
            (hand.distances(rays.reshape(-1, 3).astype(np.float32)) < 0).reshape(rays.shape[:2]).argmax(1)
        ]
    )
    x, y = np.rint((probes[:, :2] - volume.origin[:2]) / volume.cell).astype(int).T
    rows, columns = volume.distances.shape[:2]
    solid = volume.distances[y.clip(0, rows - 1), x.clip(0, columns - 1)] < 0
    if (hit := solid.any(1)).mean() < 0.6:
        return None
    fronts = solid.argmax(1)
    theirs = volume.origin[2] + (fronts - 0.5) * volume.cell
    shift = np.median((theirs - ours)[hit])
    # The wrist goes to the middle of the forearm, and takes the palm along.
    thickness = np.append(solid[0, fronts[0] :], False).argmin() * volume.cell
    lift = (theirs[0] + min(thickness / 2, 24 * mm) - joints[WRIST, 2] - shift) * hit[0]
    follows = _ramp(np.linalg.norm(joints - joints[WRIST], axis=1), 200 * mm, 0)
    depths = joints[:, 2] + shift + np.clip(lift, -35 * mm, 35 * mm) * follows
    return replace(hand, joints=np.column_stack([joints[:, :2], depths]))


def _grown(volume: Volume, low: np.ndarray, high: np.ndarray) -> Volume:
    """A copy whose grid reaches from `low` to `high` at least."""
    last = volume.origin + (np.array(volume.distances.shape)[[1, 0, 2]] - 1) * volume.cell
    before, after = (
        np.ceil(gap.clip(0) / volume.cell).astype(int) for gap in (volume.origin - low, high - last)
    )
    grid = np.pad(volume.distances, np.column_stack([before, after])[[1, 0, 2]], constant_values=5)
    return Volume(grid, volume.origin - before * volume.cell, volume.cell)


def _exchange(volume: Volume, hand: Hand) -> None:
    mm, cell = hand.millimetre, volume.cell
    corners = np.array([hand.joints.min(0), hand.joints.max(0)]) + _MARGINS * mm
    low, high = np.rint((corners - volume.origin) / cell).clip(0).astype(int)[:, [1, 0, 2]]
    grid = volume.distances[tuple(map(slice, low, high + 1))]
    old = grid * cell

    def lattice(shape: tuple[int, ...]) -> np.ndarray:
        axes = [
            np.linspace(a, a + n - 1, m, dtype=np.float32)
            for a, n, m in zip(low, grid.shape, shape, strict=True)
        ]
        y, x, z = np.meshgrid(*axes, indexing="ij")
        return np.stack([x, y, z], -1) * np.float32(cell) + volume.origin.astype(np.float32)

    # What lay behind and beside the mitten is continued through it, on a coarse grid.
    step = 7 * mm
    shape = tuple(int(n * cell / step) + 1 for n in grid.shape)
    points, rough = lattice(shape), _resized(old, shape).clip(-25 * mm, 14 * mm)
    new = hand.distances(points.reshape(-1, 3)).reshape(shape)
    beside = ndimage.gaussian_filter(new.min(2, keepdims=True), 0.5)
    along = (points - hand.joints[WRIST]) @ hand.axis
    doubt = _ramp(beside, 19 * mm, 9 * mm) * _ramp(new, 80 * mm, 55 * mm) * _ramp(along, -30 * mm, -15 * mm)
    known = (1 - doubt) ** 2
    sums, weights = (ndimage.gaussian_filter(part, (1.6, 1.6, 0.4)) for part in (rough * known, known))
    filled = (sums + 25e-6 * mm) / (weights + 1e-6) - 4 * mm
    rest = old + _resized(doubt, grid.shape) * (_resized(filled, grid.shape) - old).clip(0)

    new = _resized(new, grid.shape)
    near = new < 8 * mm + 2 * cell
    new[near] = hand.distances(lattice(grid.shape)[near])
    # A gap lets the hand be lifted from what it rests on. Round one sunk in a pocket, it would be a pit.
    if (rest[new < 0] < -5 * mm).mean() < 0.15:
        rest = np.maximum(rest, 1.2 * cell - new)
    exchanged = np.minimum(rest, new)
    share = _resized(_ramp(along, -10 * mm, 35 * mm), grid.shape)
    grid[...] = (old + share * share * (3 - 2 * share) * (exchanged - old)) / cell


def with_hands(volume: Volume, hands: list[Hand]) -> tuple[Volume, list[Hand]]:
    """A new volume, and the hands that went into it, at their depths."""
    fine = [hand for hand in hands if volume.cell < _COARSEST * hand.millimetre]
    placed = [settled for hand in fine if (settled := _settle(volume, hand))]
    if not placed:
        return volume, []
    joints, reach = np.vstack([hand.joints for hand in placed]), 25 * placed[0].millimetre
    volume = _grown(volume, joints.min(0) - reach, joints.max(0) + reach)
    for hand in placed:
        _exchange(volume, hand)
    return volume, placed
