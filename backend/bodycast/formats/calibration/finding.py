"""From a file or folder to the reader of its format."""

import re
from collections.abc import Callable
from pathlib import Path

from bodycast.formats.calibration.anipose import read_toml
from bodycast.formats.calibration.colmap import read_colmap
from bodycast.formats.calibration.easymocap import read_easymocap
from bodycast.formats.calibration.optical import read_xml
from bodycast.formats.calibration.panoptic import read_panoptic
from bodycast.formats.calibration.rig import Calibration, listed, visible_files
from bodycast.formats.files import first_bytes, open_text, unreadable

_KINDS = "a camera TOML, EasyMocap's .yml pair, a COLMAP model, a .qca.txt, a .xcp or Panoptic's .json"
_COLMAP = re.compile(r"(cameras|images|points3d|rigs|frames)\.(txt|bin)")
_READERS: dict[str, Callable[[Path], Calibration]] = {
    ".toml": read_toml,
    ".json": read_panoptic,
    **dict.fromkeys((".yml", ".yaml"), read_easymocap),
    **dict.fromkeys((".txt", ".qca", ".xcp", ".xml"), read_xml),
}
_MARKS = {
    ".toml": r"\bmatrix\s*=",
    ".json": r'"distCoef"',
    **dict.fromkeys((".txt", ".qca", ".xcp", ".xml"), r"<calibration\b|<Cameras\b"),
}
_SEARCHED_CHARACTERS = 1 << 16


def read_calibration(path: str | Path) -> Calibration:
    """The cameras in a calibration file, or in the one calibration that a folder holds."""
    path = Path(path)
    try:
        if path.is_dir():
            path = _only_calibration(path)
        first_bytes(path)
        reader = read_colmap if _COLMAP.fullmatch(path.name.lower()) else _READERS.get(path.suffix.lower())
        if reader is None:
            raise unreadable(path, f"a calibration is {_KINDS}")
        return reader(path)
    except RecursionError as error:
        raise unreadable(path, "it is nested too deeply to be a calibration") from error
    except OSError as error:
        raise unreadable(error.filename or path, error.strerror or str(error)) from error


def _only_calibration(folder: Path) -> Path:
    for place in (folder, folder / "sparse", folder / "0", folder / "sparse" / "0"):
        files = visible_files(place) if place.is_dir() else {}
        # Each pair is one calibration, written twice.
        for kept, copy in (
            ("cameras.bin", "cameras.txt"),
            ("camera_array.toml", "camera_array_aniposelib.toml"),
        ):
            if kept in files:
                files.pop(copy, None)
        found = [file for file in files.values() if _starts_calibration(file)]
        if len(found) > 1:
            names = listed([file.name for file in found])
            raise unreadable(place, f"it holds several calibrations, so name one of {names}")
        if found:
            return found[0]
    raise unreadable(folder, f"it holds no calibration, which is {_KINDS}")


def _starts_calibration(file: Path) -> bool:
    if mark := _MARKS.get(file.suffix.lower()):
        with open_text(file) as opened:
            if re.search(mark, opened.read(_SEARCHED_CHARACTERS)):
                return True
    return file.name.lower() in ("intri.yml", "intri.yaml", "cameras.txt", "cameras.bin")
