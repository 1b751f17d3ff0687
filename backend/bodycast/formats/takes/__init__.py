"""Writing a take for other programs. docs/takes.md has the layouts."""

from pathlib import Path

from bodycast.errors import BodycastError
from bodycast.formats.atomic import check_writable, replacing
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
