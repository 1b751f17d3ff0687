"""Which part of the body each face belongs to, and where it would be in the T-pose.

Lengths here are those of a person `HEIGHT` tall, so that a child's collar is as narrow as the child.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from bodycast.body.kinematics import JOINT, joints_named
from bodycast.body.posed import PosedBody
from bodycast.geometry.graphs import means
from bodycast.geometry.surface import Surface, split
from bodycast.mesh import vertex_normals
from bodycast.photo.sight import Sight
from bodycast.rigging.figure import HEIGHT
from bodycast.rigging.parts import ARMS as SHOULDERS
from bodycast.rigging.parts import BEYOND, PART_OF_JOINT, ROOTS
from bodycast.rigging.statue import Statue
from bodycast.vectors import dot, ramp

_TURN = 0.05
"""The distance that counts as much as a normal that differs by 60 degrees."""


class Limb(IntEnum):
    TRUNK = 0
    HEAD = 1
    LEFT_ARM = 2
    RIGHT_ARM = 3
    LEFT_LEG = 4
    RIGHT_LEG = 5


ARMS = Limb.LEFT_ARM, Limb.RIGHT_ARM
_SIDES = "left", "right"
_JOINTS = (
    ("spine2", "pelvis", "spine1", "spine3", "left_collar", "right_collar"),
    ("neck", "head"),
    *([f"{side}_{name}" for name in ("shoulder", "elbow", "wrist", "hand")] for side in _SIDES),
    *([f"{side}_{name}" for name in ("hip", "knee", "ankle", "foot")] for side in _SIDES),
)
_MEMBERS = np.array([[name in names for name in JOINT] for names in _JOINTS], np.float32)
"""(limbs, 24): 1 where the joint is the limb's."""
_MOVERS = _MEMBERS.copy()
_MOVERS[Limb.TRUNK] += _MEMBERS[Limb.LEFT_LEG :].sum(0)
_MOVERS[Limb.LEFT_LEG :, JOINT["pelvis"]] = 1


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

    @cached_property
    def face_limbs(self) -> np.ndarray:
        return self.limbs[self.faces[:, 0]]

    @cached_property
    def size(self) -> float:
        """The world's metres in one of these."""
        return self.body.height / HEIGHT

    @property
    def joints(self) -> np.ndarray:
        """(24, 3) in the space of `rest`."""
        return self.body.rest_joints / self.size


def dissect(statue: Statue, sight: Sight) -> Anatomy:
    """Of the statue's stand-in."""
    surface, body = statue.working.light, statue.body
    size, nearest = body.height / HEIGHT, _nearest(statue, sight)
    weights = surface.blur(body.body.weights[nearest], 0.015 * size)
    shares = weights @ _MEMBERS.T
    # The trunk ends in a level ring at the crotch: the skin weights' V would show on the seat.
    height = _unposed(surface.vertices, weights, np.zeros(len(weights), int), body)[2][:, 1]
    seat = (
        shares[:, Limb.LEFT_LEG :]
        * ramp(height * size - body.rest_joints[JOINT["left_hip"], 1], -0.1 * size, -0.07 * size)[:, None]
    )
    shares[:, Limb.TRUNK] += seat.sum(1)
    shares[:, Limb.LEFT_LEG :] -= seat
    labels = shares.take(surface.faces.T, 0).sum(0).argmax(1)
    labels = surface.without_islands(
        labels, np.where(np.isin(labels, ARMS), 0.001, 0.012)
    )  # a hand may peep out

    faces, sources, limbs = split(surface.faces, labels[:, None])
    own, turns, rest = _unposed(surface.vertices[sources], weights[sources], limbs, body)
    clearance = np.linalg.norm(surface.vertices - body.vertices[nearest], axis=1) / size
    return Anatomy(
        surface, body, faces, sources, limbs, own, turns, rest, surface.blur(clearance, 0.01 * size)[sources]
    )


def _nearest(statue: Statue, sight: Sight) -> np.ndarray:
    """(V,) the body's vertex under each of the surface's."""
    surface, body, division = statue.working.light, statue.body, statue.division
    size, weights = body.height / HEIGHT, body.body.weights
    # The surface is asked once in each small cell, and the body where it is not too finely divided.
    places = np.hstack([surface.vertices / size, _TURN * surface.soft_normals])
    cells = _cells(places, 0.02)
    places = means(cells, places, cells.max() + 1)
    known = np.hstack([body.vertices / size, _TURN * vertex_normals(body.vertices, body.body.faces)])
    few = np.unique(_cells(known, 0.015), return_index=True)[1]
    found = few[KDTree(known[few]).query(places, eps=0.2)[1]]
    for _ in range(2):  # each joint slides into the middle of its part of the surface
        gaps = (places - known[found])[:, :3]
        pulls = weights[found].T * np.exp(-dot(gaps, gaps) / 0.06**2)
        known[:, :3] += weights @ (1.5 * pulls @ gaps / (pulls.sum(1, keepdims=True) + 3))
        found = few[KDTree(known[few]).query(places, eps=0.2)[1]]
    # A forearm ends where the rig's does, or the cloth beside a hand would be painted as skin.
    parts = means(cells, np.eye(len(ROOTS))[division.parts[division.patches.owners]], len(places))
    stray, carriers = np.zeros(len(places), bool), PART_OF_JOINT[weights.argmax(1)]
    for arm, forearm in zip(SHOULDERS, PART_OF_JOINT[joints_named("elbow")], strict=True):
        own = carriers == forearm
        lost = (parts[:, forearm] > 0.5) & ~BEYOND[arm, carriers[found]]
        found[lost] = few[own[few]][KDTree(known[few[own[few]]]).query(places[lost], eps=0.2)[1]]
        stray |= own[found] & (parts @ BEYOND[arm] < 0.5)
    # Cloth that is far from everything hangs from the trunk or the legs, even if a hand is nearer.
    # The body is surer across the photo than in depth.
    arms = weights @ _MEMBERS[Limb.LEFT_ARM : Limb.LEFT_LEG].sum(0) > 0.5
    gaps, rays = (places - known[found])[:, :3], sight.towards(size * places[:, :3])
    away = np.linalg.norm(gaps - 0.7 * dot(gaps, rays)[:, None] * rays, axis=1)
    hands = weights[:, JOINT["left_wrist"] :].sum(1)
    loose, few = stray | arms[found] & (away > 0.08 - 0.035 * hands[found]), few[~arms[few]]
    found[loose] = few[KDTree(known[few]).query(places[loose], eps=0.2)[1]]
    return found[cells]


def _unposed(
    points: np.ndarray, weights: np.ndarray, limbs: np.ndarray, body: PosedBody
) -> tuple[np.ndarray, ...]:
    """The anatomy's `weights`, `turns` and `rest`. A hand on a hip does not move the hip."""
    own = weights * _MOVERS[limbs]
    own[np.arange(len(own)), np.array([JOINT[names[0]] for names in _JOINTS])[limbs]] += 1e-4
    own /= own.sum(1, keepdims=True)
    rotations, joints = body.bones
    back = rotations.transpose(0, 2, 1)
    turns = (own @ back.reshape(-1, 9).astype(np.float32)).reshape(-1, 3, 3)
    shifts = own @ (body.rest_joints - np.einsum("jab,jb->ja", back, joints))
    return own, turns, (np.einsum("nab,nb->na", turns, points) + shifts) * (HEIGHT / body.height)


def _cells(places: np.ndarray, width: float) -> np.ndarray:
    """One number for the (N, 6) places and normals that share a cube and roughly a direction."""
    cubes = np.hstack([(places[:, :3] - places[:, :3].min(0)) // width, places[:, 3:] > 0]).astype(np.int64)
    return np.unique(np.ravel_multi_index(tuple(cubes.T), cubes.max(0) + 1), return_inverse=True)[1]
