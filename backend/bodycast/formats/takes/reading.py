"""Reading the motion in a take's .npz, or in one of AMASS."""

import logging
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bodycast.body.kinematics import UPRIGHT, forward, to_matrices, to_rotvecs
from bodycast.errors import BodycastError
from bodycast.formats.arrays import opened, read_npz
from bodycast.formats.bodies import read_body
from bodycast.formats.takes.amass import BODY_JOINTS, FORMAT_VERSION

MOST_FRAMES = 100_000
_RATES = ("mocap_frame_rate", "mocap_framerate", "frame_rate", "framerate", "fps")
_KEYS = ("poses", "root_orient", "pose_body", "trans", "frames", "joints", "format_version", *_RATES)
_WIDTHS = (66, 72, 156, 165)
_LYING = 0.05, 0.35
"""Metres between which the pelvis of somebody on the floor is."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Motion:
    """What a character needs of a take. The world has Z up, and any unit."""

    poses: np.ndarray
    """(F, 24, 3), as in `Take`."""
    joints: np.ndarray
    """(F, 24, 3)."""
    frames: np.ndarray
    """(F,) rising whole numbers."""
    fps: float


def read_motion(path: Path) -> Motion:
    """AMASS's shapes belong to bodies that we lack, so its joints are those of an average person."""
    arrays = _load(path)
    if (ours := "format_version" in arrays) and not np.array_equal(arrays["format_version"], FORMAT_VERSION):
        raise BodycastError(f"{path} was written by another version of Bodycast.")

    def numbers(key: str, *shape: int) -> np.ndarray:
        if key not in arrays:
            raise BodycastError(f"{path} is not a take or an AMASS motion: it has no {key}.")
        array = arrays[key]
        if array.dtype.kind not in "fiu" or not array.size or not np.isfinite(array).all():
            raise BodycastError(f"{path} is damaged: {key} does not hold finite numbers.")
        if shape and array.shape != shape:
            raise BodycastError(f"{path} is not in AMASS's layout: {key} is {array.shape}, not {shape}.")
        return array.astype(float)

    parts = ("root_orient", "pose_body") if "pose_body" in arrays and "poses" not in arrays else ("poses",)
    if (count := len(np.atleast_1d(numbers(parts[0])))) > MOST_FRAMES:
        raise BodycastError(f"{path} is too long: the limit is {MOST_FRAMES:,} frames.")
    rows = np.hstack([numbers(key, count, *arrays[key].shape[1:]).reshape(count, -1) for key in parts])
    if rows.shape[1] not in _WIDTHS:
        raise BodycastError(
            f"{path} has {rows.shape[1]} numbers for each pose, not 72 (SMPL), 156 (SMPL-H) or 165 (SMPL-X)."
        )
    poses = np.zeros((count, 24, 3))
    known = 24 if rows.shape[1] == 72 else BODY_JOINTS
    poses[:, :known] = rows.reshape(count, -1, 3)[:, :known]

    rate = next((key for key in _RATES if key in arrays), None)
    if rate is None or numbers(rate).size != 1 or not 1 <= (fps := numbers(rate).item()) <= 10_000:
        raise BodycastError(f"{path} needs a mocap_frame_rate from 1 to 10,000 frames a second.")
    if ours:
        frames = numbers("frames", count)
        if (np.diff(frames) < 1).any():
            raise BodycastError(f"{path} is damaged: its frames are not in order.")
        return Motion(poses, numbers("joints", count, 24, 3), frames, fps)
    joints = forward(read_body().joint_template, poses, numbers("trans", count, 3))[1]
    return _with_z_up(path, Motion(poses, joints, np.arange(count), fps))


def _load(path: Path) -> dict[str, np.ndarray]:
    if (suffix := path.suffix.lower()) in (".glb", ".bvh", ".fbx"):
        raise BodycastError(f"Import {path} with File > Import, then apply it as a take in the scene.")
    if suffix != ".npz":
        raise BodycastError(f"{path} is not a take or an AMASS motion, which are .npz files.")
    with opened(path) as file:
        members = [each for each in zipfile.ZipFile(file).infolist() if each.filename[:-4] in _KEYS]
        if all(each.file_size <= (MOST_FRAMES + 1) * max(_WIDTHS) * 8 for each in members):
            file.seek(0)
            return read_npz(file, _KEYS)
    raise BodycastError(f"{path} is too long: the limit is {MOST_FRAMES:,} frames.")


def _with_z_up(path: Path, motion: Motion) -> Motion:
    """Programs that estimate SMPL from video write AMASS's keys with Y up or down."""
    roots, heights = to_matrices(motion.poses[:, 0]), motion.joints[:, 0, 2]
    along = roots[:, 1, 1].mean()
    lying = _LYING[0] < heights.min() and heights.max() < _LYING[1]
    if abs(along) < 0.8 or roots[:, 2, 1].max() > 0.7 or lying:
        return motion
    _log.warning(f"{path.name} seems to have Y {'up' if along > 0 else 'down'}, so it was stood upright.")
    turn = UPRIGHT if along > 0 else UPRIGHT.T
    poses = np.concatenate([to_rotvecs(turn @ roots)[:, None], motion.poses[:, 1:]], 1)
    return Motion(poses, motion.joints @ turn.T, motion.frames, motion.fps)
