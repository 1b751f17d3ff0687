"""The people in a photo, and the mask of one of them."""

import logging

import cv2
import numpy as np
import torch

from bodycast.detect.blazepose import HIPS, SHOULDERS, load_blazepose
from bodycast.detect.masks.cutouts import backdrop, cut_out_people
from bodycast.detect.masks.outline import outline
from bodycast.detect.masks.sam import Sam, load_sam
from bodycast.detect.search import find_people
from bodycast.downloads import blazepose_folder, hub_folder
from bodycast.errors import BodycastError
from bodycast.formats.pictures import Photo
from bodycast.progress import Progress, part_of, silent


class People:
    """Who is in a photo, by falling area, down to number `wanted` at least.

    Transparency that outlines people is taken as it is. Otherwise they are searched for.
    """

    def __init__(
        self, photo: Photo, wanted: int, progress: Progress = silent, device: torch.device | str = "cpu"
    ) -> None:
        model = load_blazepose(blazepose_folder(part_of(progress, 0.0, 0.25)), device)
        progress("Finding people", 0.25)
        self._rgb, self._opaque = photo.rgb, None if photo.alpha is None else photo.alpha >= 128
        self._figures: list[list[int]] = []
        if self._opaque is not None:
            if not self._opaque.any():
                raise BodycastError("No person was found in the photo, which is transparent all over.")
            labels, self._figures = cut_out_people(self._rgb, self._opaque, model)
            if self._figures:
                self._labels = labels
            else:
                del labels
                self._rgb = backdrop(self._rgb, self._opaque)
        self._poses = [] if self._figures else find_people(self._rgb, model, wanted)

    def __len__(self) -> int:
        return len(self._figures or self._poses)

    def middles(self) -> list[np.ndarray]:
        """A pixel (x, y) in the middle of each person."""
        if self._figures:
            moments = (cv2.moments((self._labels == main).view(np.uint8)) for main, *_ in self._figures)
            return [np.array([each["m10"], each["m01"]]) / each["m00"] for each in moments]
        return [pose.keypoints[SHOULDERS * 2 + HIPS].mean(axis=0) for pose in self._poses]

    def mask(self, person: int, device: torch.device, progress: Progress = silent) -> np.ndarray:
        """(H, W) bool mask of a person, numbered from 1."""
        _require(person, len(self))
        if self._figures:
            return np.isin(np.arange(self._labels.max() + 1), self._figures[person - 1])[self._labels]
        sam = _sam(part_of(progress, 0.0, 0.3))
        progress("Outlining the person", 0.3)
        mask = outline(self._rgb, self._poses[person - 1], sam, device)
        progress("Outlining the person", 1.0)
        return mask if self._opaque is None else mask & self._opaque


def person_mask(photo: Photo, person: int, device: torch.device, progress: Progress = silent) -> np.ndarray:
    """(H, W) bool mask of a person, numbered from 1 by falling area."""
    return People(photo, max(person, 1), part_of(progress, 0.0, 0.4), device).mask(
        person, device, part_of(progress, 0.4, 1.0)
    )


def _require(person: int, found: int) -> None:
    if person < 1:
        raise BodycastError(f"People are numbered from 1, so there is no person {person}.")
    if not found:
        raise BodycastError("No person was found in the photo; if there is one, supply a mask.")
    if person > found:
        people = "1 person was" if found == 1 else f"{found} people were"
        raise BodycastError(f"There is no person {person}: only {people} found in the photo.")


def _sam(progress: Progress) -> Sam | None:
    try:
        folder = hub_folder("facebook/sam2.1-hiera-tiny", progress)
    except BodycastError as error:
        logging.getLogger("bodycast").warning("Without SAM, the person's outline is rougher. %s", error)
        return None
    return load_sam(folder)
