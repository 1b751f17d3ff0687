"""A take as an .npz that readers of AMASS understand."""

from typing import Any, BinaryIO

import numpy as np

from bodycast.body.model import OPEN_BODY
from bodycast.motion.take import Take

FORMAT_VERSION = 1
BODY_JOINTS = 22


def write_npz(take: Take, file: BinaryIO) -> None:
    count = len(take.frames)
    fingers = np.broadcast_to(take.body.finger_poses, (count, 30, 3))
    shapes = {"betas": take.shape}
    if take.body.name == OPEN_BODY:
        # Official SMPL would make somebody else of the open body's numbers.
        shapes = {"betas": np.zeros(16), "open_shape": take.shape}
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "body_model": take.body.name,
        "gender": take.body.gender,
        **shapes,
        "poses": np.concatenate([take.poses[:, :BODY_JOINTS], fingers], 1).reshape(count, -1),
        "trans": take.trans,
        "mocap_frame_rate": float(take.fps),
        "mocap_framerate": float(take.fps),
        "frames": take.frames,
        "joints": take.joints,
        "residuals": take.residuals,
        **camera_arrays(take),
    }
    np.savez(file, **arrays)


def camera_arrays(take: Take) -> dict[str, np.ndarray]:
    cameras = take.cameras
    return {
        "camera_names": np.array([camera.name for camera in cameras], str),
        "camera_footage": np.array([path.name for path in take.footage], str),
        "camera_offsets": take.offsets,
        "camera_sizes": np.array([camera.size or (0, 0) for camera in cameras]),
        "camera_matrices": np.array([camera.matrix for camera in cameras]),
        "camera_distortions": np.array([np.pad(c.distortion, (0, 8 - len(c.distortion))) for c in cameras]),
        "camera_fisheye": np.array([camera.fisheye for camera in cameras]),
        "camera_rotations": np.array([camera.rotation for camera in cameras]),
        "camera_translations": np.array([camera.translation for camera in cameras]),
    }
