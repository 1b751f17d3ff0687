"""The TOML of Anipose, Pose2Sim, FreeMoCap and Caliscope: one table for each camera."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bodycast.formats.atomic import replacing
from bodycast.formats.calibration.rig import NO_POSE, Calibration, checked_camera, numbers, reading_camera
from bodycast.formats.files import read_text, unreadable
from bodycast.motion.cameras import Camera


def read_toml(path: Path) -> Calibration:
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise unreadable(path, f"it is not valid TOML: {error}") from error
    tables = _camera_tables(document)
    cameras, unusable, turns = [], {}, {}
    posed = any(_has(table, "rotation") or _has(table, "translation") for table in tables.values())
    for key, table in tables.items():
        name = str(table.get("name", "")) or key
        with reading_camera(path, name):
            if _flag(table, "ignore"):
                unusable[name] = "is set to be ignored"
            elif posed and not (_has(table, "rotation") or _has(table, "translation")):
                unusable[name] = "has no pose"
            elif not posed and not _has(table, "matrix"):
                unusable[name] = "has no intrinsics"
            else:
                cameras.append(_camera(name, table, posed))
                if count := int(numbers(table.get("rotation_count", 0), "rotation_count", 1)[0]) % 4:
                    turns[name] = count
    metadata = found if isinstance(found := document.get("metadata"), dict) else {}
    if isinstance(left_out := metadata.get("left_out"), list):
        unusable |= dict.fromkeys(map(str, left_out), "was left out of the fit and so has no pose")
    stated = metadata.get("units") in ("metres", "meters")
    caliscope = "cameras" in document or any("rotation_count" in table for table in tables.values())
    return Calibration(
        path, tuple(cameras), "metres" if stated or caliscope else "unknown", unusable, turns=turns
    )


def write_calibration(cameras: Sequence[Camera], path: str | Path, left_out: Sequence[str] = ()) -> None:
    """Cameras in metres, as TOML that Bodycast, Pose2Sim and Anipose read.

    `left_out` names the cameras that were filmed with, but whose places are not known.
    """
    from scipy.spatial.transform import Rotation

    lines = []
    for number, camera in enumerate(cameras, 1):
        rational = camera.distortion[5:].any()
        table = {
            "name": camera.name,
            # The other programs cannot do without a size.
            "size": [int(side) for side in camera.size or np.rint(2 * camera.matrix[:2, 2] + 1)],
            "matrix": camera.matrix.astype(float).tolist(),
            "distortions": camera.distortion[: 8 if rational else 5].astype(float).tolist(),
            "rotation": Rotation.from_matrix(camera.rotation).as_rotvec().tolist(),
            "translation": camera.translation.astype(float).tolist(),
            "fisheye": bool(camera.fisheye),
        } | ({} if camera.size else {"size_is_guessed": True})
        # Anipose sorts the tables as text.
        lines.append(f"[cam_{number:0{max(2, len(str(len(cameras))))}}]")
        lines += [f"{key} = {_toml_value(value)}" for key, value in table.items()] + [""]
    lines += ["[metadata]", 'units = "metres"', f"left_out = {_toml_value(list(left_out))}", ""]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(lines), "utf-8", errors="replace")


def _toml_value(value: object) -> str:
    """JSON's strings, numbers and lists are TOML's too, but for the character DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _camera_tables(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    if isinstance(nested := document.get("cameras"), dict):
        document = {f"cam_{key}" if key.isdecimal() else key: table for key, table in nested.items()}
    return {
        key: table
        for key, table in document.items()
        if isinstance(table, dict) and ("matrix" in table or re.fullmatch(r"cam_?\d+", key))
    }


def _has(table: dict[str, Any], key: str) -> bool:
    """Caliscope leaves out what it has not calibrated; its older versions write "null"."""
    return table.get(key, "null") != "null"


def _flag(table: dict[str, Any], key: str) -> bool:
    if (value := table.get(key, False)) not in (True, False):
        raise ValueError(f"{key} is {value!r} instead of true or false without quotes")
    return bool(value)


def _camera(name: str, table: dict[str, Any], posed: bool) -> Camera:
    size = None if _flag(table, "size_is_guessed") else table.get("size")
    rotation, translation = (table["rotation"], table["translation"]) if posed else NO_POSE
    lens = table["matrix"], table["distortions"]
    return checked_camera(name, size, *lens, rotation, translation, _flag(table, "fisheye"))
