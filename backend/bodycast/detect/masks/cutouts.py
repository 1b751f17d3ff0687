"""People in a picture whose background is already transparent."""

from dataclasses import replace

import cv2
import numpy as np

from bodycast.detect.blazepose import SURE, BlazePose
from bodycast.detect.crops import Box, Pyramid, Region
from bodycast.detect.masks.outline import overlap

_SIDE = 256
_MOST_FIGURES = 12
_SMALLEST_FIGURE, _SMALLEST_PART = 0.01, 0.001
"""Shares of the largest figure's area, and of the area of the person that the part belongs to."""
_LIKE_A_PERSON = 0.25
"""A low `Pose.certainty`: grey figures reach about 0.4, and refusing one is worse than taking a statue."""


def cut_out_people(
    rgb: np.ndarray, opaque: np.ndarray, model: BlazePose
) -> tuple[np.ndarray, list[list[int]]]:
    """A label for each opaque piece, and the labels of each person, largest first.

    There are no people when the transparency does not outline them: rounded corners, a border, a
    removed sky, two who touch, or an object.
    """
    _, labels, stats, centres = cv2.connectedComponentsWithStats(opaque.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    pieces = [int(label) for label in 1 + np.argsort(-areas[1:], kind="stable")]
    people: dict[int, list[int]] = {}
    for label in pieces[:_MOST_FIGURES]:
        if areas[label] < _SMALLEST_FIGURE * areas[pieces[0]]:
            break
        box = Box(*map(int, stats[label, :4]))
        size = box.fitted(_SIDE)
        piece = (labels[box.slices] == label).view(np.uint8)
        figure = cv2.resize(piece * np.uint8(255), size, interpolation=cv2.INTER_AREA) >= 128
        if not figure.any() or _convex(figure):
            if label == pieces[0]:
                return labels, []
            continue
        certainty, covered = _likeness(box.cut(rgb, size), figure, model)
        if certainty > SURE and covered < 0.6:
            return labels, []
        if certainty > _LIKE_A_PERSON and covered > 0.5:
            people[label] = [label]
    for label, parts in people.items():
        box = Box(*map(int, stats[label, :4]))
        beside = (np.abs(box.relative(centres) - 0.5) < 0.56).all(axis=1)
        loose = np.flatnonzero(beside & (areas > _SMALLEST_PART * areas[label]) & (areas < areas[label]))
        taken = {0}.union(*people.values())
        parts += [int(part) for part in loose if part not in taken]
    return labels, list(people.values())


def backdrop(rgb: np.ndarray, opaque: np.ndarray) -> np.ndarray:
    """The picture with a plain colour in place of whatever hides under its transparent pixels."""
    shade = 60 if np.mean(cv2.mean(rgb, opaque.view(np.uint8))[:3]) > 150 else 235
    return cv2.copyTo(rgb, opaque.view(np.uint8), np.full_like(rgb, shade))


def _convex(figure: np.ndarray) -> bool:
    hull = cv2.convexHull(cv2.findNonZero(figure.view(np.uint8)))
    return figure.sum() > 0.97 * cv2.fillConvexPoly(np.zeros(figure.shape, np.uint8), hull, (1,)).sum()


def _likeness(rgb: np.ndarray, figure: np.ndarray, model: BlazePose) -> tuple[float, float]:
    """The pose model's best certainty about a figure, and its mask's overlap with the figure then."""
    box = Box(_SIDE, _SIDE, *figure.shape[::-1])
    canvas, opaque = np.zeros((3 * _SIDE, 3 * _SIDE, 3), np.uint8), np.zeros((3 * _SIDE, 3 * _SIDE), bool)
    canvas[box.slices], opaque[box.slices] = rgb, figure
    picture = Pyramid(backdrop(canvas, opaque))
    whole = Region(_SIDE + box.width / 2, _SIDE + box.height / 2, 1.3 * _SIDE)
    starts = [whole, *(region for _, region in model.detect(picture, whole, 0.5)[:1])]
    starts += [replace(whole, angle=angle) for angle in (np.pi / 2, -np.pi / 2, np.pi)]
    best = (0.0, 0.0)
    for region in starts:
        for _ in range(3):
            pose = model.pose(picture, region)
            if pose.score > 0.5:
                best = max(best, (pose.certainty, overlap(pose.logits(box, figure.shape[::-1]) > 0, figure)))
            if best[0] > SURE and best[1] > 0.8:
                return best
            region = pose.next_region
    return best
