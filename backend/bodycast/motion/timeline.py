"""Everybody in every view, at the first camera's instants."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.detect.skeletons import mirrored
from bodycast.motion.cameras import Camera
from bodycast.motion.sticks import heights, length, stick_indices
from bodycast.motion.tables import equal
from bodycast.motion.tracklets import Sticks, chains, distinct, successors
from bodycast.motion.triangulation import directions

_SAME_INSTANT = 0.05
"""Of a frame. Containers round their timestamps."""


@dataclass(frozen=True, eq=False)
class Figures(Sticks):
    """The points are unit rays in the world's axes."""

    view: np.ndarray
    track: np.ndarray
    """(N,) shared by rows of one view that surely show the same person."""
    row: np.ndarray
    """(N,) the nearest row of the view's `Sightings`."""
    other: np.ndarray
    """(N,) the row on the far side of the instant."""
    share: np.ndarray
    """(N,) of that row."""


def find_figures(cameras: Sequence[Camera], views: Sequence[Sightings], fps: float) -> Figures:
    parts, tracks = [], 0
    for index, (camera, view) in enumerate(zip(cameras, views, strict=True)):
        sticks = _sticks(camera, view, view.frame, view.keypoints, view.confidence)
        rows = np.flatnonzero(_usable(sticks))
        rows = rows[distinct(sticks[rows])]
        sticks = sticks[rows]
        after = successors(sticks, fps)
        frame, near, far, share = _instants(views[0], view, sticks.frame, after)
        sticks = sticks[near]
        points = sticks.points
        if share.any():
            points = _sticks(camera, view, frame, *blend(view, rows[near], rows[far], share)).points
        track = tracks + chains(after)[near]
        columns = np.full(len(near), index), track, rows[near], rows[far], share
        parts.append(Figures(frame, points, sticks.weights, sticks.height, *columns))
        tracks += len(rows)
    figures = Figures.joined(parts)
    return figures[np.argsort(figures.frame, kind="stable")]


def sample_figures(cameras: Sequence[Camera], views: Sequence[Sightings], count: int) -> Figures:
    """At up to `count` instants when two views show somebody: from the nearest frames, and with no tracks."""
    nearest = [_nearest(views[0], view) for view in views]
    showing = np.sum([np.isin(frames, view.frame) for frames, view in zip(nearest, views, strict=True)], 0)
    instants = np.flatnonzero(showing >= 2)
    instants = instants[np.linspace(0, len(instants) - 1, min(count, len(instants))).astype(int)]
    parts = []
    for index, (camera, view) in enumerate(zip(cameras, views, strict=True)):
        frame, row = equal(nearest[index][instants], view.frame)
        sticks = _sticks(camera, view, frame, view.keypoints[row], view.confidence[row])
        columns = np.full(len(row), index), row * len(views) + index, row, row, np.zeros(len(row))
        parts.append(Figures(frame, sticks.points, sticks.weights, sticks.height, *columns)[_usable(sticks)])
    figures = Figures.joined(parts)
    return figures[np.argsort(figures.frame, kind="stable")]


def blend(
    view: Sightings, row: np.ndarray, other: np.ndarray, share: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Keypoints and confidence between two rows, with left and right as in the nearer one."""
    points, confidence = view.keypoints[row], view.confidence[row]
    if not share.any():
        return points, confidence
    twin = mirrored(view.skeleton)
    far, shown = view.keypoints[other], view.confidence[other] > 0
    straight, crossed = length(far - points), length(far[:, twin] - points)
    swapped = 2 * (crossed + crossed[:, twin]) < straight + straight[:, twin]
    far = np.where(swapped[..., None], far[:, twin], far)
    shown = np.where(swapped, shown[:, twin], shown)
    return points + (far - points) * (share[:, None] * shown)[..., None], confidence


def _sticks(
    camera: Camera, view: Sightings, frame: np.ndarray, keypoints: np.ndarray, confidence: np.ndarray
) -> Sticks:
    chosen = stick_indices(view.skeleton)
    rays = directions(camera, keypoints[:, chosen]).astype(np.float32, order="C")
    weights = confidence[:, chosen].astype(np.float32, order="C")
    return Sticks(frame, rays, weights, heights(rays, weights))


def _usable(sticks: Sticks) -> np.ndarray:
    return (sticks.height > 1e-4) & ((sticks.weights > 0).sum((1, 2)) >= 3)


def _nearest(first: Sightings, view: Sightings) -> np.ndarray:
    """The view's frame for each of the first camera's, or -1 outside its recording."""
    if first.times is None or view.times is None or view is first or view.count < 2:
        return np.arange(first.count)
    padded = np.pad(view.times, 1, "reflect", reflect_type="odd")
    nearest = np.searchsorted((padded[1:] + padded[:-1]) / 2, first.times) - 1
    return np.where(nearest < view.count, nearest, -1)


def _instants(
    first: Sightings, view: Sightings, frame: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each figure at each instant: the frame, the nearer and the further row, and the latter's share."""
    instant, near = equal(_nearest(first, view), frame)
    if first.times is None or view.times is None or view.count < 2:
        return instant, near, near, np.zeros(len(near))
    times, period = view.times[frame], np.median(np.diff(view.times))
    lag = first.times[instant] - times[near]
    before = np.full(len(after), -1)
    before[after[after >= 0]] = np.flatnonzero(after >= 0)
    far = np.where(lag > 0, after[near], before[near])
    between = (far >= 0) & (abs(lag) > _SAME_INSTANT * period) & (times[far] != times[near])
    far = np.where(between, far, near)
    share = np.divide(lag, times[far] - times[near], out=np.zeros(len(lag)), where=between)
    keep = between | (abs(lag) < 0.6 * period)
    return instant[keep], near[keep], far[keep], share[keep]
