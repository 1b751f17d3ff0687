"""Closed-form derivatives of points on the skeleton.

Each unknown moves everything below its joint rigidly, along a twist. Summing the points' weights over
those subtrees, as robotics does with inertia, gives the normal equations without forming a Jacobian.
"""

import numpy as np

from bodycast.body.kinematics import PARENTS
from bodycast.body.prior import MOVING
from bodycast.motion.smplify.state import UNKNOWNS

_JOINTS = np.array([0, 0, *MOVING])
"""The joint of each three unknowns."""
_BELOW = np.eye(len(PARENTS), dtype=bool)
for _joint, _parent in list(enumerate(PARENTS))[:0:-1]:
    _BELOW[_parent] |= _BELOW[_joint]
_FOLLOWS = _BELOW[np.ix_(_JOINTS, _JOINTS)].T.repeat(3, 0).repeat(3, 1) & np.tri(UNKNOWNS, dtype=bool)
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2).reshape(3, 9)


def carried(bones: np.ndarray) -> np.ndarray:
    """(`UNKNOWNS` / 3, K): whether each three unknowns move a point on each of these bones."""
    return _BELOW[np.ix_(_JOINTS, bones)]


def _skew(vectors: np.ndarray) -> np.ndarray:
    return (vectors @ _CROSS).reshape(*vectors.shape, 3)


def _left_jacobian(rotvecs: np.ndarray) -> np.ndarray:
    """From a change of a rotation vector to the turn that it causes."""
    square = (rotvecs**2).sum(-1)[..., None, None] + 1e-10
    angle = np.sqrt(square)
    sinc = np.sin(angle) / angle
    outer = rotvecs[..., None] * rotvecs[..., None, :]
    return sinc * np.eye(3) + (1 - sinc) / square * outer + (1 - np.cos(angle)) / square * _skew(rotvecs)


class Chain:
    """F posed skeletons with K points on them."""

    def __init__(
        self,
        angles: np.ndarray,
        rotations: np.ndarray,
        joints: np.ndarray,
        points: np.ndarray,
        bones: np.ndarray,
    ) -> None:
        count = len(angles)
        axes = np.empty((count, len(_JOINTS), 3, 3))
        axes[:, 0], axes[:, 1] = 0, np.eye(3)
        axes[:, 2:] = rotations[:, np.take(PARENTS, MOVING)] @ _left_jacobian(angles.reshape(count, -1, 3))
        shifts = _skew(joints[:, _JOINTS] - joints[:, :1]) @ axes
        shifts[:, 0] = np.eye(3)
        self._twists = np.concatenate([axes, shifts], 2).swapaxes(2, 3).copy()
        self._levers = np.empty((*points.shape[:2], 6, 3))
        self._levers[..., :3, :], self._levers[..., 3:, :] = _skew(points - joints[:, :1]), np.eye(3)
        self._carried = carried(bones).astype(float)

    def _gather(self, values: np.ndarray) -> np.ndarray:
        """(F, K, 6, C) at the points to (F, `UNKNOWNS`, C)."""
        count, points, _, columns = values.shape
        sums = self._carried @ values.reshape(count, points, -1)
        return (self._twists @ sums.reshape(count, -1, 6, columns)).reshape(count, UNKNOWNS, columns)

    def back(self, forces: np.ndarray) -> np.ndarray:
        """The Jacobian's transpose times (F, K, 3, C), as (F, `UNKNOWNS`, C)."""
        return self._gather(self._levers @ forces)

    def curvature(self, weights: np.ndarray) -> np.ndarray:
        """The lower triangle of J' W J, for (F, K, 3, 3) weights."""
        momenta = self._gather(self._levers @ weights @ self._levers.swapaxes(2, 3))
        result = momenta @ self._twists.reshape(len(momenta), UNKNOWNS, 6).swapaxes(1, 2)
        result *= _FOLLOWS
        return result


def joint_changes(joint_dirs: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """(F, 24, 3, S): how the posed joints move with the shape, while the pelvis stays."""
    changes = np.zeros((len(rotations), *joint_dirs.shape))
    for joint, parent in list(enumerate(PARENTS))[1:]:
        changes[:, joint] = changes[:, parent] + rotations[:, parent] @ (
            joint_dirs[joint] - joint_dirs[parent]
        )
    return changes
