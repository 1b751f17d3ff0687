"""Multi-view SMPLify: one pose for each frame, shared by all views, by damped Gauss-Newton steps."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from bodycast.body.kinematics import JOINT, PARENTS
from bodycast.body.landmarks import Landmarks
from bodycast.body.model import Body
from bodycast.body.prior import MOVING, PosePrior
from bodycast.motion.gravity import find_up
from bodycast.motion.smplify.chain import Chain, carried
from bodycast.motion.smplify.contacts import FEET, find_contacts
from bodycast.motion.smplify.evidence import Evidence
from bodycast.motion.smplify.smoothness import Smoothness
from bodycast.motion.smplify.state import UNKNOWNS, Motion
from bodycast.motion.world import clearances
from bodycast.progress import Progress, part_of, silent

PRIOR_WEIGHT, PRIOR_TEMPERATURE = 0.5, 3.0
LIMIT_SPREAD, CALM_SPREAD = 0.03, 0.03
"""Radians: beyond a joint's limit, and from standing at ease for a limb that no camera sees."""
SPEED_SPREAD, ACCELERATION_SCALE = 5.0, 1.5
PIN_SPREAD = 0.001
SLACKS, PLANTED_SLACKS = (5, 2, 1, 1), (1, 1)
"""One for each step: `Evidence.pull`'s tolerance for outliers."""
_WINDOW, _OVERLAP = 256, 16
_DAMPING = 10.0
_LONGEST_STEP = 0.6
_SPINE = [2 + MOVING.index(JOINT[f"spine{n}"]) for n in (1, 2, 3)]


@dataclass(frozen=True, eq=False)
class Problem:
    body: Body
    landmarks: Landmarks
    prior: PosePrior
    evidence: Evidence
    unseen: np.ndarray
    """(F, N) from 0 to 1: how far each angle is out of every camera's sight, for a while."""
    pins: np.ndarray | None = None
    """What `find_contacts` returned, once the feet are known."""

    def __getitem__(self, frames: slice | np.ndarray) -> "Problem":
        pins = None if self.pins is None else self.pins[frames]
        return replace(self, evidence=self.evidence[frames], unseen=self.unseen[frames], pins=pins)

    def points(self, shape: np.ndarray, motion: Motion) -> np.ndarray:
        return self.landmarks.place(shape, *motion.pose(self.body.rest_joints(shape)))


class Linearised:
    """Each frame's own terms near a motion: keypoints, planted feet, prior, limits and calm limbs."""

    def __init__(self, problem: Problem, shape: np.ndarray, motion: Motion, slack: float) -> None:
        prior, angles = problem.prior, motion.angles
        self.rotations, self.joints = motion.pose(problem.body.rest_joints(shape))
        points = problem.landmarks.place(shape, self.rotations, self.joints)
        self.forces, self.weights = problem.evidence.pull(points, slack)
        bones = problem.landmarks.bones
        if problem.pins is not None:
            feet, grip = self.joints[:, FEET], problem.pins[..., 3:] / PIN_SPREAD**2
            points, bones = np.hstack([points, feet]), np.append(bones, np.take(PARENTS, FEET))
            self.forces = np.hstack([self.forces, grip * (feet - problem.pins[..., :3])])
            self.weights = np.hstack([self.weights, grip[..., None] * np.eye(3)])
        self.chain = Chain(angles, self.rotations, self.joints, points, bones)
        self.gradient = self.chain.back(self.forces[..., None])[..., 0]
        self.curvature = self.chain.curvature(self.weights)
        """Only the lower triangle counts."""

        gradient, curvature = prior.pull(angles, PRIOR_TEMPERATURE, PRIOR_WEIGHT)
        beyond, calm = angles - angles.clip(*prior.limits), problem.unseen / CALM_SPREAD**2
        self.gradient[:, 6:] += gradient + beyond / LIMIT_SPREAD**2 + calm * (angles - prior.neutral)
        self.curvature[:, 6:, 6:] += curvature
        diagonal = np.einsum("fii->fi", self.curvature)
        diagonal += _DAMPING * slack
        diagonal[:, 6:] += (beyond != 0) / LIMIT_SPREAD**2 + calm


def shortened(step: np.ndarray) -> np.ndarray:
    """With no joint turning further than its linear model holds."""
    triples = step.reshape(len(step), -1, 3)
    lengths = np.linalg.norm(triples, axis=-1, keepdims=True)
    return (triples / np.maximum(lengths / _LONGEST_STEP, 1)).reshape(step.shape)


def unseen_angles(seen: np.ndarray, bones: np.ndarray, fps: float) -> np.ndarray:
    """`Problem.unseen`, from (F, K) whether any view shows each landmark."""
    moved = carried(bones)
    shown = seen.astype(np.float32) @ moved.T > 0
    lower_body = ~moved[_SPINE[0]]
    shown[:, _SPINE] &= seen[:, lower_body].any(1, keepdims=True)  # else the pelvis would swing freely
    second = max(round(fps), 1)
    lately = maximum_filter1d(shown[:, 2:].astype(float), 2 * second + 1, axis=0)
    return (1 - uniform_filter1d(lately, second, axis=0)).clip(0, 1).repeat(3, 1) ** 3


def solve(
    problem: Problem,
    shape: np.ndarray,
    start: Motion,
    frames: np.ndarray,
    fps: float,
    progress: Progress = silent,
) -> Motion:
    """The motion that the cameras saw, with the feet held wherever that leaves them planted."""
    motion = _solve_windows(problem, shape, start, frames, fps, SLACKS, part_of(progress, 0, 0.65))
    joints, clearance = motion.pose(problem.body.rest_joints(shape))[1], clearances(problem.body, shape)
    feet = joints[:, FEET]
    up = find_up(joints, clearance, problem.evidence.cameras)
    pins = find_contacts(feet, feet @ up - clearance[FEET], frames, fps)
    pins[..., 3] *= problem.unseen[:, [3 * MOVING.index(PARENTS[ankle]) for ankle in FEET[:2]] * 2] == 0
    planted = replace(problem, pins=pins)
    return _solve_windows(planted, shape, motion, frames, fps, PLANTED_SLACKS, part_of(progress, 0.65, 1))


def _solve_windows(
    problem: Problem,
    shape: np.ndarray,
    start: Motion,
    frames: np.ndarray,
    fps: float,
    slacks: tuple[int, ...],
    progress: Progress,
) -> Motion:
    """Long takes go in overlapping windows, so that the working memory stays the same."""
    result = start[np.arange(len(start))]
    overlap = max(_OVERLAP, round(_OVERLAP * fps / 60))
    for begin in range(0, len(start), _WINDOW):
        progress("Fitting the motion", begin / len(start))
        first, end = max(begin - overlap, 0), begin + _WINDOW
        window = slice(first, end + overlap)
        motion = _solve_window(problem[window], shape, result[window], frames[window], fps, slacks)
        if begin:  # fade over from the previous window, which reached this far
            shared = slice(first, min(begin + overlap, len(start)))
            count = shared.stop - first
            share = np.clip(2 * (np.arange(count) + 0.5) / (2 * overlap) - 0.5, 0, 1)[:, None]
            motion[:count] = result[shared].moved(share * result[shared].step_to(motion[:count]))
        result[window] = motion
    return result


def _solve_window(
    problem: Problem,
    shape: np.ndarray,
    motion: Motion,
    frames: np.ndarray,
    fps: float,
    slacks: tuple[int, ...],
) -> Motion:
    linked = (np.diff(frames) == 1)[:, None]
    smoothness = Smoothness(
        linked * np.full(UNKNOWNS, fps / SPEED_SPREAD),
        (linked[1:] & linked[:-1]) * fps**2 / (ACCELERATION_SCALE * problem.prior.accelerations),
        problem.prior.smoothing,
    )
    for slack in slacks:
        local = Linearised(problem, shape, motion, slack)
        differences = motion[:-1].step_to(motion[1:])
        step = smoothness.solve(local.gradient, local.curvature, differences, slack)
        motion = motion.moved(shortened(step))
    return motion
