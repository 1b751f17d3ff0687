"""What the pixels alone say about a person's motion, at a hundredth of the cost of a look."""

from collections.abc import Sequence

import cv2
import numpy as np

from bodycast.detect.blazepose import Pose
from bodycast.detect.crops import Region
from bodycast.detect.video.snapshots import Snapshot

_FINE, _COARSE = 256, 128
"""Pixels across a person's region."""
_NOISE = 10
"""Levels of grey."""
_PIXEL = np.ones((3, 3), np.uint8)


class Likeness:
    """How a person looked in one frame."""

    def __init__(self, picture: Snapshot, pose: Pose) -> None:
        self._region = pose.region
        patch, body = picture.patch(pose.region, _FINE), (pose.mask_logits > -2).astype(np.uint8)
        # The mask can miss a thin or blurred limb.
        for x, y, _ in pose.guesses.clip(-1, 2) * _FINE:
            cv2.circle(body, (round(x), round(y)), 6, (1,), -1)
        self._body = cv2.dilate(body, _PIXEL, iterations=3) > 0
        self._greys = patch[self._body].astype(np.float32)
        self._darker = cv2.erode(patch, _PIXEL)[self._body] - self._greys
        self._brighter = cv2.dilate(patch, _PIXEL)[self._body] - self._greys

    def holds(self, picture: Snapshot, slack: float) -> bool:
        """Whether no edge on the person has moved by more than `slack` pixels of the model's crop."""
        change = picture.patch(self._region, _FINE)[self._body] - self._greys
        return bool(
            ((change >= slack * self._darker - _NOISE) & (change <= slack * self._brighter + _NOISE)).all()
        )


def strays(pictures: Sequence[Snapshot], region: Region, way: float) -> list[float]:
    """For each picture but the first and last, the share of `region` that shows what neither of those does.

    Things may move by `way`, a share of the side, from the first to the last. A limb that darts out and back
    goes further.
    """
    first, *middle, last = (picture.patch(region, _COARSE) for picture in pictures)
    reach = np.ones((2 * round(way * _COARSE / 2) + 3,) * 2, np.uint8)
    darkest = cv2.erode(np.minimum(first, last), reach).astype(np.int16) - _NOISE
    brightest = cv2.dilate(np.maximum(first, last), reach).astype(np.int16) + _NOISE
    return [float(np.mean((patch < darkest) | (patch > brightest))) for patch in middle]
