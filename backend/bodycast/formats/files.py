"""Opening files, with one clear sentence for each way in which that fails."""

import json
from pathlib import Path
from typing import TextIO

from bodycast.errors import BodycastError
from bodycast.limits import MAX_FRAMES

DAMAGED = "the file is damaged or cut short"


def unreadable(path: str | Path, cause: str) -> BodycastError:
    return BodycastError(f"Cannot read {path}: {cause}.")


def first_bytes(path: str | Path) -> bytes:
    """The signature of a file that exists, can be opened and is not empty."""
    try:
        if Path(path).is_dir():
            raise unreadable(path, "it is a folder")
        with Path(path).open("rb") as file:
            signature = file.read(12)
    except FileNotFoundError as error:
        raise unreadable(path, "the file does not exist") from error
    except OSError as error:
        raise unreadable(path, error.strerror or str(error)) from error
    if not signature:
        raise unreadable(path, "the file is empty")
    return signature


def open_text(path: Path) -> TextIO:
    """UTF-8, or the UTF-16 that Windows writes. Other bytes, as in a comment, become U+FFFD."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    return path.open(encoding=encoding, errors="replace")


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def check_count(path: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise unreadable(path, f"it has more than the limit of {MAX_FRAMES:,} frames")
