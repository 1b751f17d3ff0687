"""What one camera recorded: a video, a folder of frames, or one still."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bodycast.errors import BodycastError
from bodycast.formats.decoding import unreadable
from bodycast.formats.pictures import read_photo
from bodycast.formats.video import Video, check_size, open_video

MAX_FRAMES = 1_000_000
PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".avif"),
    *(".bmp", ".jp2", ".ppm", ".pgm", ".psd", ".tga", ".heic", ".heif"),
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
        check_size(files[0], width, height)
        footage = Footage(path, (width, height), files)
    else:
        video = open_video(path)
        footage = Footage(path, video.size, (path,), video)
    if footage.count > MAX_FRAMES:
        raise unreadable(path, f"it has more than the limit of {MAX_FRAMES:,} frames")
    return footage


def natural_order(name: str) -> tuple[list[str | int], str]:
    """The sort key that puts `frame2` before `Frame10`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _frame_files(folder: Path) -> tuple[Path, ...]:
    try:
        files = [
            file
            for file in folder.iterdir()
            if file.suffix.lower() in PICTURE_SUFFIXES and not file.name.startswith(".") and not file.is_dir()
        ]
    except OSError as error:
        raise unreadable(folder, error.strerror or str(error)) from error
    if not files:
        raise unreadable(folder, "the folder holds no frames in a format such as JPEG or PNG")
    return tuple(sorted(files, key=lambda file: natural_order(file.name)))
