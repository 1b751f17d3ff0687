"""When each foot is planted, and where.

A contact is a place where an ankle or a ball of the foot stays, at whatever height. So a step or a platform
counts like the floor, and a jump, in which nothing stays, is left alone.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bodycast.body.kinematics import JOINT

FEET = [JOINT[f"{side}_{part}"] for part in ("ankle", "foot") for side in ("left", "right")]
BLUR, SHORTEST, PAUSE, EASING = 0.04, 0.1, 0.4, 0.05
"""Seconds: the smoothing of speeds, the shortest contact, the longest glitch within one, and its release."""
SPEED, WANDER, GLITCH = 0.4, 0.05, 0.07
"""Metres (a second) that the detector's noise gives a planted foot."""
GLIDE = 0.06
"""Metres a second at which a foot that has left its place is still on its way."""
RAISED = 0.1
"""A foot this far above the other may just be moving slowly through the air, and has to keep stiller."""


def find_contacts(feet: np.ndarray, heights: np.ndarray, frames: np.ndarray, fps: float) -> np.ndarray:
    """(F, 4, 4) for (F, 4, 3) `FEET`: the place to hold each at, and how firmly from 0 to 1.

    `heights` (F, 4) are those of the soles below them, from any level.
    """
    pins = np.concatenate([feet, np.zeros((*feet.shape[:2], 1))], -1)
    raised = heights - heights.min(1, keepdims=True) > RAISED
    for part in np.split(np.arange(len(frames)), np.flatnonzero(np.diff(frames) > 1) + 1):
        if len(part) < max(SHORTEST * fps, 3):
            continue
        paths = gaussian_filter1d(feet[part], BLUR * fps, axis=0, mode="nearest")
        speeds = np.linalg.norm(np.gradient(paths, axis=0), axis=-1) * fps
        for foot in range(len(FEET)):
            path, pin, care = paths[:, foot], pins[part[0] : part[-1] + 1, foot], 1 + 1.5 * raised[part, foot]
            for start, end in _joined(path, _runs(speeds[:, foot] * care < SPEED), fps):
                for first, last in _stays(path, start, end, WANDER / care[start:end].mean(), fps):
                    pin[first:last] = *np.median(path[first:last], 0), 1
    return pins


def _runs(mask: np.ndarray) -> list[list[int]]:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def _joined(path: np.ndarray, runs: list[list[int]], fps: float) -> list[list[int]]:
    """Across moments when the other leg passes in front, and the detector stumbles."""
    joined = runs[:1]
    for start, end in runs[1:]:
        before = joined[-1][1]
        away = np.linalg.norm(path[before : start + 1] - path[before - 1], axis=1)
        if start - before <= PAUSE * fps and away.max() < GLITCH and away[-1] < WANDER:
            joined[-1][1] = end
        else:
            joined.append([start, end])
    return joined


def _stays(path: np.ndarray, start: int, end: int, wander: float, fps: float) -> Iterator[tuple[int, int]]:
    """Where in a slow stretch the foot keeps its place. A shuffle divides two stays; a glide has none."""
    count = end - start
    if count < max(SHORTEST * fps, 2):
        return
    sums = np.cumsum(path[start:end] - path[start:end].mean(0), 0)[:-1]
    before = np.arange(1, count)
    balance = before * (count - before) / count
    cut = int(((sums**2).sum(1) / balance).argmax())
    if np.linalg.norm(sums[cut]) / balance[cut] < wander:
        yield start, end
        return
    gap = round(2 * EASING * fps)
    for part in (start, start + cut + 1 - gap), (start + cut + 1 + gap, end):
        for first, last in _stays(path, *part, wander, fps):
            if np.linalg.norm(np.polyfit(np.arange(first, last), path[first:last], 1)[0]) * fps < GLIDE:
                yield first, last
