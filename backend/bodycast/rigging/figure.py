"""The fitted body, with its limbs slid into a reconstruction's and swollen by the clothes.

Lengths here and in the rest of this package are those of a person `HEIGHT` tall.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from bodycast.body.kinematics import JOINT, JOINT_NAMES, PARENTS, joints_named
from bodycast.body.posed import PosedBody
from bodycast.mesh import vertex_normals
from bodycast.rigging.parts import PART_OF_JOINT

HEIGHT = 1.7
NEXT = np.array([PARENTS.index(joint) if joint in PARENTS else joint for joint in range(len(PARENTS))])
"""The joint at which each one's bone ends, or itself at the end of a chain."""
NEXT[JOINT["pelvis"]] = JOINT["spine1"]
_SLACK = {"hip": 0.005, "shoulder": 0.01, "knee": 0.04, "elbow": 0.04}
_SLACK |= dict.fromkeys(("ankle", "foot", "wrist", "hand"), 0.06)
"""How far off each joint may be. The others stay."""
_STRETCH, _SWING = 0.008, 0.15
"""How much a bone may change in length, and in radians."""
_CLOTHES = 0.01
_SPACING = 0.025
_FACING = 0.05
"""The distance that counts as much as a normal that differs by 60 degrees."""
_TOLERANCES = (0.07, 0.05, 0.04, 0.03, 0.025, 0.02)
_SAMPLES, _NOISE = 2500, 0.018


def standard(body: PosedBody) -> tuple[PosedBody, float]:
    """The body scaled about the origin to be `HEIGHT` tall, and the scale."""
    scale = HEIGHT / body.height
    return body.moved(np.eye(3), scale, np.zeros(3)), scale


@dataclass(frozen=True, eq=False)
class Figure:
    joints: np.ndarray
    """(24, 3)."""
    points: np.ndarray
    """(N, 3) spread evenly over the clothes."""
    normals: np.ndarray
    weights: np.ndarray
    """(N, 24)."""
    cores: np.ndarray
    """(N, 3) the place on the skeleton under each point."""

    def match(
        self, points: np.ndarray, normals: np.ndarray, among: np.ndarray | bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """How unlike each point of a surface is to the likest `among` the figure's, and which that is."""
        chosen = np.flatnonzero(np.broadcast_to(among, len(self.points)))
        tree = KDTree(np.hstack([self.points, _FACING * self.normals])[chosen], balanced_tree=False)
        gaps, nearest = tree.query(np.hstack([points, _FACING * normals]), eps=0.2)
        return gaps, chosen[nearest]

    @cached_property
    def parts(self) -> np.ndarray:
        return PART_OF_JOINT[self.weights.argmax(1)]


def fit_figure(body: PosedBody, points: np.ndarray, normals: np.ndarray) -> Figure:
    """To points spread evenly over a surface. `body` is `HEIGHT` tall.

    The surface looks for the body and not the other way round, because it lacks whatever is fused.
    """
    joints, facing = body.bones[1], vertex_normals(body.vertices, body.body.faces)
    cells = np.floor(body.rest_vertices / _SPACING) @ (1, 1e3, 1e6) + (facing > 0) @ (1e9, 2e9, 4e9)
    few = np.unique(cells, return_index=True)[1]
    skin, facing, weights = body.vertices[few], facing[few], body.body.weights[few]
    follows = _following(skin, weights, joints)
    figure = Figure(joints, skin, facing, weights, follows @ joints)

    stride, prior = len(points) // _SAMPLES + 1, _prior(joints)
    points, normals = points[::stride], normals[::stride]
    for tolerance in _TOLERANCES:
        gaps, nearest = figure.match(points, normals)
        along = facing[nearest]
        rows = np.hstack(
            [(follows[nearest, :, None] * along[:, None]).reshape(-1, joints.size), weights[nearest]]
        )
        trust = _SAMPLES / max(len(points), 1) / (_NOISE * (1 + (gaps / tolerance) ** 2)) ** 2
        errors = ((points - skin[nearest]) * along).sum(1)
        solution = np.linalg.solve(rows.T * trust @ rows + prior, rows.T @ (trust * errors))
        shifts, clothes = solution[: joints.size].reshape(-1, 3), solution[joints.size :, None]
        dressed = skin + follows @ shifts + weights @ clothes * facing
        figure = Figure(joints + shifts, dressed, facing, weights, follows @ (joints + shifts))
    return figure


def _following(skin: np.ndarray, weights: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(N, 24): the mix of two joints that lies under each point."""
    bones = np.where(joints_named("hand", "foot"), PARENTS, np.arange(len(PARENTS)))[weights.argmax(1)]
    spans = joints[NEXT[bones]] - joints[bones]
    along = ((skin - joints[bones]) * spans).sum(1, keepdims=True) / ((spans**2).sum(1, keepdims=True) + 1e-9)
    along = np.where(joints_named("wrist", "ankle")[bones, None], along, along.clip(0, 1))
    return np.eye(len(joints))[bones] * (1 - along) + np.eye(len(joints))[NEXT[bones]] * along


def _prior(joints: np.ndarray) -> np.ndarray:
    """The inverse covariance of the joints' shifts, followed by the clothes' thickness on each."""
    slack = np.array([_SLACK.get(name.rpartition("_")[2], 1e-4) for name in JOINT_NAMES])
    prior = np.diag(np.r_[slack.repeat(3), np.full(len(joints), _CLOTHES)] ** -2.0)
    for joint in np.flatnonzero(joints_named("knee", "ankle", "foot", "elbow", "wrist", "hand")):
        bone = joints[joint] - joints[PARENTS[joint]]
        lengthwise = np.outer(bone, bone) / (bone @ bone)
        stiffness = lengthwise / _STRETCH**2 + (np.eye(3) - lengthwise) / (_SWING**2 * (bone @ bone))
        ends = np.eye(len(joints))[joint] - np.eye(len(joints))[PARENTS[joint]]
        prior[: joints.size, : joints.size] += np.kron(np.outer(ends, ends), stiffness)
    return prior
