"""Multi-view SMPLify: one pose for each frame, shared by all views, by damped Gauss-Newton steps."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bodycast.body.kinematics import PARENTS
from bodycast.body.prior import MOVING
from bodycast.devices import run_with_gpu
from bodycast.motion.gravity import find_up
from bodycast.motion.smplify.contacts import FEET, find_contacts
from bodycast.motion.smplify.smoothness import Smoothness
from bodycast.motion.smplify.state import UNKNOWNS, Motion, shortened
from bodycast.motion.smplify.terms import Linearised, Problem
from bodycast.motion.world import clearances, moved
from bodycast.progress import Progress, part_of, silent
from bodycast.tensors import fetched

if TYPE_CHECKING:
    import torch

SPEED_SPREAD, ACCELERATION_SCALE = 5.0, 1.5
SLACKS, PLANTED_SLACKS = (5, 2, 1, 1), (1, 1)
"""One for each step: `Evidence.misses`' tolerance for outliers."""
WORTH_A_GPU = 500
"""Frames. The CPU has solved fewer before a graphics card has started."""
_WINDOW, _OVERLAP = 256, 16


@dataclass(frozen=True)
class Solving:
    """The user's say, as `bodycast.fit` takes it."""

    smoothing: float = 1.0
    device: str | None = None


AS_USUAL = Solving()


def solve(
    problem: Problem,
    shape: np.ndarray,
    start: Motion,
    frames: np.ndarray,
    fps: float,
    solving: Solving = AS_USUAL,
    progress: Progress = silent,
) -> Motion:
    """The motion that the cameras saw, with the feet held wherever that leaves them planted."""
    origin = start.pelvis[0]  # single precision would not do, far from a surveyed world's own
    cameras = moved(problem.evidence.cameras, 1, np.eye(3), -origin)
    problem = replace(problem, evidence=replace(problem.evidence, cameras=cameras))
    start = replace(start, pelvis=start.pelvis - origin)

    def work(gpu: "torch.device | None") -> Motion:
        sweep = _Sweep(shape, frames, fps, solving.smoothing, gpu)
        motion = sweep(problem, start, SLACKS, part_of(progress, 0, 0.65))
        planted = replace(problem, pins=_pins(problem, shape, motion, frames, fps))
        return sweep(planted, motion, PLANTED_SLACKS, part_of(progress, 0.65, 1))

    motion = run_with_gpu(solving.device or ("cpu" if len(frames) < WORTH_A_GPU else None), work)
    return replace(motion, pelvis=motion.pelvis + origin)


def _pins(problem: Problem, shape: np.ndarray, motion: Motion, frames: np.ndarray, fps: float) -> np.ndarray:
    joints, clearance = motion.pose(problem.body.rest_joints(shape))[1], clearances(problem.body, shape)
    feet, up = joints[:, FEET], find_up(joints, clearance, problem.evidence.cameras)
    pins = find_contacts(feet, feet @ up - clearance[FEET], frames, fps)
    pins[..., 3] *= problem.unseen[:, [3 * MOVING.index(PARENTS[ankle]) for ankle in FEET[:2]] * 2] == 0
    return pins


@dataclass(frozen=True, eq=False)
class _Sweep:
    """A few steps over the whole take, in overlapping windows so that the working memory stays the same."""

    shape: np.ndarray
    frames: np.ndarray
    fps: float
    smoothing: float
    gpu: "torch.device | None"

    def __call__(
        self, problem: Problem, start: Motion, slacks: tuple[int, ...], progress: Progress
    ) -> Motion:
        result = start[np.arange(len(start))]
        overlap = max(_OVERLAP, round(_OVERLAP * self.fps / 60))
        for begin in range(0, len(start), _WINDOW):
            progress("Fitting the motion", begin / len(start))
            first, end = max(begin - overlap, 0), begin + _WINDOW
            window = slice(first, end + overlap)
            motion = self._steps(problem[window], result[window], self.frames[window], slacks)
            if begin:  # fade over from the previous window, which reached this far
                shared = slice(first, min(begin + overlap, len(start)))
                count = shared.stop - first
                share = np.clip(2 * (np.arange(count) + 0.5) / (2 * overlap) - 0.5, 0, 1)[:, None]
                motion[:count] = result[shared].moved(share * result[shared].step_to(motion[:count]))
            result[window] = motion
        return result

    def _steps(self, problem: Problem, motion: Motion, frames: np.ndarray, slacks: tuple[int, ...]) -> Motion:
        linked = (np.diff(frames) == 1)[:, None]
        smoothness = Smoothness(
            linked * np.full(UNKNOWNS, self.fps / SPEED_SPREAD),
            (linked[1:] & linked[:-1]) * self.fps**2 / (ACCELERATION_SCALE * problem.prior.accelerations),
            self.smoothing,
        )
        problem = problem.on(self.gpu)
        for slack in slacks:
            local = Linearised(problem, self.shape, motion, slack)
            differences = motion[:-1].step_to(motion[1:])
            # Each frame of this solve waits for the one before, which suits a CPU.
            step = smoothness.solve(fetched(local.gradient), fetched(local.curvature), differences, slack)
            motion = motion.moved(shortened(step))
        return motion
