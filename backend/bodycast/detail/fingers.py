"""The joints of the hands that a photo shows clearly, read by MediaPipe's hand model."""

import logging
from functools import cache
from pathlib import Path

import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.body.posed import PosedBody
from bodycast.detect.blazepose import _Network
from bodycast.detect.crops import Pyramid, Region
from bodycast.downloads import hand_model_folder
from bodycast.errors import BodycastError
from bodycast.photo import frustum
from bodycast.progress import Progress

WRIST, KNUCKLES = 0, [5, 9, 13, 17]
"""Of 21 joints: after the wrist come four for the thumb and for each finger, from its root to its tip."""
_SIZE = 224
_WINDOW = 0.17
"""Of the person's height: about twice a relaxed hand."""
_STARTS = [
    (ahead, aside, 1.0, 0.0) for ahead, aside in ((0, 0), (0.17, 0), (-0.17, 0), (0, 0.17), (0, -0.17))
]
_CHECKS = [(0.0, 0.0, zoom, turn) for zoom in (0.85, 1.1) for turn in (-0.3, 0, 0.3)]
"""Looks round a window: a move ahead and aside as shares of its side, a zoom, and radians."""
_LIKELY, _SURE = 0.2, 0.7
_SCATTER = 0.009
"""Of the person's height. Looks that differ by more are guesses."""


class HandReader:
    def __init__(self, folder: Path) -> None:
        self._network = _Network((folder / "hand_landmark_full.tflite").read_bytes())

    def _look(self, picture: Pyramid, region: Region, looks: list) -> tuple[np.ndarray, np.ndarray]:
        """For each look, the probability of a hand, and its (21, 3) joints in pixels."""
        scores, hands = [], []
        for ahead, aside, zoom, turn in looks:
            x, y = region.place(np.array([0.5 + aside, 0.5 - ahead]))
            moved = Region(x, y, region.side * zoom, region.angle + turn)
            joints, score, _, _ = self._network(picture.crop(moved, _SIZE))
            joints = joints.reshape(-1, 3) / _SIZE
            scores.append(score[0])
            hands.append(np.column_stack([moved.place(joints[:, :2]), joints[:, 2] * moved.side / 0.4]))
        return np.array(scores), np.array(hands)

    def read(self, picture: Pyramid, region: Region) -> np.ndarray | None:
        """(21, 3) joints in pixels, with depth from the wrist, if a hand points up in or near `region`."""
        for looks, needed in (_STARTS, _LIKELY), (_CHECKS[1::3], _LIKELY):
            scores, hands = self._look(picture, region, looks)
            if scores.max() < needed:
                return None
            best = hands[scores.argmax(), :, :2]
            region = _towards(
                (best.min(0) + best.max(0)) / 2, best[KNUCKLES].mean(0) - best[WRIST], region.side
            )
        scores, hands = self._look(picture, region, _CHECKS)
        joints = np.median(hands[scores >= np.median(scores)], 0)
        scatter = np.median(np.linalg.norm((hands - joints)[..., :2], axis=2).mean(1))
        return joints if np.median(scores) > _SURE and scatter < _SCATTER * region.side / _WINDOW else None


def _towards(centre: np.ndarray, way: np.ndarray, side: float) -> Region:
    return Region(centre[0], centre[1], side, np.arctan2(way[0], -way[1]))


_reader_in = cache(HandReader)


def load_hand_reader(progress: Progress) -> HandReader | None:
    try:
        return _reader_in(hand_model_folder(progress))
    except BodycastError as error:
        logging.getLogger("bodycast").warning("Without the hand model, hands have no fingers. %s", error)
        return None


def find_hands(
    reader: HandReader, picture: np.ndarray, mask: np.ndarray, body: PosedBody, perspective: float
) -> list[np.ndarray]:
    """(21, 3) joints in frustum units for each hand in a crop round the person. Depth is from the wrist."""
    pyramid, unit = Pyramid(picture), len(mask) / 2
    pixels = frustum.to_pixels(frustum.to_frustum(body.bones[1], perspective), mask.shape)
    hands: list[np.ndarray] = []
    for side in "left", "right":
        elbow, wrist, palm = (pixels[JOINT[f"{side}_{name}"]] for name in ("elbow", "wrist", "hand"))
        joints = reader.read(pyramid, _towards(palm, wrist - elbow, _WINDOW * body.height * unit))
        if joints is None:
            continue
        columns, rows = np.rint(joints[:, :2]).clip(0, np.array(mask.shape[::-1]) - 1).astype(int).T
        joints = (joints - [*(np.array(mask.shape[::-1]) - 1) / 2, 0]) / unit
        is_new = all(
            np.linalg.norm((joints - other)[:, :2], axis=1).mean() > 0.025 * body.height for other in hands
        )
        if is_new and mask[rows, columns].mean() > 0.7:
            hands.append(joints)
    return hands
