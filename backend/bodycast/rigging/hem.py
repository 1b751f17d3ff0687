"""How far down a skirt, a dress or a coat joins the legs. Trousers that touch have a groove between them."""

from collections.abc import Callable

import numpy as np

from bodycast.rigging.legs import LEGS

CROTCH = 0.11
"""How far below the hips the legs part."""
_STATIONS = np.arange(CROTCH, 0.82, 0.025)
_ACROSS, _THROUGH = np.linspace(0, 1, 15), np.arange(-0.24, 0.241, 0.004)
_GROOVE = 0.03
"""Its depth in front and behind together."""


def along_legs(joints: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """(2, N, 3) points on the legs' bones, at (N,) distances from the hips."""
    legs = joints[LEGS[:, :3]]
    marks = np.pad(np.linalg.norm(np.diff(legs, axis=1), axis=2).cumsum(1), ((0, 0), (1, 0)))
    return np.array(
        [[np.interp(distances, at, axis) for axis in leg.T] for at, leg in zip(marks, legs, strict=True)]
    ).swapaxes(1, 2)


def grooves(joints, is_inside):
    left, right = along_legs(joints, _STATIONS)
    forwards = np.cross(right - left, np.gradient(left + right, axis=0))
    forwards /= np.linalg.norm(forwards, axis=1, keepdims=True).clip(1e-9)
    between = left[:, None] + _ACROSS[:, None] * (right - left)[:, None]
    probes = between[:, :, None] + _THROUGH[:, None] * forwards[:, None, None]
    inside = is_inside(probes.reshape(-1, 3)).reshape(probes.shape[:3])
    outlines = np.where(inside, np.stack([_THROUGH, -_THROUGH])[:, None, None], -np.inf).max(3)
    outlines = np.where(inside.any(2), outlines, 0)
    rims = np.minimum(
        np.maximum.accumulate(outlines, 2), np.maximum.accumulate(outlines[..., ::-1], 2)[..., ::-1]
    )
    return (rims - outlines).max(2), outlines, inside.any(2).all(1)


def find_hem(joints: np.ndarray, is_inside: Callable[[np.ndarray], np.ndarray]) -> float:
    """Its distance from the hips along the legs, which is `CROTCH` for trousers."""
    depths, outlines, spanned = grooves(joints, is_inside)
    cloth = spanned & (depths.sum(0) < _GROOVE)
    return float(np.r_[_STATIONS, 9][np.r_[0, (cloth - 0.5).cumsum()].argmax()])
