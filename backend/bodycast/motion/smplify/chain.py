"""Closed-form derivatives of points on the skeleton.

Each unknown moves everything below its joint rigidly, along a twist. Summing the points' weights over
those subtrees, as robotics does with inertia, gives the normal equations without forming a Jacobian.
"""

import numpy as np

from bodycast.body.kinematics import BELOW, PARENTS, skew, turning_axes
from bodycast.body.prior import MOVING
from bodycast.motion.smplify.state import UNKNOWNS
from bodycast.tensors import Array, library, like, packed

_JOINTS = [0, 0, *MOVING]
"""The joint of each three unknowns."""
_CARRIERS = [PARENTS[joint] for joint in MOVING]
_LEADS = np.triu(BELOW[np.ix_(_JOINTS, _JOINTS)].repeat(3, 0).repeat(3, 1))


def carried(bones: np.ndarray) -> np.ndarray:
    """(`UNKNOWNS` / 3, K): whether each three unknowns move a point on each of these bones."""
    return BELOW[_JOINTS][:, bones] > 0


class Chain:
    """F posed skeletons with K points on them."""

    def __init__(
        self, angles: Array, rotations: Array, joints: Array, points: Array, bones: np.ndarray
    ) -> None:
        xp, count, same = library(angles), len(angles), like(np.eye(3), angles)
        own = rotations[:, _CARRIERS] @ turning_axes(angles.reshape(count, -1, 3))
        shifts = skew(joints[:, MOVING] - joints[:, :1]) @ own
        whole_body = xp.broadcast_to(like(np.eye(6)[[3, 4, 5, 0, 1, 2]], angles), (count, 6, 6))
        limbs = xp.concatenate([own, shifts], 2).swapaxes(2, 3).reshape(count, -1, 6)
        self._twists = xp.concatenate([whole_body, limbs], 1)
        arms = skew(points - joints[:, :1])
        self._levers = xp.concatenate([arms, xp.broadcast_to(same, arms.shape)], 2)
        self._carried = like(carried(bones), angles)

    def _gather(self, values: Array) -> Array:
        """(F, K, 6, C) at the points to (F, `UNKNOWNS`, C)."""
        count, points, _, columns = values.shape
        sums = (self._carried @ values.reshape(count, points, -1)).reshape(count, -1, 6, columns)
        return (self._twists.reshape(count, -1, 3, 6) @ sums).reshape(count, UNKNOWNS, columns)

    def back(self, forces: Array) -> Array:
        """The Jacobian's transpose times (F, K, 3, C), as (F, `UNKNOWNS`, C)."""
        return self._gather(self._levers @ forces)

    def curvature(self, weights: Array) -> Array:
        """The upper triangle of J' W J, for (F, K, 3, 3) weights."""
        momenta = self._gather(self._levers @ weights @ self._levers.swapaxes(2, 3))
        result = packed(self._twists @ momenta.swapaxes(1, 2))
        result *= like(_LEADS, result)
        return result


def joint_changes(joint_dirs: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """(F, 24, 3, S): how the posed joints move with the shape, while the pelvis stays."""
    parents = list(PARENTS[1:])
    bones = rotations[:, parents] @ (joint_dirs[1:] - joint_dirs[parents])
    return (BELOW[1:].T @ bones.reshape(*bones.shape[:2], -1)).reshape(len(rotations), *joint_dirs.shape)
