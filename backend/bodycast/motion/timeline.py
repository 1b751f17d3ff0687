"""Everybody in every view, at the first camera's instants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.detect.skeletons import mirrored
from bodycast.motion.cameras import Camera
from bodycast.motion.people.tracklets import Sticks, chains, distinct, successors
from bodycast.motion.sticks import heights, stick_indices
from bodycast.motion.tables import equal
from bodycast.motion.triangulation import directions
from bodycast.vectors import length

_SAME_INSTANT = 0.05
"""Of a frame."""
_ROUNDING = 0.001
"""Seconds to which some containers round their timestamps."""
_DROPOUT = 0.25
"""Seconds. Keypoints are not interpolated across a longer run of dropped frames."""

Clock = np.ndarray | int
"""Instants in seconds, or how many frames there are when they go by number."""


@dataclass(frozen=True, eq=False)
class Figures(Sticks):
    """In the order of frames, and then of views. The points are unit rays in the world's axes."""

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
        own = figures_at(_clock(views[0]), camera, view, fps)
        parts.append(replace(own, view=own.view + index, track=own.track + tracks))
        tracks += len(view.frame)
    figures = Figures.joined(parts)
    return figures[np.argsort(figures.frame, kind="stable")]


def figures_at(clock: Clock, camera: Camera, view: Sightings, fps: float) -> Figures:
    """One view's figures, whose `frame` counts the clock's instants."""
    sticks = _sticks(camera, view, view.frame, view.keypoints, view.confidence)
    rows = np.flatnonzero(_usable(sticks))
    rows = rows[distinct(sticks[rows])]
    sticks = sticks[rows]
    after = successors(sticks, fps)
    frame, near, far, share = _instants(clock, view, sticks.frame, after)
    sticks = sticks[near]
    points = sticks.points
    if share.any():
        points = _sticks(camera, view, frame, *blend(view, rows[near], rows[far], share)).points
    columns = np.zeros(len(near), int), chains(after)[near], rows[near], rows[far], share
    return Figures(frame, points, sticks.weights, sticks.height, *columns)


def evenly_spaced(view: Sightings, fps: float) -> Sightings:
    """The view with frame n at n / fps seconds, whatever frames it dropped and however its rate varied."""
    assert view.times is not None
    clock = np.arange(round(view.times[-1] * fps) + 1) / fps
    if len(clock) == view.count and abs(view.times - clock).max() < _SAME_INSTANT / fps + _ROUNDING:
        return replace(view, times=clock)
    figures = figures_at(clock, plain_camera(view), view, fps)
    keypoints, confidence = blend(view, figures.row, figures.other, figures.share)
    exact = np.flatnonzero(np.isin(figures.row, [*view.silhouettes]) & (figures.share < 0.25))
    silhouettes = {row: view.silhouettes[figures.row[row]] for row in exact.tolist()}
    rows = replace(
        view.only(figures.row), keypoints=keypoints, confidence=confidence, silhouettes=silhouettes
    )
    return replace(rows, count=len(clock), times=clock, frame=figures.frame)


def plain_camera(view: Sightings) -> Camera:
    """A phone's lens at the origin, which is enough to follow people within one view."""
    width, height = view.size or view.keypoints[view.confidence > 0].max(0, initial=1)
    focal = 0.8 * max(width, height)
    matrix = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    return Camera(view.path.name, view.size, matrix, np.zeros(8), np.eye(3), np.zeros(3))


def sample_figures(cameras: Sequence[Camera], views: Sequence[Sightings], count: int) -> Figures:
    """At up to `count` instants when two views show somebody: from the nearest frames, and with no tracks."""
    nearest = [_nearest(_clock(views[0]), view) for view in views]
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


def _clock(first: Sightings) -> Clock:
    return first.count if first.times is None else first.times


def _nearest(clock: Clock, view: Sightings) -> np.ndarray:
    """The view's frame for each instant, or -1 outside its recording."""
    if not isinstance(clock, np.ndarray):
        return np.arange(clock)
    if view.times is None or view.count < 2:
        return np.arange(len(clock))
    padded = np.pad(view.times, 1, "reflect", reflect_type="odd")
    nearest = np.searchsorted((padded[1:] + padded[:-1]) / 2, clock) - 1
    return np.where(nearest < view.count, nearest, -1)


def _instants(
    clock: Clock, view: Sightings, frame: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each figure at each instant: the frame, the nearer and the further row, and the latter's share."""
    instant, near = equal(_nearest(clock, view), frame)
    if not isinstance(clock, np.ndarray) or view.times is None or view.count < 2:
        return instant, near, near, np.zeros(len(near))
    times, period = view.times[frame], np.median(np.diff(view.times))
    lag = clock[instant] - times[near]
    before = np.full(len(after), -1)
    before[after[after >= 0]] = np.flatnonzero(after >= 0)
    far = np.where(lag > 0, after[near], before[near])
    apart = times[far] - times[near]
    between = (far >= 0) & (abs(lag) > _SAME_INSTANT * period) & (abs(apart) < _DROPOUT + period)
    far = np.where(between, far, near)
    share = np.divide(lag, apart, out=np.zeros(len(lag)), where=between)
    keep = between | (abs(lag) < 0.6 * period)
    return instant[keep], near[keep], far[keep], share[keep]
