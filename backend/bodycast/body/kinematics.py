"""SMPL's skeleton, and how it moves. At rest it stands in a T-pose, Y up, facing +Z, its left at +X."""

import sys
from types import ModuleType
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

_TREE = {
    "pelvis": None,
    "left_hip": "pelvis",
    "right_hip": "pelvis",
    "spine1": "pelvis",
    "left_knee": "left_hip",
    "right_knee": "right_hip",
    "spine2": "spine1",
    "left_ankle": "left_knee",
    "right_ankle": "right_knee",
    "spine3": "spine2",
    "left_foot": "left_ankle",
    "right_foot": "right_ankle",
    "neck": "spine3",
    "left_collar": "spine3",
    "right_collar": "spine3",
    "head": "neck",
    "left_shoulder": "left_collar",
    "right_shoulder": "right_collar",
    "left_elbow": "left_shoulder",
    "right_elbow": "right_shoulder",
    "left_wrist": "left_elbow",
    "right_wrist": "right_elbow",
    "left_hand": "left_wrist",
    "right_hand": "right_wrist",
}
JOINT_NAMES = tuple(_TREE)
JOINT = {name: index for index, name in enumerate(JOINT_NAMES)}
PARENTS = tuple(-1 if parent is None else JOINT[parent] for parent in _TREE.values())
UPRIGHT = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
"""The rotation from Y up to Z up."""


def library(values: Any) -> ModuleType:
    """NumPy for an array and torch for a tensor, so that training shares code with a fit without torch."""
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def to_matrices(rotvecs: np.ndarray) -> np.ndarray:
    """(..., 3) to (..., 3, 3)."""
    return Rotation.from_rotvec(rotvecs.reshape(-1, 3)).as_matrix().reshape(*rotvecs.shape, 3)


def to_rotvecs(matrices: np.ndarray) -> np.ndarray:
    """(..., 3, 3) to (..., 3), at most half a turn long."""
    return Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_rotvec().reshape(matrices.shape[:-1])


def joints_named(*endings: str) -> np.ndarray:
    """(24,) bool."""
    return np.array([name.endswith(endings) for name in JOINT_NAMES])


def swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The smallest (..., 3, 3) rotations that turn (..., 3) directions into others."""
    axis = np.cross(start, end)
    sine = np.linalg.norm(axis, axis=-1, keepdims=True)
    return to_matrices(axis * np.arctan2(sine, (start * end).sum(-1, keepdims=True)) / sine.clip(1e-12))


def to_poses(rotations: np.ndarray) -> np.ndarray:
    """(F, 24, 3) rotation vectors for (F, 24, 3, 3) rotations in the world."""
    turns = rotations[:, PARENTS].swapaxes(2, 3) @ rotations
    turns[:, 0] = rotations[:, 0]
    return to_rotvecs(turns)


def forward(rest_joints: np.ndarray, poses: np.ndarray, trans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """World rotations (F, 24, 3, 3) and positions (F, 24, 3) of the joints.

    Args:
        rest_joints: (24, 3).
        poses: (F, 24, 3) rotation vectors, each relative to the parent. The first turns about the pelvis.
        trans: (F, 3), added to the pelvis's rest position.
    """
    return articulate(rest_joints, to_matrices(poses), trans)


def articulate(rest_joints: Any, turns: Any, trans: Any) -> tuple[Any, Any]:
    """`forward` for (F, 24, 3, 3) matrices, as arrays or tensors. Each frame may have its own rest joints."""
    own = list(turns.swapaxes(0, 1))
    bones = list((rest_joints - rest_joints[..., PARENTS, :]).swapaxes(0, -2))
    rotations, joints = [own[0]], [rest_joints[..., 0, :] + trans]
    for joint, parent in list(enumerate(PARENTS))[1:]:
        joints.append(joints[parent] + (rotations[parent] @ bones[joint][..., None])[..., 0])
        rotations.append(rotations[parent] @ own[joint])
    return library(turns).stack(rotations, 1), library(turns).stack(joints, 1)


def skin(points: Any, weights: Any, rest_joints: Any, rotations: Any, joints: Any) -> Any:
    """Linear blend skinning to (F, V, 3), of (V, 3) or (F, V, 3) points with (V, joints) weights."""
    shifts = joints - (rotations @ rest_joints[..., None])[..., 0]
    blended = (weights @ rotations.reshape(len(joints), -1, 9)).reshape(len(joints), -1, 3, 3)
    return library(joints).einsum("...ij,...j->...i", blended, points) + weights @ shifts
