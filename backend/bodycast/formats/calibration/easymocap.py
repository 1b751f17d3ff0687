"""EasyMocap's intri.yml and extri.yml, in OpenCV's dialect of YAML."""

import re
from pathlib import Path
from typing import Any

import cv2

from bodycast.formats.calibration.rig import (
    NO_POSE,
    Calibration,
    checked_camera,
    companion,
    numbers,
    reading_camera,
    visible_files,
)
from bodycast.formats.files import read_text, unreadable


def read_easymocap(path: Path) -> Calibration:
    """From either file. A file of another name holds all there is, and so does intri.yml alone."""
    name = path.name.lower()
    halves = dict.fromkeys(re.sub("intri|extri", half, name) for half in ("intri", "extri"))
    values: dict[str, Any] = {}
    for half in halves:
        if "extri" not in half or half in visible_files(path.parent):
            values |= _values(companion(path, half))
    posed = any(key.startswith(("R_", "Rot_", "T_")) for key in values)
    cameras, unusable = [], {}
    # The two files need not list the same cameras, nor in the same order.
    for name in dict.fromkeys(key[2:] for key in values if key.startswith(("K_", "T_"))):
        if posed and f"T_{name}" not in values:
            unusable[name] = "has no pose"
        elif f"K_{name}" not in values:
            unusable[name] = "has no intrinsics"
        else:
            with reading_camera(path, name):
                size = numbers([values.get(f"{side}_{name}", -1) for side in "WH"], "the size", 2)
                camera = checked_camera(
                    name,
                    size if size.min() > 0 else None,
                    values[f"K_{name}"],
                    values[f"D_{name}" if f"D_{name}" in values else f"dist_{name}"],
                    *(_pose(values, name) if posed else NO_POSE),
                )
            cameras.append(camera)
    return Calibration(path, tuple(cameras), "metres", unusable)


def _pose(values: dict[str, Any], name: str) -> tuple[Any, Any]:
    return values[f"R_{name}" if f"R_{name}" in values else f"Rot_{name}"], values[f"T_{name}"]


def _values(path: Path) -> dict[str, Any]:
    text = read_text(path).lstrip()
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        keys = storage.root().keys()
        return {key: _value(storage.getNode(key)) for key in keys}
    except (cv2.error, SystemError) as error:
        raise unreadable(path, "it is damaged, or not YAML as OpenCV and EasyMocap write it") from error


def _value(node: cv2.FileNode) -> Any:
    if node.isMap():
        return _value(node.getNode("data"))
    if node.isSeq():
        return [_value(node.at(index)) for index in range(node.size())]
    return node.real() if node.isReal() or node.isInt() else node.string()
