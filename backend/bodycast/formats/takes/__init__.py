"""Writing a take for other programs. docs/takes.md has the layouts."""

import os
from pathlib import Path

from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.formats.takes.amass import write_npz
from bodycast.formats.takes.bvh import write_bvh
from bodycast.formats.takes.glb import write_glb
from bodycast.motion.take import Take

_WRITERS = {".npz": write_npz, ".glb": write_glb, ".bvh": write_bvh}


def check_take_path(path: str | Path) -> None:
    """Refuse a path that `write_take` would fail on, before any work is done. Creates nothing."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise BodycastError(f"Cannot write {path}: the name must end in .npz, .glb or .bvh.")
    check_writable(path)


def write_take(take: Take, path: str | Path) -> None:
    """Write the format that the suffix names. A failure leaves `path` as it was."""
    check_take_path(path)
    with replacing(path) as scratch, scratch.open("wb") as file:
        _WRITERS[Path(path).suffix.lower()](take, file)


def check_writable(path: str | Path) -> None:
    target = Path(os.path.realpath(path))
    try:
        if target.is_dir():
            raise BodycastError(f"Cannot write {path}: it is a folder.")
        folder = next((parent for parent in target.parents if parent.exists()), target.parent)
    except OSError as error:
        raise BodycastError(f"Cannot write {path}: {error.strerror}.") from error
    if not folder.is_dir():
        raise BodycastError(f"Cannot write {path}: {folder} is not a folder.")
    # Only trying tells the truth on network shares and on Windows; `tempfile` retries for ever there.
    probe = folder / f".bodycast-{os.urandom(8).hex()}"
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise BodycastError(f"Cannot write {path}: no file can be created in {folder}.") from error
