"""Bundle adjustment with bodies in place of free points: cameras, shapes and poses in one problem.

Changing a camera looks to it like a move of the points, so its derivatives come from the fit's own weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodycast.body.kinematics import skew, to_matrices
from bodycast.motion.cameras import Camera
from bodycast.motion.selfcal.lenses import lens_prior
from bodycast.motion.smplify.elimination import Elimination, growth
from bodycast.motion.smplify.evidence import Evidence
from bodycast.motion.smplify.state import Motion
from bodycast.motion.smplify.terms import Linearised, Problem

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
    """One Gauss-Newton step for each of `Evidence.misses`' `slacks`. Only `unknown` lenses change."""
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


def _reduced(actor: Actor, pivot: np.ndarray, slack: float) -> tuple[np.ndarray, np.ndarray, Elimination]:
    """The cameras' normal equations once poses and shape are eliminated, and how those two then respond.

    The arrays have the gradient as its last column.
    """
    problem, size = actor.problem, len(actor.shape)
    local, cameras = Linearised(problem, actor.shape, actor.motion, slack), problem.evidence.cameras
    points, grown = local.points, growth(problem, local.rotations)[0]
    slopes = local.misses.slopes.reshape(len(cameras), 2, 3, -1)
    own = np.einsum("vrin,vein->vern", slopes, _moves(cameras, pivot, points.reshape(-1, 3)))
    pushed = np.einsum("vrin,vern->nive", slopes, own).reshape(*points.shape, -1)
    pushes = np.concatenate([local.weights @ grown, pushed], -1)
    count, own = pushes.shape[-1], own.reshape(len(cameras), _EACH, -1)
    system = np.zeros((count, count + 1))
    system[:size, :-1] = grown.reshape(-1, size).T @ pushes.reshape(-1, count)
    system[size:, :size] = system[:size, size:-1].T
    at = np.arange(size, count).reshape(-1, _EACH)
    system[at[..., None], at[:, None]] = own @ own.swapaxes(1, 2)
    system[:size, -1] = local.forces.ravel() @ grown.reshape(-1, size)
    system[size:, -1] = (own @ local.misses.errors.reshape(len(cameras), -1, 1)).ravel()

    poses = Elimination(local, pushes)
    system -= poses.explained
    system *= min(WORTH / len(points), 1)
    system[:size, -1] += actor.shape
    shapes = np.linalg.solve(system[:size, :size] + np.eye(size), system[:size, size:])
    return system[size:, size:] - system[size:, :size] @ shapes, shapes, poses


def _moves(cameras: Sequence[Camera], pivot: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(V, `_EACH`, 3, N): the moves of (N, 3) points that look like each change of each camera."""
    rotations, k1 = np.array([c.rotation for c in cameras]), np.array([c.distortion[:1] for c in cameras])
    arms, middles = (points - pivot).T, np.array([camera.to_local(pivot) for camera in cameras])[..., None]
    local = rotations @ arms + middles
    outwards = rotations[:, :2].swapaxes(1, 2) @ local[:, :2]
    square = np.minimum((local[:, 0] ** 2 + local[:, 1] ** 2) / local[:, 2] ** 2, 2)
    stretch = np.maximum(1 + 3 * k1 * square, 0.3)
    moves = np.empty((len(cameras), _EACH, *arms.shape))
    moves[:, :3], moves[:, 3:6] = skew(np.eye(3)) @ arms, np.eye(3)[..., None]
    moves[:, _ZOOM] = (
        outwards * ((1 + k1 * square) / stretch)[:, None] + (middles[:, 2] * rotations[:, 2])[..., None]
    )
    moves[:, _BEND] = outwards * (square / stretch)[:, None]
    return moves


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
    actor: Actor, cameras: Sequence[Camera], step: np.ndarray, shapes: np.ndarray, poses: Elimination
) -> Actor:
    """After the cameras' step."""
    old = actor.problem.evidence
    rays = [new.to_rays(old.cameras[view].to_pixels(old.rays[:, view])) for view, new in enumerate(cameras)]
    zoom = np.exp(step[_ZOOM::_EACH])[:, None, None, None]
    evidence = Evidence(cameras, np.stack(rays, 1), old.whitening * zoom)
    grown = -shapes @ np.append(step, 1)
    motion = actor.motion.moved(poses.following(np.r_[grown, step]))
    return Actor(replace(actor.problem, evidence=evidence), actor.shape + grown, motion)
