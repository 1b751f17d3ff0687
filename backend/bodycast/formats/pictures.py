"""Photos, masks and depth maps, as people really save them."""

import io
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from tokenize import TokenError

import numpy as np
from PIL import Image, ImageChops, ImageCms

from bodycast.errors import BodycastError
from bodycast.formats.decoding import exr_channels, open_picture
from bodycast.formats.files import DAMAGED, first_bytes, unreadable
from bodycast.formats.lens import focal_pixels
from bodycast.formats.tones import to_srgb

MAX_DEPTH = 1000.0
"""Metres. Renderers fill the background of a depth pass with this or more."""
_WIDE_MODES = ("I", "I;16", "I;16L", "I;16B", "F")
_HIGHEST_LABEL = 63
_ROWS = 128
"""Converted at a time, since whole copies of a large photo take gigabytes."""


@dataclass(frozen=True)
class Photo:
    rgb: np.ndarray
    """(H, W, 3) uint8, sRGB, upright."""
    alpha: np.ndarray | None = None
    """(H, W) uint8, or None when no pixel is more than half transparent."""
    focal: float | None = None
    """The focal length in pixels of `rgb`, if the file's EXIF tells it and can be trusted."""


def read_photo(path: str | Path) -> Photo:
    image = open_picture(path)
    focal = focal_pixels(image.size, image.info["tags"], image.info.get("xmp") or b"")
    return Photo(_srgb(image), _alpha(image), focal)


def read_mask(path: str | Path, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W) bool from a cut-out, a white-on-black picture or small integer labels."""
    image = open_picture(path)
    _check_size("mask", path, (image.height, image.width), shape)
    if (alpha := _alpha(image)) is not None:
        mask = alpha >= 128
    else:
        if image.mode in _WIDE_MODES:
            level = np.nan_to_num(np.asarray(image))
        else:
            level = np.asarray(
                image if image.mode == "L" else reduce(ImageChops.lighter, _rgb(image).split())
            )
        labels = image.mode != "F" and level.max() <= _HIGHEST_LABEL
        mask = level > (0 if labels else level.max() / 2)
    if not mask.any():
        raise BodycastError(f"The mask {path} is empty: the person must be white on black.")
    if np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 0.9:
        raise BodycastError(f"The mask {path} covers the background: the person must be white on black.")
    return mask


def read_depth(path: str | Path, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W) float32 metres, 0 where unknown, from floating-point metres or 16-bit millimetres."""
    readers = {".npy": _npy_depth, ".exr": _exr_depth} | dict.fromkeys((".png", ".tif", ".tiff"), _grey_depth)
    if (reader := readers.get(Path(path).suffix.lower())) is None:
        raise unreadable(path, "depth must be .npy, .exr or .tif in metres, or a 16-bit .png in millimetres")
    depth = reader(path)
    _check_size("depth map", path, depth.shape, shape)
    known = (depth > 0) & (depth < MAX_DEPTH)
    if not known.any():
        raise BodycastError(f"The depth map {path} holds no depth between 0 and {MAX_DEPTH:.0f} metres.")
    return np.where(known, depth, 0).astype(np.float32)


def read_exr(path: str | Path) -> np.ndarray:
    """Linear float32: (H, W, 3) RGB, or (H, W) when the file has a single channel besides alpha."""
    return _exr_picture(path, exr_channels(path))


def _alpha(image: Image.Image) -> np.ndarray | None:
    if not image.has_transparency_data:
        return None
    if image.mode in _WIDE_MODES:
        alpha = (np.asarray(image) != image.info["transparency"]) * np.uint8(255)
    else:
        alpha = np.array((image if image.mode == "RGBA" else image.convert("RGBA")).getchannel("A"))
    return alpha if alpha.min() < 128 else None


def _srgb(image: Image.Image) -> np.ndarray:
    profile, transform = image.info.get("icc_profile"), None
    if profile:
        # Like picture viewers, ignore a profile that is broken or made for another mode.
        with suppress(ImageCms.PyCMSError):
            mode = _bytes(image.crop((0, 0, 1, 1))).mode
            transform = ImageCms.buildTransform(
                io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
            )
    rgb = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, _ROWS):
        band = _bytes(image.crop((0, top, image.width, min(top + _ROWS, image.height))))
        rgb[top : top + _ROWS] = np.asarray(transform.apply(band) if transform else _rgb(band))
    if not transform and (coded := image.info.get("nclx_profile")):
        return to_srgb(rgb, coded["color_primaries"], coded["transfer_characteristics"])
    return rgb


def _bytes(image: Image.Image) -> Image.Image:
    """As 8-bit grey, RGB or CMYK, which colour profiles describe."""
    if image.mode in _WIDE_MODES:
        levels = np.nan_to_num(np.asarray(image, np.float32)) * (255 if image.mode == "F" else 1 / 257)
        return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    if image.mode in ("1", "L", "LA"):
        return image.convert("L")
    return image if image.mode == "CMYK" else _rgb(image)


def _rgb(image: Image.Image) -> Image.Image:
    """Pillow warns when a palette's transparency is dropped in one step."""
    return (
        image
        if image.mode == "RGB"
        else (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
    )


def _check_size(kind: str, path: str | Path, found: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if found != tuple(wanted[:2]):
        raise BodycastError(
            f"The {kind} {path} is {found[1]}x{found[0]}, but the photo is {wanted[1]}x{wanted[0]}."
        )


def _npy_depth(path: str | Path) -> np.ndarray:
    if not first_bytes(path).startswith(b"\x93NUMPY"):
        raise unreadable(path, "it is not a NumPy array")
    try:
        depth = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError, SyntaxError, TokenError) as error:
        raise unreadable(path, f"{DAMAGED}, or holds Python objects") from error
    if depth.dtype.kind != "f":
        raise unreadable(path, f"depth must be floating-point metres, not {depth.dtype}")
    if depth.ndim > 2:
        depth = depth.squeeze()
    if depth.ndim != 2:
        raise unreadable(path, f"depth must have one value per pixel, not the shape {depth.shape}")
    return depth


def _grey_depth(path: str | Path) -> np.ndarray:
    image = open_picture(path)
    if image.mode not in _WIDE_MODES:
        raise unreadable(path, "it is an 8-bit or colour picture, and depth needs 16-bit grey in millimetres")
    return np.asarray(image, np.float32) / (1 if image.mode == "F" else 1000)


def _exr_depth(path: str | Path) -> np.ndarray:
    channels = exr_channels(path)
    for name, pixels in channels.items():
        if name == "Z" or "depth" in name.lower().split("."):
            return pixels
    picture = _exr_picture(path, channels)
    if picture.ndim == 2:
        return picture
    if not np.array_equal(picture[..., 0], picture[..., 1], equal_nan=True) and picture[..., 1:].any():
        raise unreadable(path, "it is a colour picture with no depth channel")
    return picture[..., 0]


def _exr_picture(path: str | Path, channels: dict[str, np.ndarray]) -> np.ndarray:
    for layer in sorted((name[:-1] for name in channels if name.endswith("R")), key=len):
        if f"{layer}G" in channels and f"{layer}B" in channels:
            return np.stack([channels[layer + name] for name in "RGB"], axis=2, dtype=np.float32)
    planes = [pixels for name, pixels in channels.items() if name != "A"]
    if len(planes) != 1:
        raise unreadable(path, f"it needs RGB or a single channel, and has {', '.join(channels)}")
    return planes[0].astype(np.float32)
