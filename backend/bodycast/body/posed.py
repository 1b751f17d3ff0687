"""A body in one pose, placed in some space."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bodycast.body.kinematics import forward, skin, to_matrices, to_rotvecs
from bodycast.body.model import Body


@dataclass(frozen=True, eq=False)
class PosedBody:
    body: Body
    shape: np.ndarray
    pose: np.ndarray
    """(24, 3) rotation vectors. The first turns SMPL's Y-up axes into those of the space."""
    pelvis: np.ndarray
    """(3,) where the first joint is."""
    scale: float
    """Units of the space in a metre of the model."""

    @cached_property
    def rest_joints(self) -> np.ndarray:
        """(24, 3) in SMPL's axes, and the space's units."""
        return self.scale * self.body.rest_joints(self.shape)

    @cached_property
    def rest_vertices(self) -> np.ndarray:
        return self.scale * self.body.rest_vertices(self.shape)

    @cached_property
    def bones(self) -> tuple[np.ndarray, np.ndarray]:
        """The joints' rotations (24, 3, 3) and positions (24, 3) in the space."""
        rotations, joints = forward(
            self.rest_joints, self.pose[None], self.pelvis[None] - self.rest_joints[0]
        )
        return rotations[0], joints[0]

    @cached_property
    def vertices(self) -> np.ndarray:
        """(V, 3). The triangles are `body.faces`."""
        rotations, joints = self.bones
        return skin(self.rest_vertices, self.body.weights, self.rest_joints, rotations[None], joints[None])[0]

    @property
    def height(self) -> float:
        """When standing straight."""
        return float(np.ptp(self.rest_vertices[:, 1]))

    def moved(self, rotation: np.ndarray, scale: float, shift: np.ndarray) -> "PosedBody":
        """The same body after `scale * rotation @ point + shift`."""
        pose = np.vstack([to_rotvecs(rotation @ to_matrices(self.pose[0])), self.pose[1:]])
        return replace(
            self, pose=pose, pelvis=scale * rotation @ self.pelvis + shift, scale=scale * self.scale
        )
