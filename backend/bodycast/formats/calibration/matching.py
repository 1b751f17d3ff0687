"""Which camera filmed which footage. Names decide; the order of either never does."""

import os
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from bodycast.errors import BodycastError
from bodycast.formats.calibration.rig import Calibration, listed
from bodycast.formats.calibration.sizes import Size, adapted
from bodycast.motion.cameras import Camera

Words = tuple[str | int, ...]
_BEFORE_NUMBER = ("cam", "camera", "port", "view")
_SERIAL = 10_000
"""A number from here on is a name in itself, even among other numbers."""
_FOLDERS_UP = 3


def match_cameras(
    calibration: Calibration, footage: Sequence[Path], sizes: Sequence[Size | None]
) -> list[Camera]:
    """The camera of each piece of footage, adapted to its size where that is given.

    Where footage is turned a quarter and the file does not say which way, its camera comes back unturned:
    `camera.size` is then the footage's size reversed, and the caller chooses between `turned(camera, 1)`
    and `turned(camera, -1)`.
    """
    cameras = {camera.name: camera for camera in calibration.cameras}
    taken: dict[str, Path] = {}
    for path, labels in zip(footage, _labels(footage), strict=True):
        found = [end for end in _endings(path) if end in cameras][-1:] or _candidates(calibration, labels)
        if not found:
            raise BodycastError(
                f"{calibration.path} has no camera for {path}: give the footage the name or number of one "
                f"of its cameras, which are {listed(list(cameras))}."
            )
        if len(found) > 1:
            raise BodycastError(
                f"{path} could be any of the cameras {listed(found)} in {calibration.path}: "
                "give the footage the full name of one."
            )
        name = found[0]
        if name not in cameras:
            raise BodycastError(
                f"{path} is camera {name}, which {calibration.unusable[name]} in {calibration.path}."
            )
        if name in taken:
            raise BodycastError(f"{taken[name]} and {path} are both camera {name} in {calibration.path}.")
        taken[name] = path
    centres = [cameras[name].centre for name in taken]
    if calibration.posed and len(taken) > 1 and not np.ptp(centres, axis=0).any():
        raise BodycastError(
            f"The cameras in {calibration.path} all stand in one place: their poses are not calibrated."
        )
    return [
        adapted(calibration, cameras[name], (size[0], size[1]), path) if size else cameras[name]
        for (name, path), size in zip(taken.items(), sizes, strict=True)
    ]


def camera_names(footage: Sequence[Path]) -> list[str]:
    """A name for each piece of footage's camera, by which `match_cameras` finds it again.

    It is the footage's own, or a folder's, or where neither will do, the end of its path.
    """
    labels = [[label for label, _ in own] for own in _labels(footage)]
    for names in zip(*labels, strict=True):
        if all(sum(name in own for own in labels) == 1 for name in names):
            return list(names)
    endings = [_endings(path) for path in footage]
    return [
        next((end for end in own if sum(end in each for each in endings) == 1), own[-1]) for own in endings
    ]


def _endings(path: Path) -> list[str]:
    """Shortest first."""
    parts = _absolute(path).parts
    return ["/".join(parts[start:]) for start in reversed(range(len(parts)))]


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - a link counts under its own name


def _labels(footage: Sequence[Path]) -> list[list[tuple[str, int | None]]]:
    """For each path, the names that may tell its camera, each with its number: its own, and its folders'."""
    names = []
    for path in map(_absolute, footage):
        own = path.name if path.is_dir() else re.sub(r"\.[a-zA-Z]\w{1,4}$", "", path.name)
        names.append([own, *(folder.name for folder in path.parents), *[""] * _FOLDERS_UP][: _FOLDERS_UP + 1])
    levels = list(zip(*names, strict=True))
    telling = [level for level in levels if len(set(level)) > 1]
    if not telling and levels:
        telling = levels[: 1 if re.search(r"\d", levels[0][0]) else 2]
    numbered = [list(zip(level, _numbers(level), strict=True)) for level in telling]
    return [[level[index] for level in numbered] for index in range(len(footage))]


def _candidates(calibration: Calibration, labels: list[tuple[str, int | None]]) -> list[str]:
    """The cameras that pass the strictest test that any passes."""
    names = [*(camera.name for camera in calibration.cameras), *calibration.unusable]
    spellings = [(name, name) for name in names] + list(calibration.aliases.items())
    known = [(name, _words(spelling)) for name, spelling in spellings]
    seen = [_words(label) for label, _ in labels]
    # Blender's "Camera" is no match for "Camera.004" when there is a "Camera.001".
    stems = {words[:-1] for _, words in known if words and isinstance(words[-1], int)}
    inside = [(name, words) for name, words in known if words not in stems and _in_any(words, seen)]
    wanted = {number for _, number in labels} - {None}
    tests = (
        [name for name, spelling in spellings if any(spelling == label for label, _ in labels)],
        [name for name, words in known if words and words in seen],
        [name for name, words in inside if not _in_any(words, [w for _, w in inside if w != words])],
        [
            name
            for name, words in known
            if any(_in_any(label, [words]) for label in seen if label not in stems)
        ],
        [name for name, number in zip(names, _numbers(names), strict=True) if number in wanted],
    )
    return list(dict.fromkeys(next(filter(None, tests), [])))


def _words(name: str) -> Words:
    """A name without its case, punctuation and leading zeros."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace(".mp4", "")
    return tuple(int(word) if word.isdecimal() else word for word in re.findall(r"\d+|[^\W\d_]+", plain))


def _in_any(part: Words, wholes: list[Words]) -> bool:
    """Whether these words stand together in one of `wholes`. A short number alone proves nothing."""
    if not part or (len(part) == 1 and isinstance(part[0], int) and part[0] < _SERIAL):
        return False
    return any(whole[start : start + len(part)] == part for whole in wholes for start in range(len(whole)))


def _numbers(names: Sequence[str]) -> list[int | None]:
    """Each name's number: the one after a word like "cam", the only one, or the only one that varies."""
    split = [_words(name) for name in names]
    rows = [[word for word in words if isinstance(word, int)] for words in split]
    alike = len({len(row) for row in rows}) == 1
    varying = [column for column in zip(*rows, strict=True) if len(set(column)) > 1] if alike else []
    numbers: list[int | None] = []
    for index, (words, row) in enumerate(zip(split, rows, strict=True)):
        marked = [b for a, b in pairwise(words) if a in _BEFORE_NUMBER and isinstance(b, int)]
        choices = marked, row, [column[index] for column in varying]
        numbers.append(next((choice[0] for choice in choices if len(choice) == 1), None))
    return numbers
