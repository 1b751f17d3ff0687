"""Rough figures in space from one view alone, by the example poses that look most like them."""

from dataclasses import dataclass, replace

import numpy as np

from bodycast.body.kinematics import to_matrices
from bodycast.body.landmarks import Landmarks
from bodycast.body.model import Body
from bodycast.body.prior import PosePrior
from bodycast.detect.reading import to_spreads
from bodycast.motion.smplify.state import Motion
from bodycast.motion.sticks import stick_indices
from bodycast.motion.tables import Table, blocks
from bodycast.motion.timeline import Figures
from bodycast.vectors import length, unit

_YAWS, _PITCHES = np.arange(0, 360, 30), (175, 205)
"""Degrees. Half a turn of pitch leads from the body's axes to a camera's."""
_NEAREST = 8
_LEAST_POINTS = 5
_ACROSS, _ALONG, _UNKNOWN = 0.015, 0.3, 5.0
"""Metres of doubt: beyond the detector's own, along the line of sight, and for a point that does not show."""


@dataclass(frozen=True, eq=False)
class Cloud(Table):
    """Figures whose points are Gaussians in space."""

    frame: np.ndarray
    """(N,) never falling."""
    points: np.ndarray
    """(N, 14, 3)."""
    doubt: np.ndarray
    """(N, 14, 3, 3) covariances."""
    shown: np.ndarray
    """(N, 14)."""

    def moved(self, turn: np.ndarray, shift: np.ndarray) -> "Cloud":
        doubt = (self.doubt.reshape(-1, 9) @ np.kron(turn, turn).T).reshape(self.doubt.shape)
        return Cloud(self.frame, self.points @ turn.T + shift, doubt, self.shown)


def inside_out(cloud: Cloud) -> Cloud:
    """Lifted figures with near and far exchanged, which their own view cannot tell apart."""
    ranges = length(cloud.points)
    middle = np.average(ranges, 1, cloud.shown, keepdims=True)
    return replace(cloud, points=cloud.points * (2 * middle / ranges - 1)[..., None])


def mirrored(cloud: Cloud) -> Cloud:
    """What `lift` gives if left and right are exchanged."""
    twin = np.arange(14) ^ 1
    return Cloud(cloud.frame, inside_out(cloud).points[:, twin], cloud.doubt[:, twin], cloud.shown[:, twin])


def example_views(body: Body, landmarks: Landmarks, prior: PosePrior, skeleton: str) -> np.ndarray:
    """(T, 14, 3): the example poses as stick figures, seen from all round."""
    angles = np.vstack([prior.neutral, prior.means, prior.examples])
    upright = Motion(np.zeros((len(angles), 3)), np.tile(np.eye(3), (len(angles), 1, 1)), angles)
    points = landmarks.place(np.zeros(body.shape_dirs.shape[2]), *upright.pose(body.joint_template))
    sticks = points[:, [landmarks.columns.index(column) for column in stick_indices(skeleton).ravel()]]
    yaws, pitches = (
        to_matrices(np.outer(np.radians(by), axis))
        for by, axis in ((_YAWS, [0, 1, 0]), (_PITCHES, [1, 0, 0]))
    )
    turns = (pitches @ yaws[:, None]).reshape(-1, 3, 3)
    return (sticks.reshape(-1, 3) @ turns.swapaxes(1, 2)).reshape(-1, 14, 3).astype(np.float32)


def lift(figures: Figures, examples: np.ndarray) -> Cloud:
    """From rays in their camera's axes, however it is rolled. Everybody is taken to be of average size."""
    figures = figures[(figures.weights > 0).sum((1, 2)) >= _LEAST_POINTS]
    rays, weights = figures.points.reshape(-1, 14, 3).astype(float), figures.weights.reshape(-1, 14)
    shares = weights / weights.sum(1, keepdims=True)
    ahead = unit(np.einsum("nk,nki->ni", shares, rays))
    right = unit(np.cross([0, 1, 0], ahead))
    rays = np.where(weights[..., None] > 0, rays, ahead[:, None])
    flat = np.einsum("nki,ni->nk", rays, right + 1j * np.cross(ahead, right))
    ranges = _ranges(flat, shares, examples)
    across = np.minimum(to_spreads(weights), _UNKNOWN)[..., None, None] ** 2 + _ACROSS**2
    doubt = across * np.eye(3) + _ALONG**2 * rays[..., None] * rays[..., None, :]
    return Cloud(figures.frame, rays * ranges[..., None], doubt, weights > 0)


def _ranges(flat: np.ndarray, shares: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """(N, 14) metres from the camera. `flat` are angles as complex numbers, so a product rolls and scales."""
    size = np.sqrt((shares * abs(flat) ** 2).sum(1, keepdims=True))
    weighted, single = shares * flat / size, shares.astype(np.float32)
    x, y, _ = examples.T.copy()
    drawn, squares = np.vstack([x, y]), x * x + y * y
    nearest, fits, spread = np.zeros((3, len(flat), _NEAREST))
    for at in blocks(len(flat), 8):
        real, imaginary = weighted[at].real.astype(np.float32), weighted[at].imag.astype(np.float32)
        spreads = single[at] @ squares - (single[at] @ x) ** 2 - (single[at] @ y) ** 2
        fit = ((np.c_[real, imaginary] @ drawn) ** 2 + (np.c_[imaginary, -real] @ drawn) ** 2) / spreads
        nearest[at] = top = np.argpartition(fit, -_NEAREST)[:, -_NEAREST:]
        fits[at], spread[at] = np.take_along_axis(fit, top, 1), np.take_along_axis(spreads, top, 1)
    votes = np.maximum(1 - fits, 1e-3) ** -2
    depths = examples[nearest.astype(int), :, 2]
    distances = np.sqrt(spread) / size
    ranges = distances[..., None] + depths - depths @ shares[..., None]
    return np.einsum("ne,nek->nk", votes / votes.sum(1, keepdims=True), ranges)
