"""The face and the hands that a photo shows clearly, read by MediaPipe's models.

Pictures are crops round the person. Points are in `bodycast.photo.frustum`'s units, at an unknown depth.
"""

import logging
from functools import cache
from pathlib import Path

import numpy as np
import torch

from bodycast.body.kinematics import JOINT
from bodycast.body.posed import PosedBody
from bodycast.detect.crops import Pyramid, Region
from bodycast.downloads import google_folder
from bodycast.errors import BodycastError
from bodycast.photo import frustum
from bodycast.progress import Progress
from bodycast.tflite import network
from bodycast.tflite.graph import read_graph

WRIST, KNUCKLES = 0, [5, 9, 13, 17]
"""Of a hand's 21 joints: after the wrist come four for the thumb and each finger, from root to tip."""
FOREHEAD, CHIN, EYE_CORNERS = 10, 152, [33, 263]
"""Of a face's 468 landmarks. The person's right eye is first."""

Look = tuple[float, float, float, float]
"""A move ahead and aside as shares of a window's side, a zoom, and a turn in radians."""
_STARTS: list[Look] = [
    (ahead, aside, 1, 0) for ahead, aside in ((0, 0), (0.17, 0), (-0.17, 0), (0, 0.17), (0, -0.17))
]
_CHECKS: list[Look] = [(0.0, 0.0, zoom, turn) for zoom in (0.9, 1.1) for turn in (-0.15, 0, 0.15)]
_SCATTER = 0.05
"""Of the window's side. Looks that differ by more are guesses."""
_MODELS = {"face": ("face_landmark.tflite", 192, 1.0), "hands": ("hand_landmark_full.tflite", 224, 2.5)}
"""The file, the pixels across its input, and the factor that puts its depths in those pixels."""


class Reader:
    def __init__(self, name: str, folder: Path, device: torch.device) -> None:
        file, self._size, self._depth = _MODELS[name]
        graph = read_graph(folder / file)
        self._network = network(graph.only(graph.outputs[:2]), device)

    def look(self, picture: Pyramid, region: Region, looks: list[Look]) -> tuple[np.ndarray, np.ndarray]:
        """For each look, the model's score and its (K, 3) points in pixels."""
        regions = []
        for ahead, aside, zoom, turn in looks:
            x, y = region.place(np.array([0.5 + aside, 0.5 - ahead]))
            regions.append(Region(x, y, region.side * zoom, region.angle + turn))
        points, scores = self._network(np.array([picture.crop(each, self._size) for each in regions]))
        found = [
            np.column_stack([moved.place(own[:, :2]), own[:, 2] * moved.side * self._depth])
            for moved, own in zip(regions, points.reshape(len(looks), -1, 3) / self._size, strict=True)
        ]
        return scores.ravel(), np.array(found)

    def agreed(self, picture: Pyramid, mask: np.ndarray, region: Region, least: float) -> np.ndarray | None:
        """The (K, 3) points, if several looks score at least so much, agree, and lie on the person."""
        scores, found = self.look(picture, region, _CHECKS)
        points = found[scores >= np.median(scores)].mean(0)
        scatter = np.median(np.linalg.norm((found - points)[..., :2], axis=2).mean(1)) / region.side
        last = np.array(mask.shape[::-1]) - 1
        columns, rows = np.rint(points[:, :2]).clip(0, last).astype(int).T
        if np.median(scores) < least or scatter > _SCATTER or mask[rows, columns].mean() < 0.7:
            return None
        return (points - np.append(last / 2, 0)) / (len(mask) / 2)


_kept = cache(Reader)
"""Only on the CPU: video memory goes back after each job."""


def load_reader(name: str, device: torch.device, progress: Progress) -> Reader | None:
    """The model "face" or "hands", or None and a warning if it cannot be had."""
    try:
        return (_kept if device.type == "cpu" else Reader)(name, google_folder(name, progress), device)
    except BodycastError as error:
        logging.getLogger("bodycast").warning("The %s will be coarser. %s", name, error)
        return None


def _towards(points: np.ndarray, up: np.ndarray, side: float) -> Region:
    x, y = (points.min(0) + points.max(0))[:2] / 2
    return Region(x, y, side, np.arctan2(up[0], -up[1]))


def _pixels(points: np.ndarray, mask: np.ndarray, perspective: float) -> np.ndarray:
    return frustum.to_pixels(frustum.to_frustum(points, perspective), mask.shape)


def find_hands(
    reader: Reader, picture: Pyramid, mask: np.ndarray, body: PosedBody, perspective: float
) -> list[np.ndarray]:
    """(21, 3) joints for each hand that is seen."""
    pixels, window = _pixels(body.bones[1], mask, perspective), 0.17 * body.height * len(mask) / 2
    hands: list[np.ndarray] = []
    for side in "left", "right":
        elbow, wrist, palm = (pixels[JOINT[f"{side}_{name}"]] for name in ("elbow", "wrist", "hand"))
        region = _towards(palm[None], wrist - elbow, window)
        for looks in _STARTS, _CHECKS[1::3]:
            scores, found = reader.look(picture, region, looks)
            if seen := scores.max() > 0.2:
                best = found[scores.argmax()]
                region = _towards(best, best[KNUCKLES].mean(0) - best[WRIST], window)
        if seen and (joints := reader.agreed(picture, mask, region, 0.7)) is not None:
            gaps = [np.linalg.norm((joints - other)[:, :2], axis=1).mean() for other in hands]
            hands += [joints] * bool(min(gaps, default=np.inf) > 0.025 * body.height)
    return hands


def skull(body: PosedBody) -> np.ndarray:
    """The body's vertices that move with the head alone."""
    return body.vertices[body.body.weights[:, JOINT["head"]] > 0.9]


def find_face(
    reader: Reader, picture: Pyramid, mask: np.ndarray, body: PosedBody, perspective: float
) -> np.ndarray | None:
    """(468, 3) landmarks, if a face is seen."""
    head, up = _pixels(skull(body), mask, perspective), body.bones[0][JOINT["head"], :, 1]
    region = _towards(head, up, 1.15 * np.ptp(head, axis=0).max())
    for looks in _STARTS, _CHECKS[1::3], _CHECKS[1::3]:
        scores, found = reader.look(picture, region, looks)
        best = found[scores.argmax()]
        x, y, _ = best[EYE_CORNERS[1]] - best[EYE_CORNERS[0]]
        region = _towards(best, np.array([y, -x]), 1.5 * np.ptp(best[:, :2], axis=0).max())
    return reader.agreed(picture, mask, region, 5)
