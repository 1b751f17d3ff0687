"""What each frame asks of its own pose, as a gradient and a curvature: many at once, on any device."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from bodycast.body.kinematics import JOINT, PARENTS
from bodycast.body.landmarks import Landmarks
from bodycast.body.model import Body
from bodycast.body.prior import MOVING, PosePrior
from bodycast.motion.smplify.chain import Chain, carried
from bodycast.motion.smplify.contacts import FEET
from bodycast.motion.smplify.evidence import Evidence
from bodycast.motion.smplify.state import UNKNOWNS, Motion
from bodycast.tensors import Array, library, like, sent

if TYPE_CHECKING:
    import torch

PRIOR_WEIGHT, PRIOR_TEMPERATURE = 0.5, 3.0
LIMIT_SPREAD, CALM_SPREAD = 0.03, 0.03
"""Radians: beyond a joint's limit, and from standing at ease for a limb that no camera sees."""
PIN_SPREAD = 0.001
_DAMPING = 10.0
_SPINE = [2 + MOVING.index(JOINT[f"spine{n}"]) for n in (1, 2, 3)]


@dataclass(frozen=True, eq=False)
class Problem:
    body: Body
    landmarks: Landmarks
    prior: PosePrior
    evidence: Evidence
    unseen: Array
    """(F, N) from 0 to 1: how far each angle is out of every camera's sight, for a while."""
    pins: Array | None = None
    """What `find_contacts` returned, once the feet are known."""

    def __getitem__(self, frames: slice | np.ndarray) -> "Problem":
        pins = None if self.pins is None else self.pins[frames]
        return replace(self, evidence=self.evidence[frames], unseen=self.unseen[frames], pins=pins)

    def on(self, device: "torch.device | None") -> "Problem":
        """For `Linearised` to work there."""
        if device is None:
            return self
        names = "prior", "evidence", "unseen", "pins"
        return replace(self, **{name: sent(getattr(self, name), device) for name in names})

    def points(self, shape: np.ndarray, motion: Motion) -> np.ndarray:
        return self.landmarks.place(shape, *motion.pose(self.body.rest_joints(shape)))


class Linearised:
    """Each frame's own terms near a motion: keypoints, planted feet, prior, limits and calm limbs."""

    def __init__(self, problem: Problem, shape: np.ndarray, motion: Motion, slack: float) -> None:
        xp, prior, bones = library(problem.unseen), problem.prior, problem.landmarks.bones
        motion = Motion(
            *(like(part, problem.unseen) for part in (motion.pelvis, motion.facing, motion.angles))
        )
        angles = motion.angles
        self.rotations, self.joints = motion.pose(problem.body.rest_joints(shape))
        self.points = points = problem.landmarks.place(shape, self.rotations, self.joints)
        self.misses = problem.evidence.misses(points, slack)
        self.forces, self.weights = self.misses.pull()
        if problem.pins is not None:
            feet, grip = self.joints[:, FEET], problem.pins[..., 3:] / PIN_SPREAD**2
            points, bones = xp.hstack([points, feet]), np.append(bones, np.take(PARENTS, FEET))
            self.forces = xp.hstack([self.forces, grip * (feet - problem.pins[..., :3])])
            self.weights = xp.hstack([self.weights, grip[..., None] * like(np.eye(3), grip)])
        self.chain = Chain(angles, self.rotations, self.joints, points, bones)
        self.gradient = self.chain.back(self.forces[..., None])[..., 0]
        self.curvature = self.chain.curvature(self.weights)
        """Only the upper triangle counts."""

        gradient, curvature = prior.pull(angles, PRIOR_TEMPERATURE, PRIOR_WEIGHT)
        beyond, calm = angles - angles.clip(*prior.limits), problem.unseen / CALM_SPREAD**2
        self.gradient[:, 6:] += gradient + beyond / LIMIT_SPREAD**2 + calm * (angles - prior.neutral)
        self.curvature[:, 6:, 6:] += curvature
        diagonal = self.curvature.reshape(len(angles), -1)[:, :: UNKNOWNS + 1]
        diagonal += _DAMPING * slack
        diagonal[:, 6:] += abs(xp.sign(beyond)) / LIMIT_SPREAD**2 + calm


def unseen_angles(seen: np.ndarray, bones: np.ndarray, fps: float) -> np.ndarray:
    """`Problem.unseen`, from (F, K) whether any view shows each landmark."""
    moved = carried(bones)
    shown = seen.astype(np.float32) @ moved.T > 0
    lower_body = ~moved[_SPINE[0]]
    shown[:, _SPINE] &= seen[:, lower_body].any(1, keepdims=True)  # else the pelvis would swing freely
    second = max(round(fps), 1)
    lately = maximum_filter1d(shown[:, 2:].astype(float), 2 * second + 1, axis=0)
    return (1 - uniform_filter1d(lately, second, axis=0)).clip(0, 1).repeat(3, 1) ** 3
