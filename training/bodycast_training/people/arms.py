"""Places arms and hands against a body's actual surface."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.kinematics import swing
from bodycast.vectors import unit
from bodycast_training.chance import pick
from bodycast_training.people.limbs import middle_joint
from bodycast_training.people.skeleton import BONE, SIDES, Skeleton
from bodycast_training.rotations import X, Y, Z, frame, tilt, turn

_PAIRS = {"each": 8, "hang": 3, "crossed": 1.5, "clasp": 1.3, "behind": 0.6, "pocket": 1.2, "hip": 0.7}
_PAIRS |= {"hold": 1, "spread": 0.9, "reach": 0.6, "head": 0.2}
_SINGLES = {
    "hang": 5,
    "hip": 1.5,
    "pocket": 1.5,
    "hold": 3,
    "face": 1,
    "head": 0.3,
    "spread": 0.5,
    "reach": 1.5,
}


class Trunk:
    """The outline of a posed trunk, in a frame that starts at the pelvis and leans with the spine."""

    def __init__(self, points: np.ndarray, origin: np.ndarray, rotation: np.ndarray) -> None:
        self.origin, self.rotation = origin, rotation
        local = self.local(points)
        self.points = local[np.hypot(local[:, 0], local[:, 2]) < 0.36]
        self.centre = np.percentile(self.points[np.abs(self.points[:, 1] - 0.25) < 0.15, 2], [3, 97]).mean()
        self._angles = np.arctan2(self.points[:, 0], self.points[:, 2] - self.centre)
        self._radii = np.hypot(self.points[:, 0], self.points[:, 2] - self.centre)

    def local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.rotation

    def at(self, height: float, degrees: float, gap: float) -> np.ndarray:
        """The point `gap` outside the surface; 0 degrees is the front and 90 the person's left."""
        angle = np.radians(degrees)
        near = (np.abs(self.points[:, 1] - height) < 0.04) & (np.cos(self._angles - angle) > 0.96)
        radius = self._radii[near].max(initial=0.02) + gap
        return np.array([radius * np.sin(angle), height, self.centre + radius * np.cos(angle)])

    def push(self, point: np.ndarray, gap: float) -> np.ndarray:
        """The move that leaves `point` at least `gap` outside."""
        middle = np.array([0, point[1], self.centre])
        clear = self.at(point[1], np.degrees(np.arctan2(point[0], point[2] - self.centre)), gap)
        return (
            clear - point if np.linalg.norm(clear - middle) > np.linalg.norm(point - middle) else np.zeros(3)
        )


@dataclass
class _Goal:
    wrist: np.ndarray
    pole: np.ndarray
    palm: np.ndarray
    fingers: np.ndarray | None = None
    gap: float = 0.035


def _goal(
    style: str,
    sign: float,
    trunk: Trunk,
    joints: dict[str, np.ndarray],
    length: float,
    rng: np.random.Generator,
) -> _Goal:
    u, shoulder, head = rng.uniform, joints["upperarm"], joints["head"]
    top, out = shoulder[1], sign * X
    match style:
        case "hang":
            way = unit([sign * u(0, 0.2), -1, rng.normal(0.1, 0.12)])
            return _Goal(shoulder + way * length * u(0.955, 0.998), 0.4 * out - Z, -out - u(0, 0.8) * Z)
        case "hip":
            wrist = trunk.at(top * u(0.2, 0.42), sign * u(75, 105), 0.035)
            return _Goal(wrist, out - u(0.1, 0.8) * Z, -out - 0.3 * Y, Z - u(0.3, 1) * Y - 0.6 * out)
        case "pocket":
            height = top * (u(0, 0.16) if rng.random() < 0.7 else u(0.2, 0.38))
            wrist = trunk.at(height, sign * u(45, 68), 0.012)
            inside = trunk.at(height - 0.11, sign * 35, -0.06)
            return _Goal(wrist, u(0.4, 1.2) * out - Z, -out - Z, inside - wrist, 0.005)
        case "crossed":
            wrist = trunk.at(top * (0.6 + 0.05 * sign * joints["over"][0]), -sign * u(18, 34), 0.04)
            wrist[2] += 0.02 + 0.02 * sign * joints["over"][0]
            return _Goal(wrist, 0.7 * out - Y + 0.5 * Z, -Z, -out - u(0.5, 1.2) * Z)
        case "clasp":
            wrist = trunk.at(top * joints["shared"][0], sign * u(18, 32), u(0.035, 0.08))
            return _Goal(wrist, out - 0.3 * Y - 0.5 * Z, -Z - 0.4 * out)
        case "behind":
            return _Goal(trunk.at(top * u(-0.05, 0.2), sign * u(150, 170), 0.04), out - Z, -Z)
        case "hold":
            wrist = trunk.at(top * u(0.3, 0.9), sign * u(0, 65), u(0.04, 0.24))
            return _Goal(wrist, u(0.2, 0.7) * out - Y - 0.3 * Z, rng.normal(-0.6 * (out + Z), 0.6))
        case "face":
            wrist = head + np.array([sign * u(0.04, 0.13), u(-0.13, 0.02), u(0.07, 0.16)])
            return _Goal(wrist, u(0.2, 1) * out - Y + 0.6 * Z, head - wrist)
        case "head":
            wrist = head + np.array([sign * u(0.1, 0.14), u(0.04, 0.19), u(-0.07, 0.06)])
            return _Goal(wrist, out + u(0, 0.8) * Z, head - wrist, 0.5 * Y - out)
        case "spread":
            angle = np.radians(20 + 110 * abs(joints["shared"][1]) + rng.normal(0, 4))
            way = unit([sign * np.sin(angle), -np.cos(angle), rng.normal(0.06, 0.1)])
            return _Goal(shoulder + way * length * u(0.96, 1), -Z - 0.2 * Y, rng.normal(-Y - 0.3 * out, 0.4))
    way = unit(rng.normal([sign * 0.45, 0, 0.7], [0.5, 0.7, 0.45]))
    return _Goal(shoulder + way * length * u(0.6, 1), 0.6 * out - Y - 0.4 * Z, rng.normal(-Y, 0.8))


def _set_hand(
    pose: np.ndarray, side: str, goal: _Goal, to_world: np.ndarray, rng: np.random.Generator
) -> None:
    sign, hand = SIDES[side], BONE[f"hand.{side}"]
    forearm = pose[hand - 1].copy()
    palm = forearm.T @ to_world @ goal.palm
    twist = np.clip(np.degrees(np.arctan2(-palm[2], -palm[1])) + rng.normal(0, 12), -95, 95)
    pose[hand - 1] = forearm @ turn(X, twist / 2)
    pose[hand] = forearm @ turn(X, twist) @ tilt(0, rng.normal(0, 8), rng.normal(0, 12))
    if goal.fingers is not None:
        along = pose[hand] @ (sign * X)
        pose[hand] = swing(along, 0.3 * along + unit(to_world @ goal.fingers)) @ pose[hand]
    curl, fan = rng.choice([5, 16, 24, 35, 70]), rng.exponential(3)
    for finger in range(5):
        first = BONE[f"finger{finger}0.{side}"]
        bend = curl * rng.uniform(0.75, 1.1) + 2 * finger
        for link in range(3):
            curled = tilt(0, sign * fan * (finger - 2.3), -sign * bend * (link + 0.8))
            thumb = tilt(0.3 * curl, sign * (8 + 8 * link), 0)
            pose[first + link] = pose[hand] @ (curled if finger else thumb)


def place_arms(
    pose: np.ndarray, skeleton: Skeleton, trunk: Trunk, rng: np.random.Generator, keep: bool
) -> None:
    """Give `pose` everyday arms, or with `keep` only move its own arms out of the body."""
    pair = pick(rng, _PAIRS)
    both = {"over": rng.choice([-1.0, 1.0], 1), "shared": rng.uniform([-0.1, 0], [0.5, 0.8])}
    for side, sign in SIDES.items():
        arm = BONE[f"upperarm.{side}"]
        pose[arm - 1] = pose[BONE["chest"]]
        joints = trunk.local(skeleton.posed_joints(pose))
        shoulder, elbow, wrist = joints[arm : arm + 3]
        upper, lower = np.linalg.norm([elbow - shoulder, wrist - elbow], axis=1)
        if keep:
            back = trunk.rotation.T @ pose[arm] @ -Z
            palm = trunk.rotation.T @ pose[arm + 1] @ rng.normal(-Y, 0.4)
            goal = _Goal(wrist, 2 * elbow - shoulder - wrist + 0.05 * back, palm)
        else:
            marks = both | {"upperarm": shoulder, "head": joints[BONE["head"]]}
            goal = _goal(
                pick(rng, _SINGLES) if pair == "each" else pair, sign, trunk, marks, upper + lower, rng
            )
            goal.pole = goal.pole + rng.normal(0, 0.12, 3)

        way = unit(middle_joint(shoulder, goal.wrist, upper, lower, goal.pole) - shoulder)
        shrug = 26 * max(way[1] + 0.25, 0) + rng.normal(-3, 3)
        pose[arm - 1] = pose[BONE["chest"]] @ tilt(0, -sign * (12 * way[2] + rng.normal(1, 4)), sign * shrug)
        moved = trunk.local(skeleton.posed_joints(pose))[arm]
        wrist = goal.wrist + (moved - shoulder) * (goal.fingers is None)
        elbow = middle_joint(moved, wrist, upper, lower, goal.pole)
        for _ in range(3):
            elbow = moved + upper * unit(elbow + trunk.push(elbow, 0.03) - moved)
            wrist = elbow + lower * unit(wrist - elbow)
            wrist += trunk.push(wrist, goal.gap)
            wrist += trunk.push((elbow + wrist) / 2, goal.gap * 0.6)

        first, second = unit(elbow - moved), unit(wrist - elbow)
        hinge = np.cross(first, second - 0.25 * unit(goal.pole))
        for bone, along in (arm, first), (arm + 1, second):
            pose[bone] = trunk.rotation @ frame(along, hinge) @ frame(sign * X, -sign * Y).T
        _set_hand(pose, side, goal, trunk.rotation, rng)
