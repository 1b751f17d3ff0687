"""Learns the pose prior from motion capture and everyday stances."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.special import softmax

from bodycast.body.kinematics import JOINT, JOINT_NAMES, to_matrices, to_rotvecs
from bodycast.body.model import Body
from bodycast.body.prior import MOVING, PosePrior
from bodycast.motion.smplify.state import Motion
from bodycast_training.motion.retarget import to_smpl
from bodycast_training.people.mocap import Clip

GAUSSIANS, EXAMPLES = 8, 600
_SPREADS = {"knee": (0.1, 0.06, 0.03), "elbow": (0.12, 0.1, 0.04), "collar": (0.03, 0.07, 0.07)}
_SPREADS |= {"spine1": (0.06, 0.04, 0.04), "spine2": (0.06, 0.04, 0.04), "spine3": (0.05, 0.04, 0.04)}
_SPREADS |= {"wrist": (0.15, 0.15, 0.25)}
_SPREAD = 0.1
"""Radians added to every Gaussian, since a few performers on one rig do not show all that joints do."""
_LIMITS = {
    "knee": ([-0.2, -0.4, -0.4], [2.75, 0.4, 0.4]),
    "ankle": ([-0.9, -0.8, -0.6], [1.2, 0.8, 0.6]),
    "wrist": ([-1.3, -0.7, -1.3], [1.3, 0.7, 1.3]),
    "head": ([-0.8, -0.9, -0.6], [0.9, 0.9, 0.6]),
}
"""Where anatomy knows better than the clips, whose feet and heads glitch and whose wrists never bend."""
_MARGIN = 0.2


def mirror(poses: np.ndarray) -> np.ndarray:
    """Of (F, 24, 3) rotation vectors."""
    twins = [
        JOINT[name.replace("left", "<").replace("right", "left").replace("<", "right")] for name in JOINT
    ]
    return poses[:, twins] * [1, -1, -1]


def with_shrug(poses: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The clips' collarbones hardly move. Real ones follow the arm up and forwards, by (F,) `shares`."""
    poses = poses.copy()
    for side, sign in ("left", 1), ("right", -1):
        collar, shoulder = JOINT[f"{side}_collar"], JOINT[f"{side}_shoulder"]
        arm = to_matrices(poses[:, collar]) @ to_matrices(poses[:, shoulder])
        _, up, ahead = sign * arm[..., 0].T
        poses[:, collar, 1] -= sign * shares * 0.2 * ahead
        poses[:, collar, 2] += sign * shares * 0.45 * np.maximum(up + 0.4, 0)
        poses[:, shoulder] = to_rotvecs(to_matrices(poses[:, collar]).swapaxes(1, 2) @ arm)
    return poses


def clip_motion(clip: Clip, body: Body) -> Motion:
    """The body performing a clip, Y up."""
    frames, rest = np.arange(len(clip.frames)), body.joint_template
    poses = to_smpl(clip.poses(frames), rest)
    leg = np.linalg.norm(rest[JOINT["left_hip"]] - rest[JOINT["left_ankle"]])
    return Motion(
        clip.travel(frames) * leg, to_matrices(poses[:, 0]), poses[:, MOVING].reshape(len(frames), -1)
    )


def learn_prior(paths: Sequence[Path], stances: np.ndarray, body: Body, seed: int) -> PosePrior:
    """`stances` are further (F, bones, 3, 3) poses: the clips have few everyday ones."""
    rng, clips = np.random.default_rng(seed), [Clip(path) for path in paths]
    motions = [clip_motion(clip, body) for clip in clips]
    poses = np.vstack([motion.poses[::2] for motion in motions])
    poses = np.vstack(
        [with_shrug(poses, rng.uniform(0, 1.2, len(poses))), to_smpl(stances, body.joint_template)]
    )
    angles = np.vstack([poses, mirror(poses)])[:, MOVING].reshape(2 * len(poses), -1)

    parts = [JOINT_NAMES[joint].rpartition("_")[2] for joint in MOVING]
    limits = np.percentile(angles, [0.1, 99.9], axis=0) + np.array([[-_MARGIN], [_MARGIN]])
    for index, part in enumerate(parts):
        if part in _LIMITS:
            limits[:, 3 * index : 3 * index + 3] = _LIMITS[part]
    angles = angles[(angles == angles.clip(*limits)).all(1)]
    floor = np.ravel([_SPREADS.get(part, (_SPREAD,) * 3) for part in parts])
    some = angles[rng.permutation(len(angles))[:20000]]
    examples = kmeans(some, some[:EXAMPLES], thresh=0.01)[0]
    raised = (
        angles[:, 3 * MOVING.index(JOINT["left_shoulder"]) + 2]
        - angles[:, 3 * MOVING.index(JOINT["right_shoulder"]) + 2]
    )
    neutral = np.median(angles[raised <= np.percentile(raised, 20)], 0) * np.repeat(
        [part in ("collar", "shoulder", "elbow") for part in parts], 3
    )
    bends = [
        np.diff(motion[:-1].step_to(motion[1:]), axis=0) / clip.seconds_per_frame**2
        for motion, clip in zip(motions, clips, strict=True)
    ]
    sizes = np.median(np.linalg.norm(np.vstack(bends).reshape(-1, 2 + len(MOVING), 3), axis=2), 0) / 1.54
    sizes[2:] = np.maximum(sizes[2:], 0.5 * sizes[1])
    return PosePrior(*_mixture(angles, floor, rng), limits, neutral, examples, sizes.repeat(3))


def _mixture(
    angles: np.ndarray, floor: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Means, whitenings and log weights, by expectation-maximisation."""
    shares = np.eye(GAUSSIANS)[vq(angles, rng.choice(angles, GAUSSIANS))[0]].T + 1e-6
    for _ in range(12):
        totals = shares.sum(1)
        means = shares @ angles / totals[:, None]
        spreads = [np.cov(angles.T, aweights=share, ddof=0) + np.diag(floor**2) for share in shares]
        whitening = np.linalg.cholesky(np.linalg.inv(spreads))
        log_weights = np.log(totals / totals.sum()) + np.log(np.einsum("mii->mi", whitening)).sum(1)
        squares = [
            (((angles - mean) @ white) ** 2).sum(1) for mean, white in zip(means, whitening, strict=True)
        ]
        shares = softmax(log_weights[:, None] - 0.5 * np.array(squares), axis=0) + 1e-9
    return means, whitening, log_weights - log_weights.max()
