"""Finds the user's photos and videos, and the person in each picture."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bodycast.detect.masks.people import person_mask
from bodycast.errors import BodycastError
from bodycast.formats.footage import PICTURE_SUFFIXES, open_footage
from bodycast.formats.pictures import Photo, read_mask, read_photo
from bodycast.photo.pipeline import Pipeline

VIDEO_SUFFIXES = ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv"
_MASK = "_mask"
_FRAME_GAP = 1.0
"""Seconds. Frames closer together than this teach much the same."""


@dataclass(frozen=True)
class Source:
    path: Path
    mask: Path | None

    def people(self, pipeline: Pipeline, skipped: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each picture, with the mask of its largest person. What has none is explained in `skipped`."""
        try:
            for moment, photo in self._pictures():
                try:
                    shape = photo.rgb.shape[:2]
                    mask = (
                        read_mask(self.mask, shape) if self.mask else person_mask(photo, 1, pipeline.device)
                    )
                    pipeline.frame(mask)  # refuses a person who is too small
                except BodycastError as error:
                    skipped.append(f"{self.path}{moment}: {error}")
                else:
                    yield photo.rgb, mask
        except BodycastError as error:
            skipped.append(f"{self.path}: {error}")

    def _pictures(self) -> Iterator[tuple[str, Photo]]:
        if self.path.suffix.lower() in PICTURE_SUFFIXES:
            yield "", read_photo(self.path)
        elif self.path.suffix.lower() in VIDEO_SUFFIXES:
            due = 0.0
            for seconds, rgb in open_footage(self.path).frames():
                if seconds is not None and seconds >= due:
                    due = seconds + _FRAME_GAP
                    yield f" at {seconds:.0f} s", Photo(rgb)
        else:
            raise BodycastError("It is not named like a photo or a video.")


def _files_under(path: Path) -> list[Path]:
    if not path.exists():
        raise BodycastError(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    visible = (file for file in path.rglob("*") if not any(p[0] == "." for p in file.relative_to(path).parts))
    return sorted(file for file in visible if not file.is_dir())


def _key(path: Path, ending: str = "") -> tuple[Path, str]:
    return path.parent, path.stem.casefold() + ending


def find_sources(paths: Sequence[Path]) -> list[Source]:
    """The named files, and those under the named folders. `NAME_mask.png` is the mask of `NAME.jpg`."""
    files = list({os.path.realpath(file): file for path in paths for file in _files_under(path)}.values())
    masks = {
        _key(file): file
        for folder in {file.parent for file in files}
        for file in sorted(folder.iterdir())
        if file.stem.casefold().endswith(_MASK) and file.suffix.lower() in PICTURE_SUFFIXES
    }
    return [
        Source(file, masks.get(_key(file, _MASK)) if file.suffix.lower() in PICTURE_SUFFIXES else None)
        for file in files
        if _key(file) not in masks
    ]
