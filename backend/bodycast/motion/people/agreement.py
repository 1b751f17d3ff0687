"""Whether the calibration agrees with the people in the footage."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.motion.cameras import Camera
from bodycast.motion.people.grouping import find_groups
from bodycast.motion.people.matching import PAIR_MATCH, across_views, epipolar, from_two, sight
from bodycast.motion.people.tracklets import Sticks
from bodycast.motion.sticks import FAR, Likeness, mirror
from bodycast.motion.tables import best, equal
from bodycast.motion.timeline import Figures, sample_figures
from bodycast.motion.triangulation import centres_of
from bodycast.vectors import length

AGREEING = 0.035
"""Two cameras whose `mismatch` is above this do not show the same person in the same place."""
_SAMPLES = 24
_CLOSE, _ASTRAY = 0.045, 0.06
"""In heights: a view this close to the others is trusted, and one this far off is suspected."""
_TIE = 0.02
_EXPLAINED = 0.55
"""The share of its error that is left once a camera is put where it really was."""


def mismatch(cameras: Sequence[Camera], views: Sequence[Sightings]) -> float:
    """By how many body heights pairs of views miss each other: about 0.015 when all is well, at most 0.2."""
    figures = sample_figures(cameras, views, _SAMPLES)
    a, b, alike = _pairs(centres_of(cameras), figures)
    errors = _typical(a.view * len(views) + b.view, a.frame, alike.distance, len(views) ** 2)
    return float(errors[errors <= FAR].mean()) if len(a) else FAR


def disagreeing(cameras: Sequence[Camera], views: Sequence[Sightings], fps: float) -> list[int]:
    """The cameras that show the same people as the rest, but from another place or angle than stated.

    One that shows nobody, or somebody else, is not among them. It takes two cameras to accuse a third.
    """
    if len(cameras) < 3:
        return []
    figures = sample_figures(cameras, views, min(_SAMPLES, 1 + int(10 * views[0].count / fps)))
    centres = centres_of(cameras)
    trusted = _consensus(centres, figures)
    if trusted.all() or not trusted.any():
        return []
    people = find_groups(centres, figures[trusted[figures.view]], 1)
    errors = _errors(centres, people, figures)
    limit = _ASTRAY + 0.025 / (figures.frame.max() + 1)  # One instant may be a poor detection.
    return [
        view
        for view in np.flatnonzero(~trusted & (errors > limit) & (errors <= FAR)).tolist()
        if _misplaced(cameras[view], people, figures[figures.view == view], errors[view])
    ]


def _pairs(centres: np.ndarray, figures: Figures) -> tuple[Figures, Figures, Likeness]:
    showing = np.bincount(np.unique(figures.frame * len(centres) + figures.view) // len(centres))
    a, b = across_views(figures, len(centres), showing[figures.frame])
    return a, b, epipolar(centres, a, b)


def _typical(keys: np.ndarray, frame: np.ndarray, distance: np.ndarray, count: int) -> np.ndarray:
    """For each key, the distance that its best match stays under in a third of the frames; else infinity."""
    chosen = best(keys * _SAMPLES + frame, -distance)
    keys, distance = keys[chosen], np.minimum(distance[chosen].astype(float), FAR)
    counts = np.bincount(keys, minlength=count)
    ranked = np.r_[distance[np.lexsort((distance, keys))], np.inf]
    return np.where(counts > 0, ranked[np.cumsum(counts) - counts + counts // 3], np.inf)


def _errors(centres: np.ndarray, people: Sticks, figures: Figures) -> np.ndarray:
    _, row, seen = sight(centres, people, figures)
    return _typical(figures.view[row], figures.frame[row], seen.distance, len(centres))


def _consensus(centres: np.ndarray, figures: Figures) -> np.ndarray:
    """(V,) the two cameras whose people the other views confirm best, and the views that do."""
    a, b, alike = _pairs(centres, figures)
    pair = a.view * len(centres) + b.view
    apart = _typical(pair, a.frame, alike.distance, len(centres) ** 2)
    matched = np.flatnonzero(alike.distance < PAIR_MATCH)
    gains = np.bincount(pair[matched], alike.gain[matched], len(apart)) * (apart < PAIR_MATCH)
    verdicts = [(0.0, np.zeros(len(centres), bool))]
    for candidate in np.argsort(-gains)[: min((gains > 0).sum(), 10)]:
        rows = matched[pair[matched] == candidate]
        people, unequal = from_two(centres, a[rows], b[rows], alike.crossed[rows])
        errors = _errors(centres, people, figures)
        merit = np.maximum(_ASTRAY + 0.01 - errors, 0).sum() - 0.05 * np.median(unequal)
        errors[list(divmod(candidate, len(centres)))] = 0
        verdicts.append((merit, errors < _CLOSE))
    most, trusted = max(verdicts, key=lambda verdict: verdict[0])
    # Of three cameras, one may agree with either of the others about as well. Then neither can be blamed.
    if len(np.unique(figures.view)) == 3:
        return np.any([views for merit, views in verdicts if merit > most - _TIE], 0)
    return trusted


def _misplaced(camera: Camera, people: Sticks, figures: Figures, error: float) -> bool:
    """Whether the camera, put elsewhere, would see these people as it saw these figures."""
    local = replace(figures, points=figures.points @ camera.rotation.T, view=np.zeros_like(figures.view))
    person, row = equal(people.frame, local.frame)
    frames = np.unique(local.frame[row])
    tried = np.flatnonzero(np.isin(local.frame[row], frames[len(frames) // 8 :: len(frames) // 4 + 1]))
    starts = [_locate(people[person[i : i + 1]], local[row[i : i + 1]]) for i in tried[:40]]
    fits = [_refit(people, local, pose) for pose in starts if pose]
    if not fits:
        return False
    left, person, pose = min(fits, key=lambda fit: fit[0])
    for _ in range(2):
        left, person, pose = _refit(people, local, pose)
    # Any two people standing still look alike from somewhere, so then the camera must have been facing ours.
    seen = people[person]
    return left < min(_EXPLAINED * error, _ASTRAY) and (_moving(seen) or _in_picture(camera, seen))


_Pose = tuple[np.ndarray, np.ndarray]


def _refit(people: Sticks, local: Figures, pose: _Pose) -> tuple[float, np.ndarray, _Pose]:
    """The error of a camera's rotation and centre, whom it would see, and a better pose from those."""
    person, row, seen = sight(pose[1][None], people, replace(local, points=local.points @ pose[0]))
    error = _typical(local.view[row], local.frame[row], seen.distance, 1)[0]
    chosen = best(row, -seen.distance)
    chosen = chosen[seen.distance[chosen] <= max(1.5 * error, _ASTRAY)]
    figures, crossed = local[row[chosen]], seen.crossed[chosen] > 0
    figures = replace(
        figures, points=mirror(figures.points, crossed), weights=mirror(figures.weights, crossed)
    )
    return error, person[chosen], _locate(people[person[chosen]], figures) or pose


def _locate(people: Sticks, local: Figures) -> _Pose | None:
    both = (np.minimum(people.weights, local.weights) > 0) & (local.points[..., 2] > 0.05)
    if both.sum() < 6:
        return None
    points, rays = people.points[both], local.points[both].astype(float)
    middle, scale = np.median(points, 0), np.median(people.height)
    points, plane = (points - middle) / scale, rays[:, :2] / rays[:, 2:]
    try:
        found, turn, shift = cv2.solvePnP(points, plane, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
    except cv2.error:  # The points lie on a line, or on one spot.
        return None
    if not found:
        return None
    rotation = cv2.Rodrigues(turn)[0]
    return rotation, middle - scale * shift[:, 0] @ rotation


def _moving(people: Sticks) -> bool:
    shown = people.weights > 0
    mean = (people.points * shown[..., None]).sum(0) / np.maximum(shown.sum(0), 1)[..., None]
    return bool(np.median(length(people.points - mean)[shown]) > 0.1 * np.median(people.height))


def _in_picture(camera: Camera, people: Sticks) -> bool:
    points = people.points[people.weights > 0]
    pixels, size = camera.project(points), camera.size or 2 * camera.matrix[:2, 2]
    inside = (camera.to_local(points)[:, 2] > 0) & ((pixels > 0) & (pixels < size)).all(-1)
    return bool(inside.mean() > 0.5)
