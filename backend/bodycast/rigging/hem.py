"""How far down a skirt, a dress or a coat joins the legs. Trousers that touch have a groove between them."""

from collections.abc import Callable

import numpy as np

from bodycast.rigging.legs import LEG_JOINTS

CROTCH = 0.11
"""How far below the hips the legs part."""
_STATIONS = np.arange(CROTCH, 0.82, 0.025)
_ACROSS, _THROUGH = np.linspace(0, 1, 15), np.arange(-0.3, 0.301, 0.004)
_GROOVE = 0.015
_BULK = 0.145
"""Legs that cross have no groove either, but are thinner than this."""
_HOLLOW = 0.07
"""A sheet that passes this far before or behind legs that are apart is cloth."""
_LAPSE = 3
"""Stations in a row without cloth, which end it."""


def along_legs(joints: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """(2, N, 3) points on the legs' bones, at (N,) distances from the hips."""
    hips, knees, ankles = joints[LEG_JOINTS[:, :3].T, None]
    thighs, shins = (np.linalg.norm(bone, axis=2, keepdims=True) for bone in (knees - hips, ankles - knees))
    upper = np.minimum(distances[:, None], thighs)
    return hips + upper / thighs * (knees - hips) + (distances[:, None] - upper) / shins * (ankles - knees)


def find_hem(joints: np.ndarray, is_inside: Callable[[np.ndarray], np.ndarray]) -> float:
    """Its distance from the hips along the legs, which is `CROTCH` for trousers. The camera looks along Z."""
    left, right = along_legs(joints, _STATIONS)
    nearer = np.cross(right - left, np.gradient(left + right, axis=0))
    nearer /= np.copysign(np.linalg.norm(nearer, axis=1, keepdims=True).clip(1e-9), -nearer[:, 2:])
    between = left[:, None] + _ACROSS[:, None] * (right - left)[:, None]
    probes = between[:, :, None] + _THROUGH[:, None] * nearer[:, None, None]
    inside = is_inside(probes.reshape(-1, 3)).reshape(probes.shape[:3])

    # The near and the far outline of each cross section, and how much water each would hold.
    outlines = np.where(inside, np.stack([_THROUGH, -_THROUGH])[:, None, None], -1).max(3)
    rims = np.maximum.accumulate(outlines, 2), np.maximum.accumulate(outlines[..., ::-1], 2)[..., ::-1]
    grooves = (np.minimum(*rims) - outlines).max(2)
    bulky = (grooves.mean(0) < _GROOVE) & (outlines.sum(0)[:, 4:-4].min(1) > _BULK)
    plainly_flat = (grooves[0] < _GROOVE) & (nearer[:, 2] < -0.85) & (np.abs(right - left)[:, 0] > 0.1)
    hanging = outlines.min(2).max(0) > _HOLLOW
    hanging &= ~inside[:, len(_ACROSS) // 2, np.abs(_THROUGH) < _HOLLOW / 2].max(1)
    cloth = (outlines[0].min(1) > -1) & (bulky | plainly_flat | hanging)
    ahead = np.convolve(cloth, np.ones(_LAPSE))[_LAPSE - 1 :]
    return float(np.r_[_STATIONS, np.inf][np.r_[ahead, 0].argmin()])
