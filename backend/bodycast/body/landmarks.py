"""Where keypoints sit on a body. A detector's hips, for one, are not the hip joints."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.kinematics import JOINT, PARENTS, rotated
from bodycast.body.model import Body
from bodycast.detect.skeletons import LIMBS, SKELETONS
from bodycast.tensors import Array, like

_RIDERS = {
    "head": ("nose", "eye", "ear", "head_top"),
    "wrist": ("pinky", "index"),
    "ankle": ("heel", "toe", "big_toe", "small_toe"),
}


def anchor(name: str) -> tuple[int, int] | None:
    """The joint that a keypoint is measured from and the joint that turns it, or None if it is not used."""
    if name in LIMBS:
        return JOINT[name], PARENTS[JOINT[name]]
    side = next((side for side in ("left_", "right_") if name.startswith(side)), "")
    for carrier, riders in _RIDERS.items():
        if name.removeprefix(side) in riders:
            joint = JOINT.get(carrier) or JOINT[side + carrier]
            return joint, joint
    return None


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Points that ride on single bones, one for each keypoint of a skeleton that the fit uses."""

    names: list[str]
    columns: list[int]
    """Their places among the skeleton's keypoints."""
    bones: np.ndarray
    """(K,) the joint that carries each."""
    template: np.ndarray
    """(K, 3) from that joint, at rest."""
    dirs: np.ndarray
    """(K, 3, S)."""

    def place(self, shape: np.ndarray, rotations: Array, joints: Array) -> Array:
        """(F, K, 3), from the results of `bodycast.body.kinematics.forward`."""
        offsets = like(self.template + self.dirs @ shape, joints)
        return joints[:, self.bones] + rotated(rotations[:, self.bones], offsets)


def bind(body: Body, skeleton: str, offsets: dict[str, np.ndarray], open_body: Body) -> Landmarks:
    """`offsets` are from each keypoint's anchor on `open_body`, and are carried over to `body`."""
    names = [name for name in SKELETONS[skeleton] if anchor(name)]
    owners = body.weights.argmax(1)
    bones, template, dirs = [], [], []
    for name in names:
        joint, bone = anchor(name) or (0, 0)
        offset = offsets[name]
        if joint == JOINT["head"] or bone == JOINT["pelvis"]:  # bodies differ in where these joints are
            place = _between(open_body, body, open_body.joint_template[joint] + offset)
            offset = place - body.joint_template[joint]
        # As a sum of nearby vertices, the offset grows and shrinks with that part of the body.
        near = np.flatnonzero(owners == joint)
        spokes = body.template[near] - body.joint_template[joint]
        shares = spokes @ np.linalg.solve(spokes.T @ spokes + 1e-6 * np.eye(3), offset)
        change = np.tensordot(shares, body.shape_dirs[near] - body.joint_dirs[joint], 1)
        bones.append(bone)
        template.append(body.joint_template[joint] + offset - body.joint_template[bone])
        dirs.append(body.joint_dirs[joint] + change - body.joint_dirs[bone])
    columns = [SKELETONS[skeleton].index(name) for name in names]
    return Landmarks(names, columns, np.array(bones), np.array(template), np.array(dirs))


def _between(source: Body, target: Body, point: np.ndarray) -> np.ndarray:
    """A point at the same share of the other body's height, and as far before its shoulders and hips."""

    def frame(body: Body) -> tuple[np.ndarray, float]:
        trunk = body.joint_template[[JOINT[name] for name in LIMBS if name.endswith(("shoulder", "hip"))]]
        x, _, z = trunk.mean(0)
        return np.array([x, body.template[:, 1].min(), z]), float(np.ptp(body.template[:, 1]))

    (origin, height), (new_origin, new_height) = frame(source), frame(target)
    return new_origin + (point - origin) * new_height / height
