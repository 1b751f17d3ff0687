"""COLMAP's sparse model, as text or binary."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import numpy as np

from bodycast.formats.calibration.rig import (
    Calibration,
    checked_camera,
    companion,
    numbers,
    pinhole,
    quaternion_matrix,
    reading_camera,
)
from bodycast.formats.files import DAMAGED, open_text, unreadable
from bodycast.motion.cameras import Camera

_MODELS = {
    "SIMPLE_PINHOLE": (0, 1, 0),
    "PINHOLE": (1, 2, 0),
    "SIMPLE_RADIAL": (2, 1, 1),
    "RADIAL": (3, 1, 2),
    "OPENCV": (4, 2, 4),
    "OPENCV_FISHEYE": (5, 2, 4),
    "FULL_OPENCV": (6, 2, 8),
    "SIMPLE_RADIAL_FISHEYE": (8, 1, 1),
    "RADIAL_FISHEYE": (9, 1, 2),
}
"""The number in binary files, the count of focal lengths and the count of distortion coefficients."""
_UNSUPPORTED = "is not supported, so use a model such as OPENCV or OPENCV_FISHEYE"
_STILL = 0.05
"""How far the poses of one fixed camera may scatter, as a share of the whole rig's extent."""

Lenses = dict[str, list[Any]]
"""By camera id: model, width, height, parameters."""
Image = tuple[str, str, Any]
"""Name, camera id, and qw qx qy qz tx ty tz."""


def read_colmap(path: Path) -> Calibration:
    """From any file of the model."""
    suffix = path.suffix.lower()
    lens_file, image_file = companion(path, f"cameras{suffix}"), companion(path, f"images{suffix}")
    if suffix == ".bin":
        lenses, images = _binary_lenses(lens_file), list(_binary_images(image_file))
    else:
        lenses = {words[0]: words[1:] for words in map(str.split, _lines(lens_file))}
        images = list(_text_images(image_file))
    cameras = []
    for name, lens, pose in sorted(images, key=lambda image: image[0]):
        with reading_camera(path, name):
            if len(lenses.get(lens, ())) < 3:
                raise ValueError(f"the lens is number {lens}, which {lens_file.name} does not describe")
            cameras.append(_camera(name, lenses[lens], numbers(pose, "the pose", 7)))
    return _by_folder(path, cameras)


def _camera(image: str, lens: list[Any], pose: np.ndarray) -> Camera:
    model, width, height, *parameters = lens
    if model not in _MODELS:
        raise ValueError(f"the model {model} {_UNSUPPORTED}")
    _, focals, coefficients = _MODELS[model]
    values = numbers(parameters, f"the model {model}", focals + 2 + coefficients)
    # COLMAP's first pixel has its centre at 0.5.
    matrix = pinhole(values[0], values[focals - 1], *values[focals : focals + 2] - 0.5)
    name = image.replace("\\", "/").removesuffix(PurePosixPath(image).suffix)
    rotation, fisheye = quaternion_matrix(*pose[:4]), "FISHEYE" in model
    return checked_camera(name, (width, height), matrix, values[focals + 2 :], rotation, pose[4:], fisheye)


def _by_folder(path: Path, images: list[Camera]) -> Calibration:
    """A folder of images that were all taken from one place is one camera, with the folder's name."""
    folders = defaultdict(list)
    for image in images:
        folders[image.name.rpartition("/")[0]].append(image)
    cameras, aliases = [], {}
    extent = _extent(images) if images else 0
    for folder, group in folders.items():
        if len(folders) == 1:
            cameras += [replace(image, name=image.name.rpartition("/")[2]) for image in group]
        elif folder and _extent(group) <= _STILL * extent:
            centres = np.array([image.centre for image in group])
            typical = group[np.linalg.norm(centres - np.median(centres, axis=0), axis=1).argmin()]
            cameras.append(replace(typical, name=folder))
            if len(group) == 1 and not (stem := typical.name.rpartition("/")[2]).isdecimal():
                aliases[folder] = stem
        else:
            cameras += group
    distinct = len(set(aliases.values())) == len(aliases)
    return Calibration(path, tuple(cameras), "arbitrary", aliases=aliases if distinct else {})


def _extent(cameras: list[Camera]) -> float:
    return np.ptp([camera.centre for camera in cameras], axis=0).max()


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        yield from (line for line in map(str.strip, file) if line and not line.startswith("#"))


def _text_images(path: Path) -> Iterator[Image]:
    for line in _lines(path):
        words = line.split()
        # An image's second line, which may be empty, holds x, y and a point's id for each feature.
        if len(words) % 3 == 0 and words[-1].lstrip("-").isdecimal():
            continue
        if len(words) < 10 or not words[0].isdecimal():
            raise unreadable(path, DAMAGED)
        yield line.split(maxsplit=9)[9], words[8], words[1:8]


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    try:
        return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))
    except struct.error as error:
        raise unreadable(file.name, DAMAGED) from error


def _binary_lenses(path: Path) -> Lenses:
    models = {number: (name, focals + 2 + rest) for name, (number, focals, rest) in _MODELS.items()}
    lenses = {}
    with path.open("rb") as file:
        for _ in range(*_unpack(file, "Q")):
            lens, number, width, height = _unpack(file, "IiQQ")
            if number not in models:
                raise unreadable(path, f"the model of camera {lens}, number {number}, {_UNSUPPORTED}")
            model, count = models[number]
            lenses[str(lens)] = [model, width, height, *_unpack(file, f"{count}d")]
    return lenses


def _binary_images(path: Path) -> Iterator[Image]:
    length = path.stat().st_size
    with path.open("rb") as file:
        for _ in range(*_unpack(file, "Q")):
            _, *pose, lens = _unpack(file, "I7dI")
            name = b"".join(iter(lambda: _unpack(file, "c")[0], b"\0"))
            (features,) = _unpack(file, "Q")
            file.seek(min(file.tell() + 24 * features, length))
            yield name.decode(errors="replace"), str(lens), pose
