"""The unknowns of a fit, apart from the shape."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.kinematics import JOINT, forward, to_matrices, to_rotvecs
from bodycast.body.prior import MOVING

UNKNOWNS = 6 + 3 * len(MOVING)
"""For each frame: the pelvis's shift, its turn about the world's axes, then the angles."""


@dataclass(frozen=True, eq=False)
class Motion:
    pelvis: np.ndarray
    """(F, 3) world positions."""
    facing: np.ndarray
    """(F, 3, 3) the pelvis's rotations. They have no seam, however often the person turns."""
    angles: np.ndarray
    """(F, N), as `bodycast.body.prior` orders them. Joint limits keep them short of half a turn."""

    def __len__(self) -> int:
        return len(self.pelvis)

    def __getitem__(self, frames: slice | np.ndarray) -> "Motion":
        return Motion(self.pelvis[frames], self.facing[frames], self.angles[frames])

    def __setitem__(self, frames: slice | np.ndarray, other: "Motion") -> None:
        self.pelvis[frames], self.facing[frames], self.angles[frames] = (
            other.pelvis,
            other.facing,
            other.angles,
        )

    @property
    def poses(self) -> np.ndarray:
        """(F, 24, 3) in SMPL's form."""
        poses = np.zeros((len(self), len(JOINT), 3))
        poses[:, 0], poses[:, MOVING] = to_rotvecs(self.facing), self.angles.reshape(len(self), -1, 3)
        return poses

    def pose(self, rest_joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The world rotations and positions of the joints."""
        return forward(rest_joints, self.poses, self.pelvis - rest_joints[0])

    def moved(self, step: np.ndarray) -> "Motion":
        """After a (F, `UNKNOWNS`) step."""
        return Motion(
            self.pelvis + step[:, :3], to_matrices(step[:, 3:6]) @ self.facing, self.angles + step[:, 6:]
        )

    def step_to(self, other: "Motion") -> np.ndarray:
        """The step that `moved` takes to `other`, the short way round."""
        turns = to_rotvecs(other.facing @ self.facing.swapaxes(1, 2))
        return np.hstack([other.pelvis - self.pelvis, turns, other.angles - self.angles])
