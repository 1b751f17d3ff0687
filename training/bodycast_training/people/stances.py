"""The trunk, head and legs of people who know they are being photographed."""

import numpy as np

from bodycast_training.chance import pick
from bodycast_training.people.limbs import middle_joint
from bodycast_training.people.skeleton import BONE, SIDES, Skeleton, t_pose
from bodycast_training.rotations import X, Z, frame, tilt

_STANCES = {"together": 2, "apart": 4, "wide": 1, "relaxed": 4, "step": 2, "crossed": 1.2, "tiptoe": 0.7}
_LOCKS = 0.992
"""A leg that reaches this share of its length is locked. The few millimetres would bend its knee by 14°."""


def turn_head(pose: np.ndarray, rng: np.random.Generator) -> None:
    angles = rng.normal([3, 0, 0], [7, 14, 4]) * rng.choice([1, 2.2], p=[0.7, 0.3])
    angles = angles.clip([-30, -70, -20], [40, 70, 20])
    chest = pose[BONE["chest"]]
    pose[BONE["neck"]] = chest @ tilt(*angles * 0.45) @ tilt(rng.normal(2, 4), 0, 0)
    pose[BONE["head"]] = chest @ tilt(*angles)


def _trunk(rng: np.random.Generator, pelvis: np.ndarray, chest: np.ndarray) -> np.ndarray:
    pose = t_pose()
    pose[BONE["pelvis"]] = tilt(*pelvis)
    pose[BONE["spine"]] = tilt(*(pelvis * [0.5, 0.5, 0.1] + chest * 0.5))
    pose[BONE["chest"]] = tilt(*chest)
    turn_head(pose, rng)
    return pose


def _footing(rng: np.random.Generator, stance: str) -> tuple[np.ndarray, np.ndarray]:
    """For the standing and the free foot: outwards, heel lift and forwards, in leg lengths."""
    u = rng.uniform
    half = {"together": u(0.06, 0.1), "apart": u(0.1, 0.2), "wide": u(0.2, 0.42)}.get(stance, 0)
    stride = u(0.05, 0.28) * rng.choice([-1, 1])
    standing, free = {
        "relaxed": ([u(0, 0.09), 0, 0], [u(0.1, 0.33), 0, u(-0.1, 0.25)]),
        "step": ([u(0.03, 0.1), 0, stride * 0.9], [u(0.03, 0.11), max(stride, 0) * u(0, 0.35), -stride]),
        "crossed": (
            [u(-0.04, 0.04), 0, 0],
            [u(-0.2, -0.04), u(0, 0.07), u(0.13, 0.2) * rng.choice([1, 1, -1])],
        ),
        "tiptoe": ([u(0.02, 0.08), 0, 0], [u(0.03, 0.2), u(0.05, 0.13), u(-0.3, 0.05)]),
    }.get(stance, ([half, 0, rng.normal(0, 0.025)], [half, 0, rng.normal(0, 0.04)]))
    return np.array(standing), np.array(free)


def standing(skeleton: Skeleton, rng: np.random.Generator) -> np.ndarray:
    """Both feet on the floor, with the weight over a straight leg."""
    stance = pick(rng, _STANCES)
    order = list(rng.permutation(list(SIDES)))
    sway = SIDES[order[0]] * rng.uniform(1, 8) * (stance in ("relaxed", "crossed", "tiptoe"))
    chest = rng.normal([1, 0, -0.45 * sway], [3, 6, 2]) * rng.choice([1, 2.5], p=[0.88, 0.12])
    pose = _trunk(rng, rng.normal([0, 0, sway], [3, 5, 1]), chest)
    joints = skeleton.posed_joints(pose)
    straight = skeleton.posed_joints(t_pose())
    rest = straight[BONE["foot.L"]] - straight[BONE["thigh.L"]]
    length = float(np.linalg.norm(rest))
    lean = rng.normal(-0.03, 0.022)  # at ease, the hips are a few centimetres ahead of the ankles
    reaches = {}
    for side, (out, lift, forward) in zip(order, _footing(rng, stance), strict=True):
        ankle = joints[0] + np.array([SIDES[side] * out, lift, forward + lean]) * length + rest[2] * Z
        reaches[side] = ankle - joints[BONE[f"thigh.{side}"]], lift
    drop = min(np.sqrt(length**2 - r[0] ** 2 - r[2] ** 2) + r[1] for r, _ in reaches.values())
    drop *= 1 - (rng.uniform(0, 0.06) if rng.random() < 0.06 else rng.exponential(0.0008))
    heels = rng.uniform(15, 40) * (rng.random() < 0.15)
    for side, (reach, lift) in reaches.items():
        thigh = BONE[f"thigh.{side}"]
        upper, lower = np.diff(straight[thigh : thigh + 3], axis=0)
        toe_out = SIDES[side] * rng.normal(10, 10)
        knee_out = tilt(0, toe_out * 0.6, 0)
        ankle = reach - [0, drop, 0]
        lengths = np.linalg.norm([upper, lower], axis=1)
        if np.linalg.norm(ankle) > _LOCKS * lengths.sum():
            ankle *= lengths.sum() / np.linalg.norm(ankle)
        knee = middle_joint(np.zeros(3), ankle, lengths[0], lengths[1], knee_out @ Z)
        pose[thigh] = frame(knee, knee_out @ X) @ frame(upper, X).T
        pose[thigh + 1] = frame(ankle - knee, knee_out @ X) @ frame(lower, X).T
        pitch = min(heels + lift * 420, 65)
        pose[thigh + 2] = tilt(pitch, toe_out, 0)
        pose[thigh + 3] = tilt(max(pitch - 40, 0), toe_out, 0)
    return pose


def sitting(rng: np.random.Generator) -> np.ndarray:
    """On a chair, a stool, a step or the floor."""
    pose = _trunk(rng, rng.normal([-14, 0, 0], [7, 4, 2]), rng.normal([6, 0, 0], [11, 8, 4]))
    raised, spread = rng.choice([55, 82, 82, 82, 110]), rng.uniform(-2, 24)
    shin, crossed = rng.normal(0, 22), rng.choice([*SIDES, "", "", "", "", ""])
    for side, sign in SIDES.items():
        thigh = BONE[f"thigh.{side}"]
        yaw = sign * (-24 if side == crossed else -3 if crossed else spread + rng.normal(0, 4))
        knee = np.clip(shin + rng.normal(0, 10) - 22 * (side == crossed), -raised, 135 - raised)
        pose[thigh] = tilt(-raised - 22 * (side == crossed) + rng.normal(0, 3), yaw, 0)
        pose[thigh + 1] = tilt(knee, yaw, sign * rng.normal(-3, 5))
        pose[thigh + 2 : thigh + 4] = tilt(0.35 * knee + rng.uniform(0, 15), yaw + sign * 8, 0)
    return pose
