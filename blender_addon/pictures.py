# SPDX-License-Identifier: GPL-3.0-or-later
"""From a path, or an image in the .blend file, to a file that the backend can read."""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .backend import BackendError
from .settings import absolute

PHONE_SUFFIXES = ".heic", ".heif", ".hif", ".avif"
"""Pictures that the backend reads and Blender may not."""
SUFFIXES = ".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".tga", ".jp2", ".psd", *PHONE_SUFFIXES
PHONE_GLOB = ";".join(f"*{suffix}" for suffix in PHONE_SUFFIXES)
_LINEAR_FILES = ".exr", ".hdr", ".dpx", ".cin"


@dataclass(frozen=True)
class Picture:
    name: str
    path: str
    version: object
    """Equal for two pictures with the same contents in the same place."""
    is_copy: bool = False


def chosen(role: str, path: str, name: str) -> Picture | None:
    """The file at `path` or the image called `name`, which is left as it is, unsaved changes included."""
    if path and name:
        raise BackendError(f"Choose a file or an image as the {role}, not both.")
    if not name:
        return _on_disk(Path(absolute(path)).name, absolute(path)) if path else None
    image: Any = bpy.data.images.get(name)
    if image is None:
        raise BackendError(f'The {role} "{name}" is not among the images of this .blend file.')
    source = absolute(bpy.path.abspath(image.filepath, library=image.library))
    # The original file is best: Blender ignores its rotation, colour profile and focal length.
    if image.source == "FILE" and not image.is_dirty and not source.lower().endswith(_LINEAR_FILES):
        return copy(role, name, image.packed_file.data) if image.packed_file else _on_disk(name, source)
    return copy(role, name, _png(_pixels(image), _exif(image, source)))


def copy(role: str, name: str, contents: bytes) -> Picture:
    """A file in the folder that Blender empties when it quits."""
    path = Path(bpy.app.tempdir, f"bodycast {role}")
    try:
        path.write_bytes(contents)
    except OSError as error:
        raise BackendError(f"Cannot write a copy of {name} to {path.parent}: {error.strerror}.") from error
    return Picture(name, str(path), hash(contents), is_copy=True)


def _on_disk(name: str, path: str) -> Picture:
    try:
        facts = Path(path).stat()
    except OSError:  # The backend says what is wrong with it.
        return Picture(name, path, None)
    return Picture(name, path, (path, facts.st_size, facts.st_mtime_ns))


def _pixels(image: Any) -> np.ndarray:
    """(H, W, channels) uint8 sRGB from the top row down, with straight alpha."""
    width, height = image.size
    if not width * height:
        raise BackendError(f'Blender gives no pixels for "{image.name}": save it as a file, and choose that.')
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    if image.is_float and not image.colorspace_settings.is_data:
        light = np.nan_to_num(pixels[..., :3]).clip(0)
        if image.channels == 4:
            light /= pixels[..., 3:].clip(1e-6)
        pixels[..., :3] = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    pixels *= 255
    return pixels.round(out=pixels).clip(0, 255, out=pixels).astype(np.uint8)[::-1]


def _exif(image: Any, source: str) -> bytes:
    """That of the JPEG from which an image came, so that a painted phone photo still stands upright."""
    if image.packed_file:
        head = image.packed_file.data
    elif image.source == "FILE" and Path(source).is_file():
        head = Path(source).read_bytes()
    else:
        return b""
    if not head.startswith(b"\xff\xd8") or (start := head.find(b"Exif\0\0")) < 4:
        return b""
    return head[start + 6 : start - 2 + int.from_bytes(head[start - 2 : start])]


def _png(pixels: np.ndarray, exif: bytes) -> bytes:
    """Blender's own ways to save an image mark it as saved, or apply the view transform."""
    height, width, channels = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, 8, {1: 0, 3: 2, 4: 6}[channels]),
        *([b"eXIf" + exif] if exif else []),
        b"IDAT" + zlib.compress(rows.tobytes(), 0),
        b"IEND",
    ]
    framed = ((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
    return b"".join([b"\x89PNG\r\n\x1a\n", *framed])
