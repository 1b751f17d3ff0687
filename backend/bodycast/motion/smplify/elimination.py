"""Solving for what all frames share, such as the shape, while each frame's pose follows."""

import numpy as np
from scipy.linalg.blas import dtrsm, dtrsv
from scipy.linalg.lapack import dpotrf

from bodycast.motion.smplify.chain import joint_changes
from bodycast.motion.smplify.state import shortened
from bodycast.motion.smplify.terms import Linearised, Problem


class Elimination:
    """The Schur complement of the poses: what they can explain says nothing about C shared unknowns."""

    def __init__(self, local: Linearised, pushes: np.ndarray) -> None:
        """`pushes` (F, K, 3, C) are the changes of the forces on the points with each shared unknown."""
        self._columns = np.dstack([local.chain.back(pushes), local.gradient])
        # LAPACK reads arrays as their transposes. NumPy has no triangular solve for stacks of them.
        self._roots = [dpotrf(curvature.T, lower=True, clean=False)[0] for curvature in local.curvature]
        for root, columns in zip(self._roots, self._columns, strict=True):
            columns[:] = dtrsm(1, root, columns.T, side=1, lower=True, trans_a=True, overwrite_b=True).T

    @property
    def explained(self) -> np.ndarray:
        """(C, C + 1) to be taken from the shared unknowns' curvature and, in the last column, gradient."""
        flat = self._columns.reshape(-1, self._columns.shape[2])
        return (flat.T @ flat)[:-1]

    def following(self, step: np.ndarray) -> np.ndarray:
        """The (F, `UNKNOWNS`) step of the poses that goes with a (C,) step of the shared unknowns."""
        pairs = zip(self._roots, self._columns @ np.append(step, 1), strict=True)
        return shortened(-np.array([dtrsv(root, column, lower=True, trans=True) for root, column in pairs]))


def growth(problem: Problem, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How the (F, K, 3, S) landmarks and the (F, 24, 3, S) joints move with the shape."""
    joints, bones = joint_changes(problem.body.joint_dirs, rotations), problem.landmarks.bones
    return joints[:, bones] + rotations[:, bones] @ problem.landmarks.dirs, joints
