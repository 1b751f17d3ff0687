"""Opening picture files, with one clear sentence for each way in which that fails."""

import io
import struct
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import OpenEXR
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from bodycast.errors import BodycastError

MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP", "GIF", "JPEG2000", "PPM", "PSD", "TGA")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1")
_EXR_MAGIC = b"v/1\x01"
_TOO_LARGE = f"it has more than the limit of {MAX_PIXELS // 10**6} megapixels"
DAMAGED = "the file is damaged or cut short"


def unreadable(path: str | Path, cause: str) -> BodycastError:
    return BodycastError(f"Cannot read {path}: {cause}.")


def first_bytes(path: str | Path) -> bytes:
    """The signature of a file that exists, can be opened and is not empty."""
    try:
        if Path(path).is_dir():
            raise unreadable(path, "it is a folder")
        with Path(path).open("rb") as file:
            signature = file.read(12)
    except FileNotFoundError as error:
        raise unreadable(path, "the file does not exist") from error
    except OSError as error:
        raise unreadable(path, error.strerror or str(error)) from error
    if not signature:
        raise unreadable(path, "the file is empty")
    return signature


def open_picture(path: str | Path) -> Image.Image:
    """The decoded picture, turned upright, still in the file's own mode and colour space.

    Its `info["tags"]` holds the EXIF values by number.
    """
    signature = first_bytes(path)
    try:
        # Pillow warns about odd metadata, and about sizes below our own limit.
        with warnings.catch_warnings(action="ignore"), Path(path).open("rb") as file:
            Image.init()
            image = Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
            if image.width * image.height > MAX_PIXELS:
                raise unreadable(path, _TOO_LARGE)
            exif = image.getexif()
            image.info["tags"] = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
            ImageOps.exif_transpose(image, in_place=True)
            image.load()
    except Image.DecompressionBombError as error:
        raise unreadable(path, _TOO_LARGE) from error
    except UnidentifiedImageError as error:
        if signature[4:] in _HEIC_BRANDS:
            raise unreadable(path, "HEIC is not supported, so export the photo as JPEG") from error
        cause = "it is damaged, or not a picture such as JPEG, PNG, WebP or TIFF"
        raise unreadable(path, cause) from error
    except (OSError, SyntaxError, ValueError, TypeError, EOFError, RuntimeError, struct.error) as error:
        raise unreadable(path, DAMAGED) from error
    return image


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
                if np.prod(high.astype(np.float64) - low + 1) > MAX_PIXELS:
                    raise unreadable(path, _TOO_LARGE)
            file.seek(0)
            parts = OpenEXR.File(file, separate_channels=True).parts
    except (OSError, RuntimeError, ValueError) as error:
        raise unreadable(path, DAMAGED) from error
    if not parts or len(parts) != len(headers.parts):
        raise unreadable(path, DAMAGED)
    return {name: channel.pixels for part in parts for name, channel in part.channels.items()}
