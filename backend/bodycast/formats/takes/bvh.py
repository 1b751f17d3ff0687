"""A take as BVH: a skeleton in centimetres, Y up, with evenly spaced frames."""

import warnings
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from bodycast.body.kinematics import JOINT_NAMES, PARENTS
from bodycast.formats.takes.rig import Rig, to_rig
from bodycast.motion.take import Take

_CENTIMETRES = 100
_ORDER = "YZX"
"""Gimbal lock is at a right angle about the middle axis. People turn about Y, and knees bend about X."""


def write_bvh(take: Take, file: BinaryIO) -> None:
    rig = to_rig(take)
    angles = _euler_angles(_filled(take.frames, rig.quaternions))[:, list(_depth_first(0))]
    rows = np.hstack([_filled(take.frames, rig.pelvis) * _CENTIMETRES, angles.reshape(len(angles), -1)])
    timing = f"Frames: {len(rows)}", f"Frame Time: {1 / take.fps:.9f}"
    file.write("\n".join(["HIERARCHY", *_hierarchy(rig, 0), "MOTION", *timing, ""]).encode())
    np.savetxt(file, rows, "%.4f")


def _children(joint: int) -> list[int]:
    return [child for child, parent in enumerate(PARENTS) if parent == joint]


def _depth_first(joint: int) -> Iterator[int]:
    yield joint
    for child in _children(joint):
        yield from _depth_first(child)


def _hierarchy(rig: Rig, joint: int) -> list[str]:
    turns = " ".join(f"{axis}rotation" for axis in _ORDER)
    if joint:
        inside = [_offset(rig.offsets[joint]), f"CHANNELS 3 {turns}"]
    else:
        # Some importers add the root's offset to its position and others do not, so it is zero.
        inside = [_offset(np.zeros(3)), f"CHANNELS 6 Xposition Yposition Zposition {turns}"]
    for child in _children(joint):
        inside += _hierarchy(rig, child)
    if not _children(joint):
        inside += _block("End Site", [_offset(rig.tips[joint] - rig.joints[joint])])
    return _block(f"{'JOINT' if joint else 'ROOT'} {JOINT_NAMES[joint]}", inside)


def _block(title: str, lines: list[str]) -> list[str]:
    return [title, "{", *(f"\t{line}" for line in lines), "}"]


def _offset(metres: np.ndarray) -> str:
    return "OFFSET {:.4f} {:.4f} {:.4f}".format(*metres * _CENTIMETRES)


def _filled(frames: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A row for every frame from the first to the last, on a straight line through each gap."""
    every = np.arange(frames[0], frames[-1] + 1)
    columns = [np.interp(every, frames, column) for column in values.reshape(len(frames), -1).T]
    return np.stack(columns, 1).reshape(-1, *values.shape[1:])


def _euler_angles(quaternions: np.ndarray) -> np.ndarray:
    """(F, J, 3) degrees. Of all the angles that give a rotation, those nearest the frame before."""
    from scipy.spatial.transform import Rotation  # slow to load, and an .npz does without

    with warnings.catch_warnings(action="ignore"):  # At gimbal lock, the angles are still right.
        angles = Rotation.from_quat(quaternions.reshape(-1, 4)).as_euler(_ORDER, degrees=True)
    angles = angles.reshape(len(quaternions), -1, 3)
    twins = angles * (1, -1, 1) + 180

    def step(later: np.ndarray) -> np.ndarray:
        return np.abs((later[1:] - angles[:-1] + 180) % 360 - 180).sum(-1, keepdims=True)

    crossed = np.logical_xor.accumulate(step(twins) < step(angles))
    angles[1:] = np.where(crossed, twins[1:], angles[1:])
    return np.unwrap(angles, period=360, axis=0)
