"""Exchanges a mitten in a grid of signed distances for a hand."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from bodycast.detail.grids import block, fronts, lattice, resized
from bodycast.detail.hand_shape import Hand
from bodycast.detail.landmarks import KNUCKLES, WRIST
from bodycast.photo.solid.volume import Volume
from bodycast.vectors import smoothstep

_MARGINS = np.array([[-45, -45, -60], [45, 45, 95]])
"""Millimetres round the joints within which the grid may change."""


def settle_hand(volume: Volume, hand: Hand) -> Hand | None:
    """The hand at the depth where its front is the solid's, or None where there is no solid to replace."""
    mm, joints = hand.millimetre, hand.joints
    shares = np.linspace(0, 1, 5)[:, None, None]
    probes = np.vstack([*(joints[WRIST] + shares * (joints[KNUCKLES] - joints[WRIST])), joints[2:]])
    steps = np.arange(-130, 30, 2.0) * mm
    rays = (probes[:, None] + steps[:, None] * [0, 0, 1]).astype(np.float32)
    inside = hand.distances(rays.reshape(-1, 3)).reshape(rays.shape[:2]) < 0
    theirs, thickness = fronts(volume, probes)
    if np.isnan(theirs).mean() > 0.4:
        return None
    shift = np.nanmedian(theirs - probes[:, 2] - steps[inside.argmax(1)])
    # The wrist goes to the middle of the forearm, and takes the palm along.
    lift = np.nan_to_num(theirs[0] + min(thickness[0] / 2, 24 * mm) - joints[WRIST, 2] - shift)
    follows = smoothstep(np.linalg.norm(joints - joints[WRIST], axis=1), 200 * mm, 0)
    depths = joints[:, 2] + shift + np.clip(lift, -35 * mm, 35 * mm) * follows
    return replace(hand, joints=np.column_stack([joints[:, :2], depths]))


def write_hand(volume: Volume, hand: Hand) -> None:
    """Changes `volume`."""
    mm, cell = hand.millimetre, volume.cell
    part = block(volume, *np.array([hand.joints.min(0), hand.joints.max(0)]) + _MARGINS * mm)
    old = part.distances * cell

    # What lay behind and beside the mitten is continued through it, on a coarse grid.
    points = lattice(part, 7 * mm)
    shape = points.shape[:3]
    rough = resized(old, shape).clip(-25 * mm, 14 * mm)
    new = hand.distances(points.reshape(-1, 3)).reshape(shape)
    beside = ndimage.gaussian_filter(new.min(2, keepdims=True), 0.5)
    along = (points - hand.joints[WRIST]) @ hand.axis
    doubt = (
        smoothstep(beside, 20 * mm, 8 * mm)
        * smoothstep(new, 80 * mm, 55 * mm)
        * smoothstep(along, -30 * mm, -15 * mm)
    )
    known = (1 - doubt) ** 2
    sums, weights = (ndimage.gaussian_filter(values, (1.6, 1.6, 0.4)) for values in (rough * known, known))
    filled = (sums + 25e-6 * mm) / (weights + 1e-6) - 4 * mm
    rest = old + resized(doubt, old.shape) * (resized(filled, old.shape) - old).clip(0)

    points = lattice(part, 1.7 * mm)
    new = resized(new, points.shape[:3])
    near = new < 8 * mm + 3 * cell
    new[near] = hand.distances(points[near])
    new = resized(new, old.shape)
    rest = np.maximum(rest, 2 * cell - new)  # a gap, so that a rig can lift the hand from what it rests on
    share = resized(smoothstep(along, -12 * mm, 30 * mm), old.shape)
    part.distances[...] += share * (np.minimum(rest, new) - old) / cell
