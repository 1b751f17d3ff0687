"""Where a photo cuts a person off."""

import cv2
import numpy as np
from scipy import ndimage

from bodycast.photo import frustum
from bodycast.photo.crop import Crop

OPEN = 1e3


def cut_edges(mask: np.ndarray, crop: Crop) -> np.ndarray:
    """(2, 2) least and greatest x and y that were seen, in frustum units; `OPEN` away where nothing is cut.

    A side is cut where the person meets the photo's border, or ends in a straight line, as in a padded
    cut-out.
    """
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    person, size = mask[top : top + height, left : left + width], max(width, height)
    corners = np.array([[left, top], [left + width, top + height]])
    margins = np.abs(corners - [[0, 0], mask.shape[::-1]])
    cut = margins <= 0.004 * size
    for end, axis in np.ndindex(2, 2):
        lines = (person if axis else person.T)[:: -1 if end else 1]
        outer, inner = (lines[min(int(share * size), len(lines) - 1)].sum() for share in (0, 0.015))
        cut[end, axis] |= outer > max(0.85 * inner, 0.06 * size)
    return np.where(cut, (corners - 0.5 - crop.centre) / crop.unit, [[-OPEN], [OPEN]])


def beyond(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(...) how far frustum points lie past the cut edges; negative within them."""
    return np.maximum(edges[0] - points[..., :2], points[..., :2] - edges[1]).max(-1)


def outline(mask: np.ndarray) -> np.ndarray:
    """(N, 2) frustum points round a crop's mask."""
    return frustum.from_pixels(np.argwhere(mask & ~ndimage.binary_erosion(mask))[:, ::-1], mask.shape)
