"""Where the soles are, and how to bend the legs to put the ankles somewhere else. The world has Z up."""

import numpy as np

from bodycast.body.kinematics import JOINT, swing, to_matrices
from bodycast.vectors import dot

LEG_JOINTS = np.array(
    [[JOINT[f"{side}_{part}"] for part in ("hip", "knee", "ankle", "foot")] for side in ("left", "right")]
)
_HIPS, _KNEES, _ANKLES, _BALLS = LEG_JOINTS.T
_BACKWARDS = 0.3
"""Radians. A knee that is bent the wrong way by less than this is bent the right way when it has to move."""
_DOWNWARDS = np.array([(x, -1, z) for x in (-0.5, 0, 0.5) for z in (-5, -1, -0.3, 0, 0.3, 1, 5)])


def leg_length(joints: np.ndarray) -> float:
    """From hip to ankle, for (24, 3) joints in any pose."""
    return float(np.linalg.norm(np.diff(joints[LEG_JOINTS[:, :3]], axis=1), axis=2).sum() / 2)


def soles(shoes: np.ndarray, rest: np.ndarray, rotations: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(F, 2, N, 3): those of the `shoes`' points at rest that can touch a floor first, in every frame."""
    sides = []
    for ankle, ball, outwards in zip(_ANKLES, _BALLS, (1, -1), strict=True):
        own = shoes[(shoes[:, 0] - rest[_ANKLES, 0].mean()) * outwards > 0]
        own = own if len(own) else rest[[ankle, ball]] * (1, 0, 1)
        points = own[(own @ _DOWNWARDS.T).argmax(0)]
        bones = np.where(points[:, 2] > rest[ball, 2], ball, ankle)
        sides.append(np.einsum("fnij,nj->fni", rotations[:, bones], points - rest[bones]) + joints[:, bones])
    return np.stack(sides, 1)


def _hinges(rotations: np.ndarray, joints: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each (F, 2). With the knee turned by t, hip and ankle are sqrt(mean + play * cos(t + bend)) apart."""
    thigh, shin = joints[:, _KNEES] - joints[:, _HIPS], joints[:, _ANKLES] - joints[:, _KNEES]
    axis = rotations[:, _HIPS][..., 0]
    along = dot(thigh, axis) * dot(shin, axis)
    cosine, sine = dot(thigh, shin) - along, dot(axis, np.cross(thigh, shin))
    mean = dot(thigh, thigh) + dot(shin, shin) + 2 * along
    return mean, 2 * np.hypot(cosine, sine), np.arctan2(sine, cosine)


def shortfall(rotations: np.ndarray, joints: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """(F, 2): how far each hip has to come down for the straight leg to reach its (F, 2, 3) goal."""
    mean, play, _ = _hinges(rotations, joints)
    spans = joints[:, _HIPS] - goals
    return spans[..., 2] - np.sqrt((mean + play - dot(spans[..., :2], spans[..., :2])).clip(0))


def reach(rotations: np.ndarray, joints: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """The (F, 24, 3, 3) rotations, with thighs and shins turned to bring the ankles to their goals."""
    mean, play, bend = _hinges(rotations, joints)
    spans = goals - joints[:, _HIPS]
    wanted = np.arccos(((dot(spans, spans) - mean) / play).clip(-1, 1)) * np.sign(bend + _BACKWARDS)
    knee = to_matrices((wanted - bend)[..., None] * rotations[:, _HIPS][..., 0])
    shin = np.einsum("fsij,fsj->fsi", knee, joints[:, _ANKLES] - joints[:, _KNEES])
    leg = joints[:, _KNEES] - joints[:, _HIPS] + shin
    hip = swing(leg, spans)
    turned = rotations.copy()
    turned[:, _HIPS], turned[:, _KNEES] = hip @ rotations[:, _HIPS], hip @ knee @ rotations[:, _KNEES]
    return turned
