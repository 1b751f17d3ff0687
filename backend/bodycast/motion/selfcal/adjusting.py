"""Bundle adjustment with bodies in place of free points: cameras, shapes and poses in one problem.

Changing a camera looks to it like a move of the points, so its derivatives come from the fit's own weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodycast.body.kinematics import to_matrices
from bodycast.motion.cameras import Camera
from bodycast.motion.selfcal.lenses import lens_prior
from bodycast.motion.smplify.chain import joint_changes
from bodycast.motion.smplify.evidence import Evidence
from bodycast.motion.smplify.solver import Linearised, Problem, shortened
from bodycast.motion.smplify.state import Motion

WORTH = 3
"""How many independent frames one person is worth. The detector's errors on them mostly repeat."""
_EACH, _ZOOM, _BEND = 8, 6, 7
"""A camera's unknowns: a turn about the people, a shift, a zoom that backs off to keep their size, k1."""
_LONGEST = np.array([0.4, 0.4, 0.4, 1, 1, 1, 0.3, 0.1])
_DAMPING = 1.0


@dataclass(frozen=True, eq=False)
class Actor:
    """One person in a few frames. The problem's evidence holds the cameras."""

    problem: Problem
    shape: np.ndarray
    motion: Motion

    @property
    def points(self) -> np.ndarray:
        return self.problem.points(self.shape, self.motion)


def adjust(actors: Sequence[Actor], unknown: np.ndarray, slacks: Sequence[float]) -> list[Actor]:
    """One Gauss-Newton step for each of `Evidence.pull`'s `slacks`. Only `unknown` lenses change."""
    cameras = actors[0].problem.evidence.cameras
    count, free = _EACH * len(cameras), ((np.arange(_EACH) < _ZOOM) | unknown[:, None]).ravel()
    pivot = np.median(actors[0].motion.pelvis, 0)
    for slack in slacks:
        parts = [_reduced(actor, pivot, slack) for actor in actors]
        system = np.sum([part[0] for part in parts], 0)
        curvature, gradient = system[:, :-1] + _DAMPING * np.eye(count), system[:, -1]
        for kind, (slope, stiffness) in enumerate(lens_prior(cameras, unknown), _ZOOM):
            gradient[kind::_EACH] += slope
            curvature[kind::_EACH, kind::_EACH] += stiffness
        step = np.zeros(count)
        step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        step /= max(1, abs(step.reshape(-1, _EACH) / _LONGEST).max())
        changes = step.reshape(-1, _EACH)
        cameras = [_changed(camera, pivot, change) for camera, change in zip(cameras, changes, strict=True)]
        actors = [
            _followed(actor, cameras, step, *part[1:]) for actor, part in zip(actors, parts, strict=True)
        ]
    return list(actors)


def _reduced(actor: Actor, pivot: np.ndarray, slack: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cameras' normal equations once poses and shape are eliminated, and how those two then respond.

    Each has the gradient as its last column.
    """
    problem, size = actor.problem, len(actor.shape)
    local, points, evidence = (
        Linearised(problem, actor.shape, actor.motion, slack),
        actor.points,
        problem.evidence,
    )
    bones = problem.landmarks.bones
    growth = joint_changes(problem.body.joint_dirs, local.rotations)[:, bones]
    growth += local.rotations[:, bones] @ problem.landmarks.dirs
    count = size + _EACH * len(evidence.cameras)
    pushes, system = np.empty((*points.shape, count + 1)), np.zeros((count, count + 1))
    pushes[..., :size], pushes[..., -1] = local.weights @ growth, local.forces
    for view, camera in enumerate(evidence.cameras):
        alone = Evidence([camera], evidence.rays[:, [view]], evidence.whitening[:, [view]])
        forces, weights = alone.pull(points, slack)
        moves, own = _moves(camera, pivot, points), slice(size + _EACH * view, size + _EACH * (view + 1))
        pushes[..., own] = weights @ moves
        system[own, own] = moves.reshape(-1, _EACH).T @ pushes[..., own].reshape(-1, _EACH)
        system[own, -1] = moves.reshape(-1, _EACH).T @ forces.ravel()
    system[:size] = growth.reshape(-1, size).T @ pushes.reshape(-1, count + 1)
    system[size:, :size] = system[:size, size:-1].T

    coupling = local.chain.back(pushes[..., :-1])
    whole = np.tril(local.curvature) + np.tril(local.curvature, -1).swapaxes(1, 2)
    poses = np.linalg.solve(whole, np.dstack([coupling, local.gradient]))
    system -= np.tensordot(coupling, poses, ([0, 1], [0, 1]))
    system *= min(WORTH / len(points), 1)
    system[:size, -1] += actor.shape
    shapes = np.linalg.solve(system[:size, :size] + np.eye(size), system[:size, size:])
    return system[size:, size:] - system[size:, :size] @ shapes, shapes, poses


def _moves(camera: Camera, pivot: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(F, K, 3, `_EACH`): the moves of the points that look like each change of the camera."""
    moves = np.empty((*points.shape[:2], _EACH, 3))
    moves[..., :3, :] = np.cross(np.eye(3), (points - pivot)[..., None, :])
    moves[..., 3:6, :] = np.eye(3)
    local = camera.to_local(points)
    outwards = local[..., :2] @ camera.rotation[:2]
    square = np.minimum((local[..., :2] ** 2).sum(-1, keepdims=True) / local[..., 2:] ** 2, 2)
    k1 = camera.distortion[0]
    stretch = np.maximum(1 + 3 * k1 * square, 0.3)
    moves[..., _ZOOM, :] = (
        outwards * (1 + k1 * square) / stretch + camera.to_local(pivot)[2] * camera.rotation[2]
    )
    moves[..., _BEND, :] = outwards * square / stretch
    return moves.swapaxes(2, 3)


def _changed(camera: Camera, pivot: np.ndarray, change: np.ndarray) -> Camera:
    rotation, zoom = camera.rotation @ to_matrices(change[:3]), np.exp(change[_ZOOM])
    ahead = camera.to_local(pivot + change[3:6]) * [1, 1, zoom]
    return replace(
        camera,
        matrix=camera.matrix * [zoom, zoom, 1],
        distortion=np.r_[camera.distortion[0] + change[_BEND], camera.distortion[1:]],
        rotation=rotation,
        translation=ahead - rotation @ pivot,
    )


def _followed(
    actor: Actor, cameras: Sequence[Camera], step: np.ndarray, shapes: np.ndarray, poses: np.ndarray
) -> Actor:
    """After the cameras' step."""
    old = actor.problem.evidence
    rays = [new.to_rays(old.cameras[view].to_pixels(old.rays[:, view])) for view, new in enumerate(cameras)]
    zoom = np.exp(step[_ZOOM::_EACH])[:, None, None, None]
    evidence = Evidence(cameras, np.stack(rays, 1), old.whitening * zoom)
    growth = -shapes @ np.append(step, 1)
    motion = actor.motion.moved(shortened(-poses @ np.r_[growth, step, 1]))
    return Actor(replace(actor.problem, evidence=evidence), actor.shape + growth, motion)
