"""Somebody else's motion on a character. The joints turn alike; the travel and the legs are made to fit."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import find_objects, gaussian_filter1d, label, maximum_filter1d
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from bodycast.body.kinematics import UPRIGHT, forward, to_poses
from bodycast.formats.takes.reading import Motion, read_motion
from bodycast.formats.takes.rig import for_blender, to_quaternions
from bodycast.motion.smplify.contacts import FEET, find_contacts
from bodycast.progress import Progress, silent
from bodycast.rigging.legs import LEG_JOINTS, leg_length, reach, shortfall, soles

_LEG = 0.8
"""Metres from hip to ankle. Everybody is scaled to this, so the limits below hold for any size and unit."""
_STEP, _TIPTOE = 0.12, 0.06
"""A planted foot is on the floor unless it is this far above it, or above the other foot."""
_SOFT = 0.004
"""The sole bears weight up to about this far above its lowest point."""
_STRAY = 0.1
"""The farthest that a foot is moved to keep it from sliding."""
_EASING = 0.08
"""Seconds over which the pelvis takes up a correction."""


def retarget(motion: Motion, rest_joints: np.ndarray, shoes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Poses (F, 24, 3) and the pelvis's path (F, 3), which starts above the origin, on a floor at zero.

    Args:
        motion: What to do.
        rest_joints: (24, 3) of the character, in SMPL's axes.
        shoes: (N, 3) points of its feet at rest.
    """
    unit = leg_length(rest_joints) / _LEG
    rest, source = rest_joints / unit, motion.joints * (_LEG / leg_length(motion.joints[0]))
    rotations, joints = forward(rest, motion.poses, source[:, 0] - rest[0])
    points = soles(shoes / unit, rest, rotations, joints)
    lows = points[..., 2].min(2)
    pins = find_contacts(source[:, FEET], lows[:, [0, 1, 0, 1]], motion.frames, motion.fps)
    planted = pins[..., 3].reshape(-1, 2, 2).max(1) > 0

    def ease(values: np.ndarray) -> np.ndarray:
        return gaussian_filter1d(values.astype(float), _EASING * motion.fps, axis=0, mode="nearest")

    # In a handstand, it is not the feet that tell where the floor is.
    floor = np.percentile(np.minimum(lows.min(1), joints[:, FEET[-1] + 1 :, 2].min(1) - 0.03), 10)
    grounded = planted & (lows < floor + _STEP) & (lows < lows.min(1, keepdims=True) + _TIPTOE)
    levels = (lows * grounded).sum(1, keepdims=True) / grounded.sum(1, keepdims=True).clip(1)
    lift = -ease(_bridged(levels, grounded.any(1), floor))

    # Whatever the planted feet slide by on average is travel that legs of this length would not make.
    slips, held = _slips(points), planted & np.roll(planted, 1, 0)
    held[np.diff(motion.frames, prepend=-np.inf) > 1] = False
    drift = ease((slips * held[..., None]).sum(1)) / ease(held.sum(1, keepdims=True)).clip(0.3)
    joints += np.hstack([-drift.cumsum(0) - joints[0, 0, :2], lift])[:, None]
    slips, lows = (slips - drift[:, None]) * held[..., None], lows + lift

    goals = joints[:, LEG_JOINTS[:, 2]]
    for side in range(2):
        goals[:, side] += _foot_shifts(slips[:, side], lows[:, side], planted[:, side], grounded[:, side])
    crouch = (shortfall(rotations, joints, goals) * planted).max(1).clip(0, _STRAY)
    joints[..., 2] -= np.maximum(ease(maximum_filter1d(crouch, int(2 * _EASING * motion.fps) + 1)), crouch)[
        :, None
    ]
    return to_poses(reach(rotations, joints, goals)), joints[:, 0] * unit


def _slips(points: np.ndarray) -> np.ndarray:
    """(F, 2, 2): how far the part of each sole that bears weight has moved since the frame before."""
    before = np.concatenate([points[:1], points[:-1]])
    bearing = softmax(-np.maximum(points, before)[..., 2:] / _SOFT, axis=2)
    return (bearing * (points - before)[..., :2]).sum(2)


def _foot_shifts(
    slips: np.ndarray, lows: np.ndarray, planted: np.ndarray, grounded: np.ndarray
) -> np.ndarray:
    """(F, 3) that holds one foot while it is planted, and never lets it into the floor."""
    shifts = np.zeros((len(lows), 3))
    for (stay,) in find_objects(label(planted)[0]):
        slid = slips[stay].cumsum(0)
        shifts[stay, :2] = (slid.mean(0) - slid).clip(-_STRAY, _STRAY)
    shifts[:, 2:] = _bridged(-lows[:, None] * grounded[:, None], grounded | (lows > _STEP), 0)
    shifts[:, :2] = _bridged(shifts[:, :2], planted, 0)
    shifts[:, 2] = np.maximum(shifts[:, 2], -lows)
    return shifts


def _bridged(values: np.ndarray, known: np.ndarray, otherwise: float) -> np.ndarray:
    """(F, C) values, on a straight line through the frames that are not `known`."""
    if not known.any():
        return np.full_like(values, otherwise)
    every = np.arange(len(values))
    return np.stack([np.interp(every, every[known], column[known]) for column in values.T], 1)


def scene_motion(
    joints: list[Any],
    shoes: list[Any],
    path: str | None = None,
    take: dict[str, Any] | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """The add-on's job. Everything has Z up and faces -Y at rest; quaternions are w x y z.

    Args:
        joints: The character's at rest.
        shoes: Points of its feet at rest.
        path: The file with the motion.
        take: Or one from the scene: `fps`, and in each frame its `joints` and their `turns` in the world.
        progress: Told when the motion has been read.
    """
    if take is None:
        motion = read_motion(Path(str(path)))
    else:
        turns = Rotation.from_quat(np.reshape(take["turns"], (-1, 4))[:, [1, 2, 3, 0]]).as_matrix() @ UPRIGHT
        poses = to_poses(turns.reshape(-1, 24, 3, 3))
        motion = Motion(poses, np.array(take["joints"]), np.arange(len(poses)), take["fps"])
    progress("Fitting the motion to the character", 0.5)
    poses, pelvis = retarget(motion, np.array(joints) @ UPRIGHT, np.reshape(shoes, (-1, 3)) @ UPRIGHT)
    seconds = (motion.frames - motion.frames[0]) / motion.fps
    return {"quaternions": for_blender(to_quaternions(poses)), "pelvis": pelvis, "seconds": seconds}
