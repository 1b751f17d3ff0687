"""The open body doing known things in front of known cameras, as keypoints."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from bodycast.body.kinematics import JOINT, UPRIGHT, to_matrices
from bodycast.body.landmarks import bind
from bodycast.body.prior import MOVING
from bodycast.detect.sightings import Sightings
from bodycast.detect.skeletons import LIMBS, SKELETONS
from bodycast.formats.bodies import read_body
from bodycast.formats.calibration import write_calibration
from bodycast.motion.multiview import fit_takes
from bodycast.motion.smplify.state import Motion
from bodycast.motion.weights import load_learned
from bodycast_training.render.stage import looking_at

BODY, LEARNED = read_body(), load_learned()
LIMB_JOINTS = [JOINT[name] for name in LIMBS]


@dataclass
class Act:
    """Swinging arms and legs while turning, at 30 fps."""

    motion: Motion
    shape: np.ndarray
    cameras: list

    @classmethod
    def of(cls, count=40, turns=0.3, stride=0.4, shape=()):
        time = np.arange(count) / 30
        angles = np.tile(LEARNED.prior.neutral, (count, 1)).reshape(count, -1, 3)
        for side, sign in ("left", 1), ("right", -1):
            hip, knee, shoulder, elbow = (
                MOVING.index(JOINT[f"{side}_{part}"]) for part in ("hip", "knee", "shoulder", "elbow")
            )
            angles[:, hip, 0] = stride * (sign * np.sin(5 * time) - 0.3)
            angles[:, knee, 0] = stride * (1.2 - sign * np.cos(5 * time))
            angles[:, shoulder, 2] += sign * 0.5 * (1 + np.sin(3 * time + sign))
            angles[:, elbow, 1] -= sign * 0.5 * (1 + np.sin(4 * time))
        facing = to_matrices(np.outer(np.linspace(0, 2 * np.pi * turns, count), [0, 0, 1])) @ UPRIGHT
        pelvis = np.outer(stride * np.sin(time), [2, 1, 0]) + np.array([0.4, 0.2, 0.95])
        eyes = [(3.5, 0.5, 1.4), (0.3, 3.8, 2), (-3.6, 0.2, 1.1), (0.4, -3.4, 1.7)]
        cameras = [
            replace(
                looking_at(f"cam{n}", np.array(eye), np.array([0, 0, 1]), 1100, (1920, 1080)),
                distortion=np.r_[-0.15, np.zeros(7)],
            )
            for n, eye in enumerate(eyes, 1)
        ]
        return cls(
            Motion(pelvis, facing, angles.reshape(count, -1)), np.pad(shape, (0, 16 - len(shape))), cameras
        )

    @property
    def joints(self):
        return self.motion.pose(BODY.rest_joints(self.shape))[1]

    def views(self, noise=2.0, skeleton="halpe26"):
        landmarks, rng = bind(BODY, skeleton, LEARNED.offsets, BODY), np.random.default_rng(0)
        points, count = (
            landmarks.place(self.shape, *self.motion.pose(BODY.rest_joints(self.shape))),
            len(self.motion),
        )
        views = []
        for camera in self.cameras:
            keypoints = np.zeros((count, len(SKELETONS[skeleton]), 2))
            keypoints[:, landmarks.columns] = camera.project(points) + rng.normal(
                0, noise, points[..., :2].shape
            )
            facts = Path(camera.name), skeleton, camera.size, count, None, np.arange(count)
            views.append(Sightings(*facts, keypoints, 0.9 * keypoints.any(-1)))
        return views

    def fit(self, views=None, cameras=None, **options):
        return fit_takes(cameras or self.cameras, views or self.views(), 30, BODY, LEARNED, **options)[0]

    def errors(self, take):
        """(F, 12) metres."""
        return np.linalg.norm(take.joints - self.joints[take.frames], axis=2)[:, LIMB_JOINTS]

    def write(self, folder):
        """OpenPose folders, and the calibration."""
        for view in self.views():
            (folder / view.path).mkdir(parents=True)
            for frame, row in enumerate(np.dstack([view.keypoints, view.confidence])):
                people = [{"pose_keypoints_2d": row.ravel().tolist()}]
                (folder / view.path / f"{frame}.json").write_text(json.dumps({"people": people}))
        write_calibration(self.cameras, folder / "rig.toml")
        return [folder / camera.name for camera in self.cameras], folder / "rig.toml"


@pytest.fixture
def act():
    return Act.of
