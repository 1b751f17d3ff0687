"""Between the training skeleton and SMPL's."""

import numpy as np

from bodycast.body.kinematics import JOINT, JOINT_NAMES, swing, to_matrices, to_poses, to_rotvecs
from bodycast_training.people.skeleton import BONE, SIDES
from bodycast_training.rotations import X, Z

_SIDED = {"collar": "collar", "shoulder": "upperarm", "elbow": "forearm", "wrist": "hand", "hand": "hand"}
_SIDED |= {"hip": "thigh", "knee": "calf", "ankle": "foot", "foot": "toe"}
_CENTRAL = {
    "pelvis": "pelvis",
    "spine1": "spine",
    "spine2": "chest",
    "spine3": "chest",
    "neck": "neck",
    "head": "head",
}
_SHRUG = 0.3
"""Radians by which SMPL's T-pose lifts the collarbones. The training skeleton's leaves them relaxed."""


def _bone(joint: str) -> int:
    side, _, part = joint.rpartition("_")
    return BONE[f"{_SIDED[part]}.{side[0].upper()}" if side else _CENTRAL[part]]


BONES = [_bone(joint) for joint in JOINT_NAMES]
"""The bone that each of SMPL's joints follows."""
LIMB_BONES = {
    joint: BONES[joint]
    for name, joint in JOINT.items()
    if name.endswith(("shoulder", "elbow", "wrist", "hip", "knee", "ankle"))
}
"""The joints that lie in the same place on every rig."""


def world_rotations(poses: np.ndarray, rest_joints: np.ndarray) -> np.ndarray:
    """(..., 24, 3, 3) for (..., bones, 3, 3). SMPL's limbs are not quite straight at rest."""
    straighten = np.tile(np.eye(3), (len(JOINT), 1, 1))
    for side, sign in zip(("left", "right"), SIDES.values(), strict=True):
        straighten[JOINT[f"{side}_collar"]] = to_matrices(-sign * _SHRUG * Z)
        for start, end in ("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"):
            joint = JOINT[f"{side}_{start}"]
            along = rest_joints[JOINT[f"{side}_{end}"]] - rest_joints[joint]
            straighten[joint] = swing(along, along * [0, 1, 1] if start in ("hip", "knee") else sign * X)
        straighten[[JOINT[f"{side}_wrist"], JOINT[f"{side}_hand"]]] = straighten[JOINT[f"{side}_elbow"]]
    return poses[..., BONES, :, :] @ straighten


def to_smpl(poses: np.ndarray, rest_joints: np.ndarray) -> np.ndarray:
    """(F, 24, 3) rotation vectors for (F, bones, 3, 3). Joints share a spine's bend and a forearm's twist."""
    world = world_rotations(poses, rest_joints)
    bend = to_rotvecs(world[:, 0].swapaxes(1, 2) @ world[:, JOINT["spine3"]])
    for name, share in ("spine1", 0.45), ("spine2", 0.78):
        world[:, JOINT[name]] = world[:, 0] @ to_matrices(share * bend)
    for side in "left", "right":
        elbow, wrist = JOINT[f"{side}_elbow"], JOINT[f"{side}_wrist"]
        twist = to_rotvecs(world[:, elbow].swapaxes(1, 2) @ world[:, wrist]) * X
        world[:, elbow] = world[:, elbow] @ to_matrices(twist / 2)
    return to_poses(world)
