"""Which way is up: feet lie on one plane, weight stays over them, and most cameras are level."""

from collections.abc import Sequence

import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.motion.cameras import Camera
from bodycast.motion.smplify.contacts import FEET
from bodycast.vectors import dot, unit

_MASSES = {"pelvis": 8, "spine1": 12, "spine2": 12, "spine3": 11, "head": 8}
_SIDE_MASSES = {"hip": 8, "knee": 8, "ankle": 3.5, "shoulder": 1.5, "elbow": 2, "wrist": 1.3}
_WEIGHTS = np.array([_MASSES.get(name) or _SIDE_MASSES.get(name.partition("_")[2], 0) for name in JOINT])
SOLE, BEARING, SWAY, ROLL = 0.015, 0.05, 0.05, 0.025
"""Metres: a planted sole's error, the lift that unloads a foot, and sway. Radians: a level camera's roll."""
WORTH = 2.5
"""How many independent stances a take is worth."""
_UPRIGHT = -0.3
"""People may lie down, but do not spend a take on their heads."""
_GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 13)] * 2), -1).reshape(-1, 2)


def find_up(joints: np.ndarray, clearance: np.ndarray, cameras: Sequence[Camera]) -> np.ndarray:
    """From (F, 24, 3) joints and their (24,) heights when standing, by a search from coarse to fine."""
    joints = joints[:: len(joints) // 60 + 1]
    feet, centre = joints[:, FEET], _WEIGHTS @ joints / _WEIGHTS.sum()
    rights, downs, _ = np.stack([camera.rotation for camera in cameras], 1)
    trunk = unit(unit(joints[:, JOINT["neck"]] - feet.mean(1)).mean(0))
    starts = [trunk, -downs.mean(0)]
    for reach, slack in (0.7, 2), (0.15, 1), (0.025, 1):
        ups = unit(np.vstack([unit(up) + reach * _GRID @ np.linalg.svd(up[None])[2][1:] for up in starts]))
        ups = ups[ups @ trunk > _UPRIGHT]
        rolls = -np.log(0.1 + np.exp(-0.5 * (ups @ rights.T / (slack * ROLL)) ** 2)).sum(1)
        starts = [ups[(_stance_cost(feet, centre, clearance[FEET], ups, slack) + rolls).argmin()]]
    return starts[0]


def _stance_cost(
    feet: np.ndarray, centre: np.ndarray, clearance: np.ndarray, ups: np.ndarray, slack: float
) -> np.ndarray:
    """The negative log likelihood of each of (N, 3) directions."""
    heights = ups @ feet.transpose(1, 2, 0) - clearance[:, None, None]
    lowest = heights.min(0)
    rises = (heights - np.median(lowest, 1, keepdims=True) - SOLE / 2).astype(np.float32) / (slack * SOLE)
    planted = -np.log(np.float32(0.2) * (rises > 0) + 0.1 + 1 / (1 + rises**2 / 3) ** 2).sum(0).mean(1)

    # The weight may rest anywhere between the feet that bear it.
    left, right = np.moveaxis((feet[:, :2] + feet[:, 2:]) / 2, 1, 0)
    bears = 0.8 / (1 + (((np.minimum(heights[:2], heights[2:]) - lowest) / BEARING) ** 2) ** 2)
    across, over = right - left, centre - left
    rise = ups @ across.T
    share = (dot(over, across) - ups @ over.T * rise) / (dot(across, across) - rise**2 + 1e-6)
    lean = over.mean(0) - share.clip(1 - bears[0], bears[1]).clip(0, 1) @ across / len(across)
    sway = (dot(lean, lean) - dot(lean, ups) ** 2) / (slack * SWAY) ** 2
    return min(WORTH, len(feet)) * planted + 4.5 * np.log1p(sway / 7)
