"""OpenPose's JSON: a file for each frame, with everybody's keypoints and no word on which is which."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.detect.skeletons import SKELETONS, indices
from bodycast.errors import BodycastError
from bodycast.formats.files import check_count, first_bytes, unreadable
from bodycast.limits import MAX_FRAMES

NAMES = ("body25", "body25b", "coco17", "halpe26")
_DIGITS = re.compile(r"(\d+)")
_NEIGHBOURS = [
    *(["nose", f"{side}_eye"] for side in ("left", "right")),
    *(
        [f"{side}_{a}", f"{side}_{b}"]
        for side in ("left", "right")
        for a, b in [("eye", "ear"), ("ankle", "heel")]
    ),
    *([f"mid_{part}", f"left_{part}", f"right_{part}"] for part in ("shoulder", "hip")),
]
"""In any pose and view, the first keypoint is close to the mean of the others."""
_CLEARLY = 1.5


def is_openpose(path: str | Path) -> bool:
    """Whether this is a JSON file, or a folder with OpenPose's JSON in it."""
    path = Path(path)
    if not path.is_dir():
        return path.suffix.lower() == ".json"
    names = _json_names(path)
    # Frames may lie beside a few JSON files of another kind.
    return any(_has_people(path / name) for name in names[:: len(names) // 8 + 1])


def first_number(folder: str | Path) -> int:
    """The lowest frame number in the files' names. The least over all cameras is a `start` for each."""
    return _numbered_files(Path(folder))[0][0]


def read_openpose(folder: str | Path, skeleton: str | None = None, start: int | None = None) -> Sightings:
    """Everybody in a folder of frames, or in one file.

    The file numbered `start` is frame 0. By default that is 0, so that cameras stay aligned whichever
    files they lack; where numbers pass `MAX_FRAMES`, it is the folder's first number.
    """
    path = Path(folder)
    if skeleton is not None and skeleton not in NAMES:
        raise BodycastError(f"There is no skeleton {skeleton}: choose from {', '.join(NAMES)}.")
    files = _numbered_files(path)
    first, last = files[0][0], files[-1][0]
    if start is None:
        start = 0 if last < MAX_FRAMES else first
    if last - start >= MAX_FRAMES:
        raise unreadable(
            path, f"its files are numbered up to {last}, past the limit of {MAX_FRAMES:,} frames"
        )
    frames: list[int] = []
    people: list[np.ndarray] = []
    for number, file in files:
        for person in _people(file) if number >= start else ():
            if people and len(person) != len(people[0]):
                cause = (
                    f"it has {len(person) // 3} keypoints for a person, after {len(people[0]) // 3} before"
                )
                raise unreadable(file, cause)
            frames.append(number - start)
            people.append(person)
    count = len(people[0]) // 3 if people else len(SKELETONS[skeleton or NAMES[0]])
    keypoints, confidence = _cleaned(path, np.array(people).reshape(-1, count, 3))
    seen = confidence.any(axis=1)
    keypoints, confidence = keypoints[seen], confidence[seen]
    skeleton = _skeleton(path, keypoints, confidence, skeleton)
    frame = np.array(frames, int)[seen]
    return Sightings(path, skeleton, None, max(last - start + 1, 0), None, frame, keypoints, confidence)


def _json_names(folder: Path) -> list[str]:
    try:
        names = os.listdir(folder)  # noqa: PTH208 - making a Path takes as long as reading its file
    except OSError as error:
        raise unreadable(folder, error.strerror or str(error)) from error
    names = [name for name in names if name.lower().endswith(".json") and not name.startswith(".")]
    check_count(folder, len(names))
    return sorted(names)


def _has_people(file: Path) -> bool:
    try:
        _people(str(file))
    except BodycastError:
        return False
    return True


def _numbered_files(path: Path) -> list[tuple[int, str]]:
    """Each file with its frame number, in order. A file on its own is frame 0."""
    if not path.is_dir():
        return [(0, str(path))]
    series = defaultdict(list)
    for name in _json_names(path):
        parts = _DIGITS.split(name.lower())
        series[tuple(parts[::2])].append((name, parts[1::2]))
    found = list(series.values())
    if len(found) > 1:
        found = [files for files in found if any(_has_people(path / name) for name, _ in files[:8])]
    if not found:
        raise unreadable(path, "it holds no OpenPose JSON files")
    if len(found) > 1:
        raise unreadable(path, f"{found[0][0][0]} and {found[1][0][0]} are not frames of one series")
    names, digits = zip(*found[0], strict=True)
    columns = [[int(number) for number in column] for column in zip(*digits, strict=True)]
    counters = [column for column in columns if len(set(column)) == len(names)]
    if len(names) > 1 and not counters:
        raise unreadable(path, "its files repeat frame numbers, so give each camera a folder of its own")
    numbers = min(counters, key=lambda column: max(column) - min(column)) if len(names) > 1 else [0]
    prefix = f"{path}{os.sep}"
    files = sorted(zip(numbers, (prefix + name for name in names), strict=True))
    timestamps = files[-1][0] >= MAX_FRAMES and np.median(np.diff(np.array(sorted(numbers), object))) > 1
    return list(enumerate(file for _, file in files)) if timestamps else files


def _people(file: str) -> list[np.ndarray]:
    """Each person's x, y and confidence, flat."""
    try:
        with open(file, "rb", buffering=0) as opened:  # noqa: PTH123
            document = json.loads(opened.read())
    except OSError as error:
        raise unreadable(file, error.strerror or str(error)) from error
    except (ValueError, RecursionError) as error:
        first_bytes(file)
        raise unreadable(file, "it is not valid JSON, or is cut short") from error
    try:
        lists = (
            p["pose_keypoints" if "pose_keypoints" in p else "pose_keypoints_2d"]
            for p in document["people"] or ()
            if p
        )
        people = [np.array(values, float).ravel() for values in lists if values]
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise unreadable(
            file, "it is not OpenPose JSON, with numbers in people's pose_keypoints_2d"
        ) from error
    if any(len(person) % 3 or not len(person) for person in people):
        raise unreadable(file, "its keypoints do not come in threes of x, y and confidence")
    return people


def _cleaned(path: Path, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keypoints, confidence = values[..., :2], values[..., 2]
    seen = np.isfinite(values).all(axis=2) & (confidence > 0) & keypoints.any(axis=2)
    if seen.any():
        if np.percentile(abs(keypoints[seen]), 95) <= 2:
            raise unreadable(path, "its keypoints are fractions of the picture, and must be in pixels")
        # Some detectors pass 1 now and then; others score out of 10 or 100.
        if (high := np.percentile(confidence[seen], 95)) > _CLEARLY:
            confidence = confidence / high
    seen &= (keypoints >= -0.5).all(axis=2)
    return np.where(seen[..., None], keypoints, 0), np.where(seen, np.minimum(confidence, 1), 0)


def _skeleton(path: Path, keypoints: np.ndarray, confidence: np.ndarray, named: str | None) -> str:
    count = keypoints.shape[1]
    possible = [name for name in NAMES if len(SKELETONS[name]) == count]
    if not possible:
        known = ", ".join(NAMES)
        raise unreadable(path, f"it has {count} keypoints for a person, which is none of {known}")
    if not len(keypoints):
        return named or possible[0]
    if len(possible) > 1:
        step = len(keypoints) // 500 + 1
        points = np.where(confidence[::step, :, None] > 0, keypoints[::step], np.nan)
        first, second = (_looseness(points, name) for name in possible)
        compared = np.isfinite(first + second)
        for name, own, other in (possible[0], first, second), (possible[1], second, first):
            if (own * _CLEARLY < other).sum() > compared.sum() * 2 / 3:
                possible = [name]
    if named and named not in possible:
        raise BodycastError(f"The keypoints in {path} are {' or '.join(possible)}, not {named}.")
    if not named and len(possible) > 1:
        raise BodycastError(
            f"The keypoints in {path} could be {' or '.join(possible)}: say which with --skeleton."
        )
    return named or possible[0]


def _looseness(points: np.ndarray, skeleton: str) -> np.ndarray:
    """For each person, the mean distance between keypoints that are neighbours in this skeleton, or NaN."""
    groups = [indices(skeleton, names) for names in _NEIGHBOURS if names[0] in SKELETONS[skeleton]]
    gaps = np.array(
        [np.linalg.norm(points[:, a] - points[:, rest].mean(axis=1), axis=1) for a, *rest in groups]
    )
    return np.ma.masked_invalid(gaps).mean(axis=0).filled(np.nan)
