"""Rough figures in space from one view alone, by the example poses that look most like them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from bodycast.body.landmarks import Landmarks
from bodycast.body.model import Body
from bodycast.body.prior import PosePrior
from bodycast.detect.reading import to_spreads
from bodycast.motion.smplify.state import Motion
from bodycast.motion.sticks import length, stick_indices, unit
from bodycast.motion.tables import Table, blocks
from bodycast.motion.timeline import Figures

_YAWS, _PITCHES = np.arange(0, 360, 30), (-5, 25)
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
    turns = Rotation.from_euler("yx", [(y, 180 + p) for y in _YAWS for p in _PITCHES], degrees=True)
    return (sticks.reshape(-1, 3) @ turns.as_matrix().swapaxes(1, 2)).reshape(-1, 14, 3).astype(np.float32)


def lift(figures: Figures, examples: np.ndarray) -> Cloud:
    """From rays in their camera's axes, however it is rolled. Everybody is taken to be of average size."""
    figures = figures[(figures.weights > 0).sum((1, 2)) >= _LEAST_POINTS]
    rays, weights = figures.points.reshape(-1, 14, 3).astype(float), figures.weights.reshape(-1, 14)
    shares = weights / weights.sum(1, keepdims=True)
    ahead = unit(np.einsum("nk,nki->ni", shares, rays))
    right = unit(np.cross([0, 1, 0], ahead))
    rays = np.where(weights[..., None] > 0, rays, ahead[:, None])
    flat = np.einsum("nki,ni->nk", rays, right + 1j * np.cross(ahead, right))
    ranges = np.vstack([_ranges(flat[at], shares[at], examples) for at in blocks(len(flat), 32)])
    across = np.minimum(to_spreads(weights), _UNKNOWN)[..., None, None] ** 2 + _ACROSS**2
    doubt = across * np.eye(3) + _ALONG**2 * rays[..., None] * rays[..., None, :]
    return Cloud(figures.frame, rays * ranges[..., None], doubt, weights > 0)


def _ranges(flat: np.ndarray, shares: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """(N, 14) metres from the camera. `flat` are angles as complex numbers, so a product rolls and scales."""
    drawn = examples[..., 0] + 1j * examples[..., 1]
    size = np.sqrt((shares * abs(flat) ** 2).sum(1, keepdims=True))
    spread = shares @ (abs(drawn) ** 2).T - (shares @ drawn.real.T) ** 2 - (shares @ drawn.imag.T) ** 2
    overlap = (shares * flat / size).astype(np.complex64) @ drawn.conj().T
    misfit = 1 - (overlap.real**2 + overlap.imag**2) / spread
    nearest = np.argpartition(misfit, _NEAREST)[:, :_NEAREST]
    votes = np.maximum(np.take_along_axis(misfit, nearest, 1), 1e-3) ** -2
    depths = examples[nearest, :, 2]
    distances = np.sqrt(np.take_along_axis(spread, nearest, 1)) / size
    ranges = distances[..., None] + depths - depths @ shares[..., None]
    return np.einsum("ne,nek->nk", votes / votes.sum(1, keepdims=True), ranges)
