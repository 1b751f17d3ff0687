"""People, motion and photos made from the open body, so that every stage can run without any assets."""

import io
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from bodycast.body.kinematics import JOINT, UPRIGHT
from bodycast.formats.atomic import replacing
from bodycast.formats.bodies import read_body
from bodycast.formats.takes.bvh import write_bvh
from bodycast.formats.takes.glb import write_glb
from bodycast.motion.take import Take
from bodycast_training.people.library import split, split_clips
from bodycast_training.photo.generate import person_samples
from bodycast_training.render.workers import studio_of

_FPS, _FRAMES = 30, 150
_BONES = {"hip": "thigh", "knee": "calf", "foot": "toe", "shoulder": "upperarm", "elbow": "forearm"}
"""SMPL's names for these joints mean other bones, or none, in the rigs that `people` reads."""
_RANGES = {
    "hip": [(-50, 15), (-10, 15), (-3, 15)],
    "knee": [(0, 70), (0, 0), (0, 0)],
    "shoulder": [(-20, 20), (-50, 10), (-80, 10)],
    "elbow": [(0, 0), (-100, 0), (0, 0)],
    "spine1": [(-5, 20), (-15, 15), (-8, 8)],
    "neck": [(-10, 15), (-30, 30), (-8, 8)],
}
"""Degrees about X, Y and Z, for the left side."""


def swaying(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(frames, 24, 3): each joint swings through its range at its own pace, as the person turns."""
    seconds, poses = times[:, None], np.zeros((len(times), len(JOINT), 3))
    for name, joint in JOINT.items():
        low, high = np.radians(_RANGES.get(name.split("_")[-1], [(-3, 3)] * 3)).T
        wave = (1 + np.sin(rng.uniform(1, 4, 3) * seconds + rng.uniform(0, 7, 3))) / 2
        poses[:, joint] = (low + (high - low) * wave**2) * ([1, -1, -1] if "right" in name else 1)
    turn = Rotation.from_rotvec(rng.normal(0, 0.5) * seconds * [0, 1, 0])
    poses[:, 0] = (Rotation.from_matrix(UPRIGHT) * turn).as_rotvec()
    return poses


def _write(path: Path, writer: Callable[[Take, BinaryIO], None], rng: np.random.Generator) -> None:
    body, nothing = read_body(), np.zeros(0)
    shape, still = 0.7 * rng.standard_normal(body.shape_dirs.shape[2:]), np.zeros((_FRAMES, 3))
    file, frames = io.BytesIO(), np.arange(_FRAMES)
    writer(
        Take(body, shape, swaying(frames / _FPS, rng), still, frames, _FPS, (), (), nothing, nothing), file
    )
    data = file.getvalue()
    for side in "left", "right":
        for joint, bone in _BONES.items():  # padded, so that no length in the file changes
            name = f"{side}_{joint}"
            data = data.replace(name.encode(), f"{side[0]}_{bone}".ljust(len(name)).encode())
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_assets(folder: Path) -> None:
    """Six people and six clips for training, and two of each whose names hold them out."""
    rng = np.random.default_rng(0)
    for pattern, divide, writer in ("person{}.glb", split, write_glb), ("clip{}.bvh", split_clips, write_bvh):
        training, held_out = divide([folder / pattern.format(number) for number in range(99)])
        for path in *training[:6], *held_out[:2]:
            _write(path, writer, rng)


def write_photos(assets: Path, folder: Path) -> None:
    """Eight renders with masks and no other labels, in place of real photos."""
    for number in range(8):
        (sample,) = islice(person_samples(studio_of((assets,)), (512, 384), 1, number, False), 1)
        picture = np.where(sample.mask[..., None], sample.dense(sample.colors), np.uint8(150))
        for name, pixels in (f"{number}.png", picture), (f"{number}_mask.png", sample.mask):
            with replacing(folder / name) as scratch:
                Image.fromarray(pixels).save(scratch)
