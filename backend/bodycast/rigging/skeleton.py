"""The skeleton of a reconstruction: its joints at rest, and the turns that take them to the photo's pose."""

import numpy as np

from bodycast.body.kinematics import PARENTS, to_matrices, to_rotvecs
from bodycast.body.posed import PosedBody
from bodycast.rigging.figure import NEXT, joints_named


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


def posed_skeleton(body: PosedBody, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rest joints in SMPL's axes and (24, 3, 3) rotations in the world, for the body's moved to `joints`."""
    rotations, fitted = body.bones
    rotations = swing(fitted[NEXT] - fitted, joints[NEXT] - joints) @ rotations
    ends = joints_named("hand", "foot")
    rotations[ends] = rotations[np.array(PARENTS)[ends]]
    rest = np.zeros_like(joints)
    for joint, parent in list(enumerate(PARENTS))[1:]:
        rest[joint] = rest[parent] + (joints[joint] - joints[parent]) @ rotations[parent]
    return rest, rotations
