"""A photo's focal length, where its EXIF still describes the pixels."""

import math
import re
from collections.abc import Mapping
from numbers import Real

from PIL.ExifTags import Base as Tag

_FILM_WIDTHS = {4 / 3: 34.6, 3 / 2: 36.0, 16 / 9: 35.3}
"""Millimetres along the long side at 35 mm film's diagonal. Cameras cut 16:9 from either of the others."""
_SENSOR_WIDTHS = (22.0, 24.0), (35.4, 37.0)
"""Millimetres: APS-C and full frame. Any other width comes from a resolution that an editor left stale."""
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}
_EQUIVALENTS = 10, 2000
_CROPPED = re.compile(rb'crs:HasCrop(="|>)True')


def focal_pixels(size: tuple[int, int], tags: Mapping[int, object], xmp: bytes = b"") -> float | None:
    """Follows resizing. None after cropping, except for a crop that keeps the shape and leaves no trace."""

    def number(tag: Tag) -> float:
        value = tags.get(tag)
        return float(value) if isinstance(value, Real) and math.isfinite(value) else 0.0

    short, long = sorted(size)
    stated = sorted((number(Tag.ExifImageWidth), number(Tag.ExifImageHeight)))
    film = next((width for shape, width in _FILM_WIDTHS.items() if _has_shape(short, long, shape)), None)
    reshaped = stated[0] > 0 and not _has_shape(short, long, stated[1] / stated[0])
    if film is None or reshaped or _CROPPED.search(xmp):
        return None
    equivalent = number(Tag.FocalLengthIn35mmFilm)
    # Apple counts digital zoom into the equivalent. Other makers differ, even from model to model.
    if number(Tag.DigitalZoomRatio) > 1.02 and not (equivalent and tags.get(Tag.Make) == "Apple"):
        return None
    if not equivalent and (resolution := number(Tag.FocalPlaneXResolution)) > 0:
        unit = _MILLIMETRES.get(round(number(Tag.FocalPlaneResolutionUnit)) or 2, 0)
        sensor = (stated[1] or long) / resolution * unit
        if any(low <= sensor <= high for low, high in _SENSOR_WIDTHS):
            equivalent = number(Tag.FocalLength) * film / sensor
    return equivalent / film * long if _EQUIVALENTS[0] <= equivalent <= _EQUIVALENTS[1] else None


def _has_shape(short: int, long: int, shape: float) -> bool:
    return math.isclose(long / short, shape, rel_tol=0.015)
