"""Writing a take for other programs. docs/takes.md has the layouts."""

from pathlib import Path

from bodycast.formats.atomic import TAKE_SUFFIXES, check_writable, replacing
from bodycast.formats.takes.amass import write_npz
from bodycast.formats.takes.bvh import write_bvh
from bodycast.formats.takes.glb import write_glb
from bodycast.motion.take import Take

_WRITERS = {".npz": write_npz, ".glb": write_glb, ".bvh": write_bvh}


def write_take(take: Take, path: str | Path) -> None:
    """Write the format that the suffix names. A failure leaves `path` as it was."""
    check_writable(path, TAKE_SUFFIXES)
    with replacing(path) as scratch, scratch.open("wb") as file:
        _WRITERS[Path(path).suffix.lower()](take, file)
