"""The points of the body that a fit moves: its keypoints, and an even spread of its skin."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.kinematics import skin
from bodycast.body.landmarks import Landmarks
from bodycast.body.model import Body
from bodycast.body.posed import PosedBody
from bodycast.mesh import vertex_normals
from bodycast.motion.smplify.chain import joint_changes

_SPACING = 0.032
"""Metres between the probes on the skin."""
_BURIED = {"wrist": 0.03, "index": 0.02, "knee": 0.06, "ankle": 0.05, "toe": 0.025}
"""Metres from these keypoints to the surface over them. An elbow is too often behind its own hand."""


@dataclass(frozen=True, eq=False)
class Probes:
    """The first `marked` are keypoints."""

    marked: int
    template: np.ndarray
    dirs: np.ndarray
    weights: np.ndarray
    bones: np.ndarray
    normals: np.ndarray
    buried: np.ndarray

    @staticmethod
    def of(body: Body, landmarks: Landmarks) -> "Probes":
        normals, bones = vertex_normals(body.template, body.faces), landmarks.bones
        cells = np.hstack([body.template // _SPACING, normals[:, 1:] > 0])
        order = np.random.default_rng(0).permutation(len(cells))
        chosen = order[np.unique(cells[order], axis=0, return_index=True)[1]][::2]
        weights = np.vstack([np.eye(body.weights.shape[1])[bones], body.weights[chosen]])
        return Probes(
            len(bones),
            np.vstack([landmarks.template + body.joint_template[bones], body.template[chosen]]),
            np.vstack([landmarks.dirs + body.joint_dirs[bones], body.shape_dirs[chosen]]),
            weights,
            weights.argmax(1),
            np.vstack([np.zeros((len(bones), 3)), normals[chosen]]),
            np.pad([_BURIED.get(name.rpartition("_")[2], 0) for name in landmarks.names], (0, len(chosen))),
        )

    def place(self, posed: PosedBody) -> tuple[np.ndarray, np.ndarray]:
        """(K, 3) positions and normals."""
        rotations, joints = posed.bones
        rest = posed.scale * (self.template + self.dirs @ posed.shape)
        points = skin(rest, self.weights, posed.rest_joints, rotations[None], joints[None])[0]
        return points, np.einsum("kij,kj->ki", rotations[self.bones], self.normals)

    def growth(self, posed: PosedBody, points: np.ndarray) -> np.ndarray:
        """(K, 3, S + 1): how the points move with the shape, and with the log of the scale."""
        rotations, dirs = posed.bones[0], posed.body.joint_dirs
        own = rotations[self.bones] @ (self.dirs - dirs[self.bones])
        by_shape = posed.scale * (own + joint_changes(dirs, rotations[None])[0, self.bones])
        return np.dstack([by_shape, points - posed.pelvis])
