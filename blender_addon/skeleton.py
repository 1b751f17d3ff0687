# SPDX-License-Identifier: GPL-3.0-or-later
"""SMPL's joints, in the order of the backend's arrays. At rest they have Z up and face -Y."""

from typing import Any

import numpy as np

_ORDER = "pelvis *hip spine1 *knee spine2 *ankle spine3 *foot neck *collar head *shoulder *elbow *wrist *hand"
JOINT_NAMES = tuple(
    part.replace("*", side) for part in _ORDER.split() for side in ("left_", "right_")[: 1 + ("*" in part)]
)
JOINT = {name: index for index, name in enumerate(JOINT_NAMES)}
PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21)
_TOES = 0.45
"""Their length, as a share of the way from the ankle to the ball of the foot."""
_SHORTEST = 0.02
"""Metres. Blender deletes a bone that has no length."""


def has_smpl_joints(thing: Any) -> bool:
    return thing.type == "ARMATURE" and all(name in thing.data.bones for name in JOINT_NAMES)


def tails(joints: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Where each joint's bone ends: at the next joint of its chain, or else at the skin."""
    ends = joints.copy()
    ends[list(PARENTS[1:])] = joints[1:]
    ends[[JOINT["pelvis"], JOINT["spine3"]]] = joints[[JOINT["spine1"], JOINT["neck"]]]
    for name, axis, way in ("head", 2, 1), ("left_hand", 0, 1), ("right_hand", 0, -1):
        ends[JOINT[name], axis] += way * max(
            (way * (vertices - joints[JOINT[name]])[:, axis]).max(), _SHORTEST
        )
    for foot in JOINT["left_foot"], JOINT["right_foot"]:
        ends[foot, 1] -= _TOES * np.linalg.norm(joints[foot] - joints[PARENTS[foot]])
    return ends
