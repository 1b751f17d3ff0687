"""Writing a file so that readers see the old one or the new one, never a part."""

import os
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bodycast.errors import BodycastError

MESH_SUFFIXES = ".glb", ".obj", ".ply", ".stl"
TAKE_SUFFIXES = ".npz", ".glb", ".bvh"
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; what the block writes there becomes `path`.

    Parent folders are created, and a symbolic link is written through. If the block fails, `path`
    is untouched. An `OSError`, such as a full disk, becomes a `BodycastError` that names `path`.
    """
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".bodycast-{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise BodycastError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def sweep(scraps: Iterable[Path]) -> None:
    """Delete those of these half-written files that nobody has added to for a day."""
    for path in scraps:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def check_writable(path: str | Path, suffixes: Sequence[str] = ()) -> None:
    """Refuse a path that lacks one of the suffixes, or that `replacing` would fail on. Creates nothing."""
    if suffixes and Path(path).suffix.lower() not in suffixes:
        endings = " or ".join(filter(None, [", ".join(suffixes[:-1]), suffixes[-1]]))
        raise BodycastError(f"Cannot write {path}: the name must end in {endings}.")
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
