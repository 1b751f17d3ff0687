"""Which part of the body each face belongs to, and where it would be in the T-pose.

Lengths here are those of a person `HEIGHT` tall, so that a child's collar is as narrow as the child.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.spatial import KDTree

from bodycast.body.kinematics import JOINT
from bodycast.body.posed import PosedBody
from bodycast.mesh import vertex_normals
from bodycast.texture.surface import Surface, means, split

HEIGHT = 1.7
_TURN = 0.05
"""The distance that counts as much as a normal that differs by 60 degrees."""


class Limb(IntEnum):
    TRUNK = 0
    HEAD = 1
    LEFT_ARM = 2
    RIGHT_ARM = 3
    LEFT_LEG = 4
    RIGHT_LEG = 5


_SIDES = "left", "right"
_JOINTS = (
    ("spine2", "pelvis", "spine1", "spine3", "left_collar", "right_collar"),
    ("neck", "head"),
    *([f"{side}_{name}" for name in ("shoulder", "elbow", "wrist", "hand")] for side in _SIDES),
    *([f"{side}_{name}" for name in ("hip", "knee", "ankle", "foot")] for side in _SIDES),
)
MEMBERS = np.array([[name in names for name in JOINT] for names in _JOINTS], np.float32)
"""(limbs, 24): 1 where the joint is the limb's."""


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The surface cut into limbs. A vertex on a cut has one copy for each limb."""

    surface: Surface
    body: PosedBody
    faces: np.ndarray
    """(F, 3) numbers of copies."""
    sources: np.ndarray
    """(N,) the surface's vertex behind each copy."""
    limbs: np.ndarray
    """(N,)."""
    weights: np.ndarray
    """(N, 24), of the limb's own joints."""
    turns: np.ndarray
    """(N, 3, 3) from the world's directions to the T-pose's."""
    rest: np.ndarray
    """(N, 3) in SMPL's axes."""
    clearance: np.ndarray
    """(N,) distance from the body."""

    @property
    def face_limbs(self) -> np.ndarray:
        return self.limbs[self.faces[:, 0]]

    @property
    def joints(self) -> np.ndarray:
        """(24, 3) in the space of `rest`."""
        return self.body.rest_joints * HEIGHT / self.body.height


def dissect(surface: Surface, body: PosedBody) -> Anatomy:
    size = body.height / HEIGHT
    # The surface is asked once in each small cell, and the body where it is not too finely divided.
    places = np.hstack([surface.vertices / size, _TURN * surface.soft_normals])
    cells = _cells(places, 0.02)
    known = np.hstack([body.vertices / size, _TURN * vertex_normals(body.vertices, body.body.faces)])
    few = np.unique(_cells(known, 0.015), return_index=True)[1]
    nearest = few[KDTree(known[few]).query(means(cells, places, cells.max() + 1), eps=0.2)[1]][cells]
    weights = surface.blur(body.body.weights[nearest], 0.015 * size)
    labels = surface.without_islands((weights @ MEMBERS.T)[surface.faces].sum(1).argmax(1), 0.001)

    faces, sources, limbs = split(surface.faces, labels)
    own = weights[sources] * MEMBERS[limbs]
    own[np.arange(len(own)), np.array([JOINT[names[0]] for names in _JOINTS])[limbs]] += 1e-4
    own /= own.sum(1, keepdims=True)
    rotations, joints = body.bones
    back = rotations.transpose(0, 2, 1)
    turns = (own @ back.reshape(-1, 9).astype(np.float32)).reshape(-1, 3, 3)
    shifts = own @ (body.rest_joints - np.einsum("jab,jb->ja", back, joints))
    rest = (np.einsum("nab,nb->na", turns, surface.vertices[sources]) + shifts) / size
    clearance = surface.blur(np.linalg.norm((places - known[nearest])[:, :3], axis=1), 0.01 * size)
    return Anatomy(surface, body, faces, sources, limbs, own, turns, rest, clearance[sources])


def _cells(places: np.ndarray, width: float) -> np.ndarray:
    """One number for the (N, 6) places and normals that share a cube and roughly a direction."""
    cubes = np.hstack([(places[:, :3] - places[:, :3].min(0)) // width, places[:, 3:] > 0]).astype(np.int64)
    return np.unique(np.ravel_multi_index(tuple(cubes.T), cubes.max(0) + 1), return_inverse=True)[1]
