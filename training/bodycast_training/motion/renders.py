"""The looks that the `motion` stage rendered, as scenes and their labels."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from bodycast.body.kinematics import PARENTS, to_matrices
from bodycast.body.model import Body
from bodycast.body.prior import MOVING
from bodycast.detect.blazepose import KEYPOINTS, Pose
from bodycast.detect.crops import Region
from bodycast.detect.reading import Reader
from bodycast.motion.cameras import Camera
from bodycast.motion.smplify.chain import Chain, joint_changes
from bodycast.motion.smplify.state import UNKNOWNS, Motion
from bodycast_training.motion.joint_errors import LIMB_JOINTS
from bodycast_training.motion.looks import VIEWS, read_looks
from bodycast_training.motion.mannequin import SHAPES
from bodycast_training.motion.retarget import LIMB_BONES, to_smpl
from bodycast_training.motion.scenes import Pictures, Scene, separate_instants

_MISFIT, _NUDGE = 0.01, 0.05
"""By how many metres a rig's joints, and by how many radians its bones, usually differ from the body's."""


@dataclass(frozen=True, eq=False)
class Render:
    scene: Scene
    """Each instant has its own cameras, and the axes of the first of them."""
    joints: np.ndarray
    """(F, 12, 3) the true limb joints, in the order of `LIMB_BONES`."""
    poses: np.ndarray
    """(F, 24, 3)."""
    shapes: np.ndarray
    """(F, 10), alike at all instants, from the bones' lengths."""


def read_render(path: Path, reader: Reader, mannequin: Body) -> Render:
    looks = read_looks([path])
    rows = np.arange(len(looks["score"]))
    first, seen = rows - rows % VIEWS, [_pose(looks, row) for row in rows.tolist()]
    keypoints = np.zeros((len(rows) // VIEWS, len(rows), KEYPOINTS, 2))
    confidence = np.zeros(keypoints.shape[:-1])
    for row, pose in enumerate(seen):
        keypoints[row // VIEWS, row], confidence[row // VIEWS, row] = reader(pose)
    pelvis, facing = looks["joints"][:, 0].astype(float), looks["rotations"][:, 0].astype(float)
    turns = facing @ facing[first].swapaxes(1, 2)
    shifts = pelvis - np.einsum("nij,nj->ni", turns, pelvis[first])
    cameras = [Camera("", None, looks["matrix"][row], np.zeros(8), turns[row], shifts[row]) for row in rows]
    pictures = Pictures.of(seen)[confidence.max((0, 2)) > 0]
    joints = looks["joints"][::VIEWS, [*LIMB_BONES.values()]]
    poses = to_smpl(looks["rotations"][::VIEWS].astype(float), mannequin.joint_template)
    poses, shape = _matched(mannequin, poses, joints)
    scene = Scene(cameras, separate_instants(keypoints, confidence), "blazepose", pictures)
    return Render(scene, joints, poses, np.tile(shape, (len(poses), 1)))


def _pose(looks: dict[str, np.ndarray], row: int) -> Pose:
    values: dict = {field.name: looks[field.name][row] for field in fields(Pose)}
    values |= {name: Region(*values[name]) for name in ("region", "next_region")}
    return Pose(**values)


def _matched(mannequin: Body, poses: np.ndarray, limbs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The poses, nudged, and the shape that put the body's limb joints on a rig's. Rigs stand differently."""
    motion = Motion(limbs[:, :2].mean(1), to_matrices(poses[:, 0]), poses[:, MOVING].reshape(len(poses), -1))
    shape, bones = np.zeros(SHAPES), np.take(PARENTS, LIMB_JOINTS)
    stiffness = np.diag(np.r_[0, 0, 0, np.full(UNKNOWNS - 3, (_MISFIT / _NUDGE) ** 2)])
    for _ in range(3):
        rotations, joints = motion.pose(mannequin.rest_joints(shape))
        chain = Chain(motion.angles, rotations, joints, joints[:, LIMB_JOINTS], bones)
        slopes = joint_changes(mannequin.joint_dirs, rotations)[:, LIMB_JOINTS]
        wanted = np.concatenate([slopes, (limbs - joints[:, LIMB_JOINTS] + slopes @ shape)[..., None]], -1)
        wanted = wanted.reshape(len(poses), limbs[0].size, -1)
        jacobian = chain.back(np.eye(limbs[0].size).reshape(1, *limbs.shape[1:], -1))
        steps = np.linalg.solve(jacobian @ jacobian.swapaxes(1, 2) + stiffness, jacobian @ wanted)
        left = np.einsum("fis,fit->st", wanted, wanted - jacobian.swapaxes(1, 2) @ steps) / len(poses)
        shape = np.linalg.solve(left[:-1, :-1] + _MISFIT**2 * np.eye(SHAPES), left[:-1, -1])
        motion = motion.moved(steps @ np.append(-shape, 1))
    return motion.poses, shape
