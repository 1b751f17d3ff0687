"""What one camera recorded: a video, a folder of frames, or one still."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from bodycast.errors import BodycastError
from bodycast.formats.files import check_count, unreadable
from bodycast.formats.pictures import read_photo
from bodycast.formats.video import Video, open_video
from bodycast.limits import MAX_FRAMES

PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".avif"),
    *(".bmp", ".jp2", ".ppm", ".pgm", ".psd", ".tga", ".heic", ".heif", ".hif"),
)


@dataclass(frozen=True)
class Footage:
    path: Path
    size: tuple[int, int]
    """Width and height as shown."""
    files: tuple[Path, ...]
    """The video, or the pictures in order."""
    video: Video | None = None

    @property
    def fps(self) -> float | None:
        """The nominal rate. Only videos say."""
        return self.video.fps if self.video else None

    @property
    def count(self) -> int:
        """Of frames. A video's is an estimate."""
        return self.video.count if self.video else len(self.files)

    def frames(self, start: float = 0) -> Iterator[tuple[float | None, np.ndarray]]:
        """Seconds since the first frame, if it is a video, and (H, W, 3) uint8 RGB.

        A video may leave out frames before `start` seconds.
        """
        if self.video:
            yield from self.video.frames(start)
            return
        for file in self.files:
            rgb = read_photo(file).rgb
            if rgb.shape[1::-1] != self.size:
                raise BodycastError(
                    f"The frame {file} is {rgb.shape[1]}x{rgb.shape[0]}, "
                    f"but {self.files[0].name} is {self.size[0]}x{self.size[1]}."
                )
            yield None, rgb


def open_footage(path: str | Path) -> Footage:
    path = Path(path)
    if path.is_dir() or path.suffix.lower() in PICTURE_SUFFIXES:
        files = _frame_files(path) if path.is_dir() else (path,)
        height, width = read_photo(files[0]).rgb.shape[:2]
        return Footage(path, (width, height), files)
    video = open_video(path)
    check_count(path, video.count)
    return Footage(path, video.size, (path,), video)


def natural_order(name: str) -> tuple[list[str | int], str]:
    """The sort key that puts `frame2` before `Frame10`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _frame_files(folder: Path) -> tuple[Path, ...]:
    try:
        with os.scandir(folder) as entries:
            visible = (entry.name for entry in entries if entry.name[0] != "." and not entry.is_dir())
            names = list(islice((n for n in visible if n.lower().endswith(PICTURE_SUFFIXES)), MAX_FRAMES + 1))
    except OSError as error:
        raise unreadable(folder, error.strerror or str(error)) from error
    check_count(folder, len(names))
    if not names:
        raise unreadable(folder, "the folder holds no frames in a format such as JPEG or PNG")
    files = tuple(folder / name for name in sorted(names, key=natural_order))
    # Masks or copies beside the frames would be played between them.
    numbered: dict[tuple[str | int, ...], str] = {}
    for file in files:
        numbers = tuple(natural_order(file.stem)[0][1::2])
        if numbers and (twin := numbered.setdefault(numbers, file.name)) != file.name:
            raise unreadable(folder, f"{twin} and {file.name} have the same frame number, so move one away")
    return files
