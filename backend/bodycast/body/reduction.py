"""SMPL-H and SMPL-X as bodies with SMPL's 24 joints: the face is fixed and the fingers are frozen."""

import numpy as np

from bodycast.body.kinematics import JOINT, PARENTS, to_matrices
from bodycast.body.model import Body, corrective_weights

_SHARED = 22
"""The pelvis to the wrists are the same in every model."""
_FINGERS = tuple(
    parent
    for wrist, first in ((JOINT["left_wrist"], 0), (JOINT["right_wrist"], 15))
    for knuckle in range(first, first + 15, 3)
    for parent in (wrist, knuckle - 30, knuckle - 29)
)
"""Parents of the last 30 joints, negative from the end: index, middle, little, ring, thumb, twice."""


def _tree(face: int) -> tuple[int, ...]:
    count = _SHARED + face + 30
    return PARENTS[:_SHARED] + (JOINT["head"],) * face + tuple(parent % count for parent in _FINGERS)


TREES = {"smpl": PARENTS, "smplh": _tree(0), "smplx": _tree(3)}


def reduce_to_body(
    name: str,
    gender: str,
    faces: np.ndarray,
    points: np.ndarray,
    joints: np.ndarray,
    weights: np.ndarray,
    pose_dirs: np.ndarray,
    finger_poses: np.ndarray,
) -> Body:
    """Freeze the fingers of a model with J joints in `finger_poses`.

    Args:
        points: (V, 3, 1 + S), the template and then its shape directions. Skinning with fixed rotations
            is linear, so they are all posed alike.
        joints: (J, 3, 1 + S), likewise.
        weights: (V, J).
        pose_dirs: (V, 3, 9 (J - 1)).
    """
    parents = TREES[name]
    poses = np.zeros((len(parents), 3))
    poses[-30:] = finger_poses
    rotations, moved = to_matrices(poses), joints.copy()
    for joint in range(len(parents) - 30, len(parents)):
        parent = parents[joint]
        moved[joint] = moved[parent] + rotations[parent] @ (joints[joint] - joints[parent])
        rotations[joint] = rotations[parent] @ rotations[joint]

    points = points.copy()
    points[..., 0] += pose_dirs @ corrective_weights(poses[None])[0]
    blended = np.tensordot(weights, rotations, 1)
    points = blended @ points + np.tensordot(weights, moved - rotations @ joints, 1)
    kept_dirs = np.zeros((len(points), 3, 207))
    kept_dirs[..., : 9 * (_SHARED - 1)] = blended @ pose_dirs[..., : 9 * (_SHARED - 1)]

    owners = [*range(_SHARED)] + [JOINT["head"]] * (len(parents) - _SHARED - 30)
    for side in "left", "right":
        owners += [JOINT[f"{side}_hand"]] * 12 + [JOINT[f"{side}_wrist"]] * 3
    knuckles = joints[-30:].reshape(2, 5, 3, 3, -1)[:, :4, 0].mean(1)
    joints = np.concatenate([joints[:_SHARED], knuckles])
    return Body(
        name=name,
        gender=gender,
        template=points[..., 0],
        faces=faces,
        shape_dirs=points[..., 1:],
        joint_template=joints[..., 0],
        joint_dirs=joints[..., 1:],
        weights=weights @ np.eye(24)[owners],
        pose_dirs=kept_dirs if kept_dirs.any() else None,
        finger_poses=finger_poses,
    )
