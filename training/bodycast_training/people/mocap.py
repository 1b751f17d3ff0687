"""Poses from BVH motion capture."""

import re
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from bodycast.errors import BodycastError
from bodycast.vectors import unit
from bodycast_training.people.skeleton import BONE, PARENTS, SIDES, reduce_rig, t_pose
from bodycast_training.rotations import X, Z, tilt, turn

_TOKEN = re.compile(
    r"(?:ROOT|JOINT)\s+([^{]+?)\s*\{\s*OFFSET((?:\s+\S+){3})\s+CHANNELS\s+\d+((?:\s+[XYZ]\w+)*)"
    r"|End\s+[Ss]ite\s*\{[^}]*\}"
    r"|(\})"
)


class Clip:
    """A humanoid BVH file, Y up and facing +Z in its zero pose."""

    def __init__(self, path: Path) -> None:
        try:
            self._parse(path.read_text("utf-8-sig"))
        except (ValueError, IndexError) as error:
            raise BodycastError(f"{path} is not a readable BVH clip of a person ({error}).") from error

    def _parse(self, text: str) -> None:
        header, _, motion = text.partition("MOTION")
        if "Time:" not in motion:
            raise ValueError("it has no MOTION section")
        names: list[str] = []
        rest, open_joints = [np.zeros(3)], [-1]
        self.parents: list[int] = []
        self.channels: list[list[str]] = []
        for name, offset, channels, closing in _TOKEN.findall(header):
            if closing:
                open_joints.pop()
            elif name:
                self.parents.append(open_joints[-1])
                rest.append(rest[open_joints[-1] + 1] + np.array(offset.split(), float))
                open_joints.append(len(names))
                names.append(name)
                self.channels.append(channels.split())
        step, *numbers = motion.split("Time:")[1].split()
        self.seconds_per_frame, values = float(step), np.array(numbers, np.float32)
        width = sum(map(len, self.channels))
        if not width or len(values) % width:
            raise ValueError("its frames do not have one number for each channel")
        self.frames = values.reshape(-1, width)
        rig = reduce_rig(names, self.parents, np.array(rest[1:]))
        if rig is None or not len(self.frames):
            raise ValueError("it has no frames, or lacks arms, legs, a neck or a head")
        self.skeleton, _, self.sources = rig
        self._origin = rest[1]

    @cached_property
    def _world(self) -> list[np.ndarray]:
        """For each of the file's joints, its (frames, 3, 3) rotations."""
        columns = iter(self.frames.T)
        world: list[np.ndarray] = []
        for parent, channels in zip(self.parents, self.channels, strict=True):
            read = {channel: next(columns) for channel in channels}
            angles = {name[0]: value for name, value in read.items() if name.lower().endswith("rotation")}
            angles = angles or {"X": np.zeros(len(self.frames), np.float32)}
            local = Rotation.from_euler("".join(angles), np.column_stack([*angles.values()]), degrees=True)
            world.append((np.eye(3) if parent < 0 else world[parent]) @ local.as_matrix())
        return world

    def _arm_roll(self, side: str) -> np.ndarray:
        """The turn about the outstretched arm after which this rig's elbow bends straight forwards."""
        arm = BONE[f"upperarm.{side}"]
        upper, lower = (self._world[self.sources[bone]][::5] for bone in (arm, arm + 1))
        along = self.skeleton.joints[arm + 2] - self.skeleton.joints[arm + 1]
        _, up, ahead = self.skeleton.to_t_pose[arm] @ (upper.swapaxes(1, 2) @ lower).mean(0) @ unit(along)
        return turn(X, np.degrees(np.arctan2(up, ahead)) if ahead > 0.05 else 0)

    def poses(self, frames: np.ndarray) -> np.ndarray:
        """(frames, bones, 3, 3), facing as the performer did."""
        straightening = self.skeleton.to_t_pose.copy()
        for side in SIDES:  # in a zero pose with splayed legs, the soles are tipped too
            straightening[[BONE[f"foot.{side}"], BONE[f"toe.{side}"]]] = straightening[BONE[f"calf.{side}"]]
            arm = BONE[f"upperarm.{side}"]
            straightening[arm : arm + 3] = self._arm_roll(side) @ straightening[arm : arm + 3]
        poses = np.tile(t_pose(), (len(frames), 1, 1, 1))
        for bone, parent in enumerate(PARENTS):
            if bone in self.sources and "toe" not in list(BONE)[bone]:
                poses[:, bone] = self._world[self.sources[bone]][frames] @ straightening[bone].T
            else:
                poses[:, bone] = poses[:, parent]
        return poses

    def pose(self, frame: int) -> np.ndarray:
        """The frame's pose, turned so that the pelvis faces +Z."""
        pose = self.poses(np.array([frame]))[0]
        forward = pose[0] @ Z
        return tilt(0, -np.degrees(np.arctan2(forward[0], forward[2])), 0) @ pose

    def travel(self, frames: np.ndarray) -> np.ndarray:
        """(frames, 3): the point between the hips, in lengths of a leg."""
        place = np.zeros((len(frames), 3))
        for column, channel in enumerate(self.channels[0]):
            if channel.lower().endswith("position"):
                place[:, "XYZ".index(channel[0])] = self.frames[frames, column]
        hips = self._world[0][frames] @ (self.skeleton.joint("pelvis") - self._origin)
        return (place + hips) / self.skeleton.leg_length


read_clip = cache(Clip)
