"""Who is in a photo and what the mask covers, as pictures for an artist to check and correct."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import cv2
import numpy as np

from bodycast.detect.crops import Box
from bodycast.formats.pictures import Photo, read_mask, read_photo
from bodycast.progress import Progress, part_of, silent

if TYPE_CHECKING:
    from bodycast.detect.masks.people import People

_SIDE = 256
"""The largest picture that Blender draws in a panel."""
_SOUGHT = 4
"""People to look for, unless a later one is asked for. Each makes the search longer."""
_CHOSEN, _OTHER = (255, 160, 40), (255, 255, 255)


@dataclass(frozen=True)
class Overview:
    picture: np.ndarray
    """(h, w, 3) uint8: the people, numbered, with everything but the mask dimmed."""
    people: int
    """How many were found. Nobody is looked for when the mask is given."""
    mask: np.ndarray
    """The bytes of a PNG file of the photo's size, which `read_mask` reads."""


@dataclass
class _Search:
    """Kept from one call to the next, so that choosing another person repeats nothing."""

    fingerprint: bytes
    sought: int
    people: "People"
    masks: dict[int, np.ndarray] = field(default_factory=dict)


_last: _Search | None = None


def overview(
    photo: str,
    person: int = 1,
    mask: str | None = None,
    paintable: bool = False,
    progress: Progress = silent,
) -> Overview:
    """With `paintable`, the photo shows faintly in the mask, which is all but empty if nobody is found."""
    progress("Reading the photo", 0.0)
    picture, middles = read_photo(photo), []
    height, width = picture.rgb.shape[:2]
    if mask is not None:
        silhouette = read_mask(mask, (height, width))
    elif len((search := _search(picture, person, part_of(progress, 0.0, 0.5))).people) or not paintable:
        if person not in search.masks:
            from bodycast.devices import run_on

            outline = partial(search.people.mask, person, progress=part_of(progress, 0.5, 1.0))
            search.masks[person] = run_on(None, outline)
        silhouette, middles = search.masks[person], search.people.middles()
    else:
        # Without one light pixel, the photo's own highlights would pass for the mask.
        silhouette = np.zeros((height, width), bool)
        silhouette[height // 2, width // 2] = True
    levels = silhouette * np.uint8(255)
    png = cv2.imencode(".png", _paintable(picture.rgb, silhouette) if paintable else levels)[1]
    return Overview(_annotated(picture.rgb, levels, middles, person), len(middles), png)


def _search(photo: Photo, person: int, progress: Progress) -> _Search:
    global _last
    digest = hashlib.sha256(repr(photo.rgb.shape).encode())
    for pixels in photo.rgb, photo.alpha:
        digest.update(b"" if pixels is None else np.ascontiguousarray(pixels).data)
    if _last is None or _last.fingerprint != digest.digest() or person > max(_last.sought, len(_last.people)):
        progress("Loading the models", 0.0)
        from bodycast.detect.masks.people import People

        sought = max(person, _SOUGHT)
        _last = _Search(digest.digest(), sought, People(photo, sought, progress))
    return _last


def _paintable(rgb: np.ndarray, silhouette: np.ndarray) -> np.ndarray:
    """BGR. The darkest of the person is over twice the lightest of the rest, so the two always part."""
    return rgb[..., ::-1] // 4 + silhouette[..., None] * np.uint8(192)


def _frame(levels: np.ndarray, middles: list[np.ndarray]) -> Box:
    """A square around the mask and everybody, as far as the photo allows."""
    left, top, width, height = cv2.boundingRect(levels)
    points = np.array([(left, top), (left + width, top + height), *middles])
    size = np.minimum(int(1.2 * np.ptp(points, axis=0).max()) + 1, whole := np.array(levels.shape[::-1]))
    corner = np.clip((points.min(axis=0) + points.max(axis=0) - size) // 2, 0, whole - size)
    return Box(*corner.astype(int).tolist(), *size.tolist())


def _annotated(rgb: np.ndarray, levels: np.ndarray, middles: list[np.ndarray], person: int) -> np.ndarray:
    frame = _frame(levels, middles)
    size = frame.fitted(_SIDE)
    small, cover = frame.cut(rgb, size), frame.cut(levels, size)[..., None] / 255
    picture = (small * cover + (0.3 * small + (10, 20, 50)) * (1 - cover)).astype(np.uint8)
    edges, _ = cv2.findContours((cover > 0.5).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(picture, edges, -1, _CHOSEN, 1, cv2.LINE_AA)
    for number, middle in enumerate(middles, 1):
        x, y = np.clip(frame.relative(middle) * size, 9, np.subtract(size, 10)).astype(int).tolist()
        cv2.circle(picture, (x, y), 9, _CHOSEN if number == person else _OTHER, -1, cv2.LINE_AA)
        font = cv2.FONT_HERSHEY_DUPLEX, 0.45
        (across, up), _ = cv2.getTextSize(str(number), *font, 1)
        cv2.putText(picture, str(number), (x - across // 2, y + up // 2), *font, (0, 0, 0), 1, cv2.LINE_AA)
    return picture
