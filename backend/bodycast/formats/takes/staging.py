"""Takes as the plain arrays from which the add-on builds a scene: metres, Z up, the T-pose facing -Y.

Keys start with `body_` for what all people share, with `person1_` and so on for the rest, and with `camera_`
for arrays that have a row for each camera.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from bodycast.body.kinematics import UPRIGHT
from bodycast.body.model import corrective_weights
from bodycast.formats.footage import Footage, open_footage
from bodycast.formats.openpose import is_openpose
from bodycast.formats.takes.amass import camera_arrays
from bodycast.formats.takes.rig import for_blender, to_rig
from bodycast.motion.take import Take

_LAST_FRAME = 1_048_574
"""Blender counts no further."""
_EXIF_TURNS = {6: 1, 3: 2, 8: 3}
_VIDEO_TURNS = {(True, (1, -1)): 1, (False, (-1, -1)): 2, (True, (-1, 1)): 3}


def scene_arrays(takes: Sequence[Take]) -> dict[str, Any]:
    """Of the people of one fit, who share their body model and cameras."""
    first, body = takes[0], takes[0].body
    arrays = {
        "people": len(takes),
        "fps": first.fps,
        "body_faces": body.faces,
        "body_weights": body.weights,
        "body_shape_dirs": _shifts(body.shape_dirs),
        **({} if body.pose_dirs is None else {"body_pose_dirs": _shifts(body.pose_dirs)}),
        **camera_arrays(first),
        **_backgrounds(first),
    }
    for number, take in enumerate(takes, 1):
        arrays |= {f"person{number}_{key}": array for key, array in _person(take).items()}
    return arrays


def _shifts(dirs: np.ndarray) -> np.ndarray:
    return (np.moveaxis(dirs, -1, 0) @ UPRIGHT.T).astype(np.float32)


def _person(take: Take) -> dict[str, np.ndarray]:
    rig = to_rig(take)
    return {
        **{name: getattr(rig, name) @ UPRIGHT.T for name in ("vertices", "joints", "pelvis")},
        "quaternions": for_blender(rig.quaternions),
        "shape": take.shape,
        "frames": take.frames,
        "residuals": take.residuals,
        **({} if take.body.pose_dirs is None else {"correctives": corrective_weights(take.poses)}),
    }


def _backgrounds(take: Take) -> dict[str, list[Any]]:
    """For each camera, what Blender needs to play its footage. Keypoint files leave the path empty."""
    footage = [None if is_openpose(path) else open_footage(path) for path in take.footage]
    # A frame rate that the user gave, as for slow motion, speeds every video up alike.
    speed = take.fps / ((footage[0] and footage[0].fps) or take.fps)
    numbering = [_numbering(each.files) if each else (1, 1) for each in footage]
    return {
        "camera_files": [str(each.files[0].absolute()) if each else "" for each in footage],
        "camera_kinds": [_kind(each) if each else "" for each in footage],
        "camera_turns": [_clockwise_turns(each) if each else 0 for each in footage],
        "camera_counts": [each.count if each else 0 for each in footage],
        "camera_rates": [each.fps * speed if each and each.fps else take.fps for each in footage],
        "camera_firsts": [first for first, _ in numbering],
        "camera_steps": [step for _, step in numbering],
    }


def _kind(footage: Footage) -> str:
    return "MOVIE" if footage.video else "SEQUENCE" if footage.count > 1 else "FILE"


def _clockwise_turns(footage: Footage) -> int:
    if footage.video:
        return _VIDEO_TURNS.get((footage.video.display.transposed, footage.video.display.steps), 0)
    with Image.open(footage.files[0]) as picture:
        return _EXIF_TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1), 0)


def _numbering(files: Sequence[Path]) -> tuple[int, int]:
    """The first frame's number and the step, which is 0 if Blender could not find the files by counting."""
    if len(files) == 1:
        return 1, 1
    found = [re.fullmatch(r"(.*?)([0-9]+)([^0-9]*)", file.stem) for file in files[:2]]
    if not (found[0] and found[1]) or int(found[0][2]) > _LAST_FRAME:
        return 1, 0
    (head, digits, tail), first = found[0].groups(), int(found[0][2])
    step = int(found[1][2]) - first
    names = (f"{head}{first + step * n:0{len(digits)}}{tail}{files[0].suffix}" for n in range(len(files)))
    return first, step * all(name == file.name for name, file in zip(names, files, strict=True))
