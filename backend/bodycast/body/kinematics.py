"""SMPL's skeleton, and how it moves. At rest it stands in a T-pose, Y up, facing +Z, its left at +X."""

import numpy as np

from bodycast.tensors import Array, library, like, packed
from bodycast.vectors import length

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
BELOW = np.eye(len(PARENTS))
"""(24, 24): 1 where the column's joint is the row's, or hangs from it."""
for _joint, _parent in list(enumerate(PARENTS))[:0:-1]:
    BELOW[_parent] += BELOW[_joint]

_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2).reshape(3, 9)
_TERMS = np.vstack([np.eye(3).ravel(), _CROSS, np.eye(9)])
_QUATERNIONS = np.zeros((9, 4, 4))
"""A flat rotation matrix times this, plus the identity, is four times its quaternion's outer square."""
_QUATERNIONS[:, 1:, 1:] = np.eye(9).reshape(9, 3, 3) + np.eye(9).reshape(9, 3, 3).swapaxes(1, 2)
_QUATERNIONS[:, 0, 1:] = _QUATERNIONS[:, 1:, 0] = _CROSS.T
_QUATERNIONS[::4] += np.diag([1, -1, -1, -1])


def skew(vectors: Array) -> Array:
    """The (..., 3, 3) matrices that take the cross product of (..., 3) vectors with another."""
    return (vectors.reshape(-1, 3) @ like(_CROSS, vectors)).reshape(*vectors.shape, 3)


def to_matrices(rotvecs: Array) -> Array:
    """(..., 3) to (..., 3, 3)."""
    return _rodrigues(rotvecs, slopes=False)


def turning_axes(rotvecs: Array) -> Array:
    """(..., 3, 3) from a change of a rotation vector to the turn that it causes: the left Jacobian."""
    return _rodrigues(rotvecs, slopes=True)


def _rodrigues(rotvecs: Array, slopes: bool) -> Array:
    """Both are sums of the identity, the vector's `skew` and its outer square."""
    xp = library(rotvecs)
    parts = packed(rotvecs.reshape(-1, 3).T)
    square = (parts * parts).sum(0) + 1e-30
    half = xp.sqrt(square) / 2
    ratio = xp.sin(half) / half
    sinc, versine = ratio * xp.cos(half), ratio * ratio / 2
    same, across, along = (
        (sinc, versine, (1 - sinc) / square) if slopes else (1 - versine * square, sinc, versine)
    )
    terms = xp.concatenate([same[None], across * parts, ((along * parts)[:, None] * parts).reshape(9, -1)])
    return (terms.T @ like(_TERMS, terms)).reshape(*rotvecs.shape, 3)


def to_rotvecs(matrices: np.ndarray) -> np.ndarray:
    """(..., 3, 3) to (..., 3), at most half a turn long."""
    squares = (matrices.reshape(-1, 9) @ _QUATERNIONS.reshape(9, 16) + np.eye(4).ravel()).reshape(-1, 4, 4)
    quaternions = squares[np.arange(len(squares)), np.einsum("nii->ni", squares).argmax(1)]
    cosine, sine = quaternions[:, 0], length(quaternions[:, 1:]) + 1e-300
    angle = np.copysign(2 * np.arctan2(sine, abs(cosine)), cosine)
    return (quaternions[:, 1:] * (angle / sine)[:, None]).reshape(matrices.shape[:-1])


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


def articulate(rest_joints: Array, turns: Array, trans: Array) -> tuple[Array, Array]:
    """`forward` for (F, 24, 3, 3) matrices, as arrays or tensors. Each frame may have its own rest joints."""
    xp, world = library(turns), list(turns.swapaxes(0, 1))
    for joint, parent in list(enumerate(PARENTS))[1:]:
        world[joint] = world[parent] @ world[joint]
    rotations, parents = xp.stack(world, 1), list(PARENTS[1:])
    bones = rotated(rotations[:, parents], rest_joints[..., 1:, :] - rest_joints[..., parents, :])
    return rotations, like(BELOW[1:].T, bones) @ bones + (rest_joints[..., 0, :] + trans)[..., None, :]


def rotated(rotations: Array, vectors: Array) -> Array:
    """(..., 3, 3) times (..., 3)."""
    return library(rotations).einsum("...ij,...j->...i", rotations, vectors)


def skin(points: Array, weights: Array, rest_joints: Array, rotations: Array, joints: Array) -> Array:
    """Linear blend skinning to (F, V, 3), of (V, 3) or (F, V, 3) points with (V, joints) weights."""
    shifts = joints - (rotations @ rest_joints[..., None])[..., 0]
    blended = (weights @ rotations.reshape(len(joints), -1, 9)).reshape(len(joints), -1, 3, 3)
    return rotated(blended, points) + weights @ shifts
