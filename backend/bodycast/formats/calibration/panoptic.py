"""The CMU Panoptic Studio's calibration JSON, which is in centimetres."""

import json
from pathlib import Path

from bodycast.formats.calibration.rig import Calibration, checked_camera, numbers, reading_camera
from bodycast.formats.files import read_text, unreadable


def read_panoptic(path: Path) -> Calibration:
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise unreadable(path, f"it is not valid JSON at line {error.lineno}") from error
    entries = document.get("cameras") if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(e, dict) and "name" in e for e in entries):
        raise unreadable(path, "it is not a Panoptic calibration, which has a list of named cameras")
    cameras = []
    for entry in entries:
        name = str(entry["name"])
        with reading_camera(path, name):
            metres = numbers(entry["t"], "t", 3) / 100
            cameras.append(
                checked_camera(name, entry["resolution"], entry["K"], entry["distCoef"], entry["R"], metres)
            )
    return Calibration(path, tuple(cameras), "metres")
