"""Stick people who walk about in front of a ring of cameras, and a detector with the usual faults."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bodycast.body.kinematics import JOINT, forward
from bodycast.detect.sightings import Sightings
from bodycast.detect.skeletons import SKELETONS, mirrored
from bodycast.motion.cameras import Camera

LEFT = {
    "hip": (0.1, 0.92, 0),
    "knee": (0.1, 0.5, 0),
    "ankle": (0.1, 0.08, 0),
    "shoulder": (0.18, 1.42, 0),
    "elbow": (0.46, 1.42, 0),
    "wrist": (0.71, 1.42, 0),
}
FACE = [(0, 0.06, 0.1), (0.03, 0.09, 0.08), (-0.03, 0.09, 0.08), (0.075, 0.07, 0), (-0.075, 0.07, 0)]
NAMES = SKELETONS["coco17"]


@dataclass
class Stage:
    cameras: list[Camera]
    rng: np.random.Generator

    @classmethod
    def ring(cls, count=4, seed=0, radius=5.0):
        rng, cameras = np.random.default_rng(seed), []
        for index in range(count):
            angle = 2 * np.pi * index / max(count, 4) + rng.uniform(-0.2, 0.2)
            centre = np.array([radius * np.sin(angle), rng.uniform(1.2, 2.2), radius * np.cos(angle)])
            ahead = ([0, 1, 0] - centre) / np.linalg.norm([0, 1, 0] - centre)
            right = np.cross(ahead, [0, 1, 0]) / np.linalg.norm(np.cross(ahead, [0, 1, 0]))
            rotation = np.array([right, np.cross(ahead, right), ahead])
            matrix = np.array([[1200, 0, 960], [0, 1200, 540], [0, 0, 1.0]])
            lens = np.r_[-0.05, np.zeros(7)]
            cameras.append(Camera(f"cam{index}", (1920, 1080), matrix, lens, rotation, -rotation @ centre))
        return cls(cameras, rng)

    def walker(self, times, start=(-1.5, 0), end=(1.5, 0), size=1.0, phase=0.0, stride=0.5):
        """(F, 17, 3) of somebody who goes from `start` to `end` on the floor."""
        rest = np.tile([0, 1.42, 0.0], (24, 1))
        rest[0], rest[JOINT["head"]] = (0, 0.95, 0), (0, 1.55, 0)
        poses, swing = np.zeros((len(times), 24, 3)), 6 * times + phase
        for side, sign in (("left", 1), ("right", -1)):
            for name, place in LEFT.items():
                rest[JOINT[f"{side}_{name}"]] = np.multiply(place, (sign, 1, 1))
            poses[:, JOINT[f"{side}_hip"], 0] = sign * stride * np.sin(swing)
            poses[:, JOINT[f"{side}_knee"], 0] = stride * (1 - sign * np.cos(swing))
            poses[:, JOINT[f"{side}_collar"], 0] = -sign * stride * np.sin(swing)
            poses[:, JOINT[f"{side}_shoulder"], 2] = -sign * (1.2 + 0.2 * np.sin(phase))
            poses[:, JOINT[f"{side}_elbow"], 1] = -sign * (0.7 + 0.5 * np.sin(2 * times + 3 * phase))
        way = np.subtract(end, start)
        poses[:, 0, 1] = np.arctan2(*way)
        floor = start + way * ((times - times[0]) / max(np.ptp(times), 1e-9))[:, None]
        rotations, joints = forward(rest * size, poses, np.insert(floor, 1, 0, 1))
        face = joints[:, [JOINT["head"]]] + size * np.array(FACE) @ rotations[:, JOINT["head"]].swapaxes(1, 2)
        return np.concatenate([face, joints[:, [JOINT[name] for name in NAMES[5:]]]], 1)

    def film(self, people, noise=0.015, shown=None):
        """`shown` is (people, F, V). The noise is in heights, and each frame's rows are shuffled."""
        people = np.array(people)
        shown = np.ones((*people.shape[:2], len(self.cameras)), bool) if shown is None else shown
        views, self.who = [], []
        for index, camera in enumerate(self.cameras):
            person, frame = np.nonzero(shown[..., index])
            order = np.lexsort((self.rng.random(len(frame)), frame))
            points = people[person[order], frame[order]]
            tall = 1.7 * camera.matrix[0, 0] / camera.to_local(points)[..., 2:]
            pixels = camera.project(points) + noise * tall * self.rng.normal(size=(*points.shape[:2], 2))
            inside = ((pixels > 0) & (pixels < camera.size)).all(-1)
            confidence = self.rng.uniform(0.5, 1, inside.shape) * inside
            facts = Path(camera.name), "coco17", camera.size, people.shape[1], None
            views.append(Sightings(*facts, frame[order], pixels, confidence))
            self.who.append(person[order])
        return views

    def identities(self, subject):
        """(F, V) who each of a subject's rows of the last film really was, or -1."""
        return np.stack([np.r_[who, -1][rows] for who, rows in zip(self.who, subject.rows.T, strict=True)], 1)

    @staticmethod
    def swapped(view, frames, words=""):
        """Left and right exchanged for keypoints whose names have any of the words, by default all."""
        part = [not words or name.split("_")[-1] in words.split() for name in NAMES]
        swap, twin = np.isin(view.frame, frames)[:, None] & part, mirrored("coco17")
        return replace(
            view,
            keypoints=np.where(swap[..., None], view.keypoints[:, twin], view.keypoints),
            confidence=np.where(swap, view.confidence[:, twin], view.confidence),
        )

    def turned(self, index, degrees):
        """The cameras, with one stated to be turned about its own axes."""
        turn, camera = Rotation.from_rotvec(degrees, degrees=True).as_matrix(), self.cameras[index]
        moved = replace(camera, rotation=turn @ camera.rotation, translation=turn @ camera.translation)
        return [moved if other is camera else other for other in self.cameras]


@pytest.fixture
def ring():
    return Stage.ring
