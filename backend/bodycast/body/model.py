"""A body model with SMPL's 24 joints: the open one, or the user's official one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bodycast.body.kinematics import forward, skin, to_matrices

OPEN_BODY = "bodycast-open"


@dataclass(frozen=True, eq=False)
class Body:
    """Metres, in the axes of `bodycast.body.kinematics`. Shape numbers have a standard normal prior."""

    name: str
    """`OPEN_BODY`, "smpl", "smplh" or "smplx"."""
    gender: str
    """"neutral", "female" or "male"."""
    template: np.ndarray
    """(V, 3), with relaxed hands."""
    faces: np.ndarray
    shape_dirs: np.ndarray
    """(V, 3, S)."""
    joint_template: np.ndarray
    """(24, 3)."""
    joint_dirs: np.ndarray
    """(24, 3, S)."""
    weights: np.ndarray
    """(V, 24)."""
    pose_dirs: np.ndarray | None
    """(V, 3, 207) pose correctives, if the model has any."""
    finger_poses: np.ndarray
    """(30, 3) rotation vectors that give SMPL-H or SMPL-X the relaxed hands of `template`."""

    def rest_vertices(self, shape: np.ndarray) -> np.ndarray:
        return self.template + _blend(self.shape_dirs, shape)

    def rest_joints(self, shape: np.ndarray) -> np.ndarray:
        return self.joint_template + _blend(self.joint_dirs, shape)

    def vertices(self, shape: np.ndarray, poses: np.ndarray, trans: np.ndarray) -> np.ndarray:
        """(F, V, 3) for (F, 24, 3) rotation vectors and (F, 3) translations."""
        points, rest = self.rest_vertices(shape), self.rest_joints(shape)
        if self.pose_dirs is not None:
            points = points + np.tensordot(corrective_weights(poses), self.pose_dirs, (1, 2))
        return skin(points, self.weights, rest, *forward(rest, poses, trans))


def _blend(dirs: Any, shape: Any) -> Any:
    """(..., N, 3) for (N, 3, S) directions and (..., S) shapes, as arrays or tensors."""
    return (shape @ dirs.reshape(-1, dirs.shape[2]).T).reshape(*shape.shape[:-1], -1, 3)


def corrective_weights(poses: np.ndarray) -> np.ndarray:
    """(F, 207): how much of each of `Body.pose_dirs` a pose takes."""
    return (to_matrices(poses[:, 1:]) - np.eye(3)).reshape(len(poses), -1)
