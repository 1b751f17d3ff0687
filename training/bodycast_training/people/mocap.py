"""Poses from BVH motion capture."""

import re
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from bodycast.errors import BodycastError
from bodycast_training.people.skeleton import BONE, PARENTS, SIDES, reduce_rig, t_pose
from bodycast_training.vectors import Z, tilt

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
        values = np.array(motion.split("Time:")[1].split()[1:], np.float32)
        width = sum(map(len, self.channels))
        if not width or len(values) % width:
            raise ValueError("its frames do not have one number for each channel")
        self.frames = values.reshape(-1, width)
        rig = reduce_rig(names, self.parents, np.array(rest[1:]))
        if rig is None or not len(self.frames):
            raise ValueError("it has no frames, or lacks arms, legs, a neck or a head")
        self.skeleton, _, self.sources = rig

    def pose(self, frame: int) -> np.ndarray:
        """The frame's pose, turned so that the pelvis faces +Z."""
        values = iter(self.frames[frame])
        world: list[np.ndarray] = []
        for parent, channels in zip(self.parents, self.channels, strict=True):
            read = {channel: next(values) for channel in channels}
            angles = {name[0]: value for name, value in read.items() if name.lower().endswith("rotation")}
            local = Rotation.from_euler("".join(angles) or "X", [*angles.values()] or [0], degrees=True)
            world.append((np.eye(3) if parent < 0 else world[parent]) @ local.as_matrix().reshape(3, 3))
        straightening = self.skeleton.to_t_pose.copy()
        for side in SIDES:  # in a zero pose with splayed legs, the soles are tipped too
            straightening[[BONE[f"foot.{side}"], BONE[f"toe.{side}"]]] = straightening[BONE[f"calf.{side}"]]
        pose = t_pose()
        for bone, parent in enumerate(PARENTS):
            followed = bone in self.sources and "toe" not in list(BONE)[bone]
            pose[bone] = world[self.sources[bone]] @ straightening[bone].T if followed else pose[parent]
        forward = pose[0] @ Z
        return tilt(0, -np.degrees(np.arctan2(forward[0], forward[2])), 0) @ pose


read_clip = cache(Clip)
