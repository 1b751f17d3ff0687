"""Decoding picture files, within the limits on their size."""

import io
import struct
import warnings
from contextlib import redirect_stdout, suppress
from pathlib import Path

import numpy as np
import OpenEXR
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from bodycast.formats.files import DAMAGED, first_bytes, unreadable
from bodycast.limits import MAX_PIXELS, MAX_SIDE

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF", "JPEG2000", "PPM", "PSD", "TGA")
_FAULTS = (OSError, SyntaxError, ValueError, TypeError, EOFError, RuntimeError, struct.error)
_EXR_MAGIC = b"v/1\x01"
_LIMIT = f"the limit is {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels a side"

register_heif_opener()
# Pillow refuses twice this many, and its default is below what phones take.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2)


def check_size(path: str | Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise unreadable(path, f"it is {width}x{height}, and {_LIMIT}")


def open_picture(path: str | Path) -> Image.Image:
    """The decoded picture, turned upright, still in the file's own mode and colour space.

    Its `info["tags"]` holds the EXIF values by number.
    """
    first_bytes(path)
    try:
        # Pillow warns about odd metadata, and about sizes below our own limit.
        with warnings.catch_warnings(action="ignore"), Path(path).open("rb") as file:
            Image.init()
            image = Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
            check_size(path, *image.size)
            if image.format == "TIFF" and image.getexif().get(ExifTags.Base.NewSubfileType) == 1:
                raise unreadable(
                    path, "it shows only a preview, as raw files do, so export the photo as JPEG"
                )
            if image.format == "HEIF" and _lacks_end(path):
                raise unreadable(path, DAMAGED)
            image.load()
            tags = image.info["tags"] = {}
            # Good pixels are kept whatever is wrong with their EXIF.
            with suppress(*_FAULTS):
                tags |= {**image.getexif(), **image.getexif().get_ifd(ExifTags.IFD.Exif)}
            with suppress(*_FAULTS):
                ImageOps.exif_transpose(image, in_place=True)
    except Image.DecompressionBombError as error:
        raise unreadable(path, f"it is too large: {_LIMIT}") from error
    except UnidentifiedImageError as error:
        cause = "it is damaged or cut short, or not a picture such as JPEG, PNG, HEIC, WebP or TIFF"
        raise unreadable(path, cause) from error
    except _FAULTS as error:
        raise unreadable(path, DAMAGED) from error
    return image


def _lacks_end(path: str | Path) -> bool:
    """Whether a HEIF file stops inside its box of pixels. libheif would paint the missing tiles green."""
    with Path(path).open("rb") as file:
        while len(header := file.read(16)) == 16:
            size, kind, long_size = struct.unpack(">I4sQ", header)
            size = long_size if size == 1 else size
            end = file.seek(max(size, 8) - 16, io.SEEK_CUR)
            if kind == b"mdat":
                return end > Path(path).stat().st_size
    return False


def exr_channels(path: str | Path) -> dict[str, np.ndarray]:
    """Every channel of every part of an EXR file by its full name, each (H, W)."""
    if not first_bytes(path).startswith(_EXR_MAGIC):
        raise unreadable(path, "it is not an EXR file")
    try:
        # OpenEXR prints about a damaged part, leaves it out and carries on.
        with redirect_stdout(io.StringIO()), Path(path).open("rb") as file:
            headers = OpenEXR.File(file, header_only=True)
            for part in headers.parts:
                low, high = part.header["dataWindow"]
                check_size(path, *(high.astype(np.int64) - low + 1).tolist())
            file.seek(0)
            parts = OpenEXR.File(file, separate_channels=True).parts
    except (OSError, RuntimeError, ValueError) as error:
        raise unreadable(path, DAMAGED) from error
    if not parts or len(parts) != len(headers.parts):
        raise unreadable(path, DAMAGED)
    return {name: channel.pixels for part in parts for name, channel in part.channels.items()}
