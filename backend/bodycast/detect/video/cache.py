"""Sightings kept in the user's cache folder by the footage's content. `BODYCAST_CACHE` moves the folder."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from bodycast.detect.crops import Region
from bodycast.detect.reading import Reader
from bodycast.detect.sightings import Sightings, Silhouette
from bodycast.detect.video import tracking
from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing, sweep
from bodycast.formats.files import unreadable
from bodycast.formats.footage import Footage
from bodycast.motion.regressor import Regressor

MOST_BYTES = 500_000_000
"""Beyond this, the entries that were used longest ago are deleted."""


def contents(footage: Footage) -> Iterator[bytes]:
    """Every byte of the footage in pieces, each file followed by its length."""
    for path in footage.files:
        try:
            with path.open("rb") as file:
                while piece := file.read(1 << 22):
                    yield piece
                yield file.tell().to_bytes(8)
        except OSError as error:
            raise unreadable(path, error.strerror or str(error)) from error


def entry_for(pieces: Iterable[bytes], reader: Reader, regressor: Regressor | None = None) -> Path:
    """Where the sightings of footage with these `contents` belong."""
    digest = hashlib.sha256(f"{tracking.VERSION} ".encode() + reader.fingerprint)
    digest.update(regressor.fingerprint if regressor else b"")
    for piece in pieces:
        digest.update(piece)
    folder = Path(os.environ.get("BODYCAST_CACHE") or user_cache_path("bodycast", appauthor=False))
    return folder.expanduser() / "keypoints" / f"{digest.hexdigest()}.npz"


def for_people(entry: Path, people: int | None) -> Path:
    """The entry of sightings that are good only for so many of the largest people."""
    return entry.with_stem(f"{entry.stem}_people{people}") if people else entry


def load(entry: Path, footage: Footage) -> Sightings | None:
    """None if the entry is missing or damaged."""
    with suppress(OSError):
        os.utime(entry)
    try:
        with entry.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            outlined = zip(saved["outlined"].tolist(), saved["regions"].tolist(), saved["masks"], strict=True)
            return Sightings(
                footage.path,
                "blazepose",
                footage.size,
                int(saved["count"]),
                saved["times"] if footage.video else None,
                saved["frame"],
                saved["keypoints"],
                saved["confidence"],
                {row: Silhouette(Region(*region), mask) for row, region, mask in outlined},
                saved.get("regressed"),
                bool(saved["camera_moves"]),
            )
    except Exception:  # Zip, zlib and NumPy's header parser share no base class.
        return None


def save(entry: Path, sightings: Sightings) -> None:
    silhouettes = sightings.silhouettes
    optional: dict = {} if sightings.regressed is None else {"regressed": sightings.regressed}
    try:
        with replacing(entry) as scratch:
            np.savez_compressed(
                scratch,
                count=sightings.count,
                times=[] if sightings.times is None else sightings.times,
                frame=sightings.frame,
                keypoints=sightings.keypoints,
                confidence=sightings.confidence,
                outlined=list(silhouettes),
                regions=[astuple(each.region) for each in silhouettes.values()],
                masks=[each.mask for each in silhouettes.values()],
                camera_moves=sightings.camera_moves,
                **optional,
            )
    except BodycastError as error:
        logging.getLogger("bodycast").warning("The keypoints are not kept for the next fit. %s", error)
    _prune(entry)


def _prune(newest: Path) -> None:
    sweep(newest.parent.glob(".*.npz"))
    with suppress(OSError):  # Another process is doing the same.
        entries = {path: path.stat() for path in newest.parent.glob("[0-9a-f]" * 64 + "*.npz")}
        excess = sum(entry.st_size for entry in entries.values()) - MOST_BYTES
        for path in sorted(entries.keys() - {newest}, key=lambda path: entries[path].st_mtime):
            if excess > 0:
                path.unlink()
                excess -= entries[path].st_size
