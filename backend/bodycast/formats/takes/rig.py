"""A take as animation programs want it: a T-pose that stands on the ground, and a turn of each joint."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.kinematics import JOINT, PARENTS, UPRIGHT
from bodycast.motion.take import Take

_TOES = 0.45
"""Their length, as a share of the way from the ankle to the ball of the foot."""


@dataclass(frozen=True, eq=False)
class Rig:
    """Metres, Y up, at rest and in motion alike. At rest, every joint has the world's axes."""

    vertices: np.ndarray
    """(V, 3) at rest."""
    joints: np.ndarray
    """(24, 3) at rest."""
    quaternions: np.ndarray
    """(F, 24, 4) as x y z w, relative to the parent, each the short way round from the frame before."""
    pelvis: np.ndarray
    """(F, 3) in the world."""

    @property
    def offsets(self) -> np.ndarray:
        """(24, 3) from each joint's parent, or for the pelvis from the origin."""
        return np.concatenate([self.joints[:1], self.joints[1:] - self.joints[list(PARENTS[1:])]])

    @property
    def tips(self) -> np.ndarray:
        """(24, 3). For a joint that ends a chain, where its bone meets the skin."""
        tips = self.joints.copy()
        low, high = self.vertices.min(0), self.vertices.max(0)
        tips[JOINT["head"], 1] = high[1]
        tips[JOINT["left_hand"], 0], tips[JOINT["right_hand"], 0] = high[0], low[0]
        for side in ("left", "right"):
            ankle, foot = JOINT[f"{side}_ankle"], JOINT[f"{side}_foot"]
            tips[foot, 2] += _TOES * np.linalg.norm(self.joints[foot] - self.joints[ankle])
        return tips


def to_rig(take: Take) -> Rig:
    vertices, joints = take.body.rest_vertices(take.shape), take.body.rest_joints(take.shape)
    sole = np.array([0, vertices[:, 1].min(), 0])
    return Rig(vertices - sole, joints - sole, to_quaternions(take.poses), (joints[0] + take.trans) @ UPRIGHT)


def to_quaternions(poses: np.ndarray) -> np.ndarray:
    """`Rig.quaternions` from a take's (F, 24, 3) rotation vectors."""
    from scipy.spatial.transform import Rotation  # slow to load, and an .npz does without

    quaternions = Rotation.from_rotvec(poses.reshape(-1, 3)).as_quat().reshape(len(poses), -1, 4)
    quaternions[:, 0] = (Rotation.from_matrix(UPRIGHT.T) * Rotation.from_quat(quaternions[:, 0])).as_quat()
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(-1, keepdims=True) < 0, -1, 1)
    quaternions[1:] *= flips.cumprod(0)
    return quaternions


def for_blender(quaternions: np.ndarray) -> np.ndarray:
    """`Rig.quaternions` as w x y z, with Z up."""
    return np.concatenate([quaternions[..., 3:], quaternions[..., :3] @ UPRIGHT.T], -1)
