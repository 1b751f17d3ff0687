"""The mask of one person in a photo."""

import logging
from typing import TYPE_CHECKING

import numpy as np
import torch

from bodycast.detect.blazepose import load_blazepose
from bodycast.detect.cutouts import backdrop, cut_out_people
from bodycast.detect.outline import outline
from bodycast.detect.search import find_people
from bodycast.downloads import blazepose_folder, hub_folder
from bodycast.errors import BodycastError
from bodycast.formats.pictures import Photo
from bodycast.progress import Progress, part_of, silent

if TYPE_CHECKING:
    from bodycast.detect.sam import Sam


def person_mask(photo: Photo, person: int, device: torch.device, progress: Progress = silent) -> np.ndarray:
    """(H, W) bool mask of a person, numbered from 1 by falling area.

    Transparency that outlines people is taken as it is. Otherwise they are searched for.
    """
    if person < 1:
        raise BodycastError(f"People are numbered from 1, so there is no person {person}.")
    model = load_blazepose(blazepose_folder(part_of(progress, 0.0, 0.1)))
    progress("Finding people", 0.1)
    rgb, opaque = photo.rgb, None if photo.alpha is None else photo.alpha >= 128
    if opaque is not None:
        if not opaque.any():
            raise BodycastError("No person was found in the photo, which is transparent all over.")
        labels, figures = cut_out_people(rgb, opaque, model)
        if figures:
            _require(person, len(figures))
            progress("Finding people", 1.0)
            return np.isin(np.arange(labels.max() + 1), figures[person - 1])[labels]
        del labels
        rgb = backdrop(rgb, opaque)
    poses = find_people(rgb, model, person)
    _require(person, len(poses))
    sam = _sam(part_of(progress, 0.4, 0.6))
    progress("Outlining the person", 0.6)
    mask = outline(rgb, poses[person - 1], sam, device)
    progress("Outlining the person", 1.0)
    return mask if opaque is None else mask & opaque


def _require(person: int, found: int) -> None:
    if not found:
        raise BodycastError("No person was found in the photo; if there is one, supply a mask.")
    if person > found:
        people = "1 person was" if found == 1 else f"{found} people were"
        raise BodycastError(f"There is no person {person}: only {people} found in the photo.")


def _sam(progress: Progress) -> "Sam | None":
    try:
        folder = hub_folder("facebook/sam2.1-hiera-tiny", progress)
    except BodycastError as error:
        logging.getLogger("bodycast").warning("Without SAM, the person's outline is rougher. %s", error)
        return None
    from bodycast.detect.sam import load_sam  # Takes seconds, which a cut-out need not wait for.

    return load_sam(folder)
