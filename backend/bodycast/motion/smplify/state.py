"""The unknowns of a fit, apart from the shape."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.kinematics import JOINT, articulate, to_matrices, to_rotvecs
from bodycast.body.prior import MOVING
from bodycast.tensors import Array, library, like
from bodycast.vectors import length

UNKNOWNS = 6 + 3 * len(MOVING)
"""For each frame: the pelvis's shift, its turn about the world's axes, then the angles."""
_LONGEST_STEP = 0.6
_TURN_OF = [MOVING.index(joint) + 2 if joint in MOVING else min(joint, 1) for joint in range(len(JOINT))]
"""Each joint's place among the pelvis's turn, no turn, and the turns of the `MOVING`."""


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

    def pose(self, rest_joints: np.ndarray) -> tuple[Array, Array]:
        """The world rotations and positions of the joints. The motion may consist of tensors."""
        xp, rest, facing = library(self.angles), like(rest_joints, self.angles), self.facing[:, None]
        still = xp.broadcast_to(like(np.eye(3), facing), facing.shape)
        turns = xp.hstack([facing, still, to_matrices(self.angles.reshape(len(self), -1, 3))])
        return articulate(rest, turns[:, _TURN_OF], self.pelvis - rest[0])

    def moved(self, step: np.ndarray) -> "Motion":
        """After a (F, `UNKNOWNS`) step."""
        return Motion(
            self.pelvis + step[:, :3], to_matrices(step[:, 3:6]) @ self.facing, self.angles + step[:, 6:]
        )

    def step_to(self, other: "Motion") -> np.ndarray:
        """The step that `moved` takes to `other`, the short way round."""
        turns = to_rotvecs(other.facing @ self.facing.swapaxes(1, 2))
        return np.hstack([other.pelvis - self.pelvis, turns, other.angles - self.angles])


def shortened(step: np.ndarray) -> np.ndarray:
    """With no joint turning further than its linear model holds."""
    triples = step.reshape(len(step), -1, 3)
    return (triples / np.maximum(length(triples) / _LONGEST_STEP, 1)[..., None]).reshape(step.shape)
