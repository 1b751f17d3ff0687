"""People in a picture whose background is already transparent."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from bodycast.detect.blazepose import SURE, BlazePose, Pose
from bodycast.detect.crops import Box, Pyramid, Region
from bodycast.detect.outline import overlap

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
        pose, _, covered = pose_of_figure(box.cut(rgb, size), figure, model)
        certainty = pose.certainty if pose else 0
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
    return cv2.copyTo(rgb, opaque.view(np.uint8), np.full_like(rgb, _shade(rgb, opaque)))


def _shade(rgb: np.ndarray, opaque: np.ndarray) -> int:
    return 60 if np.mean(cv2.mean(rgb, opaque.view(np.uint8))[:3]) > 150 else 235


def _convex(figure: np.ndarray) -> bool:
    hull = cv2.convexHull(cv2.findNonZero(figure.view(np.uint8)))
    return figure.sum() > 0.97 * cv2.fillConvexPoly(np.zeros(figure.shape, np.uint8), hull, (1,)).sum()


def pose_of_figure(rgb: np.ndarray, figure: np.ndarray, model: BlazePose) -> tuple[Pose | None, int, float]:
    """The pose model's most certain reading of the figure that a mask cuts out of a picture.

    Also returns the pixels that were added to its columns and rows, and its mask's overlap with the figure.
    """
    margin = max(figure.shape)
    box, canvas = Box(margin, margin, *figure.shape[::-1]), backdrop(rgb, figure)
    shade = (_shade(rgb, figure),) * 3
    picture = Pyramid(cv2.copyMakeBorder(canvas, *[margin] * 4, cv2.BORDER_CONSTANT, value=shade))
    whole = Region(margin + box.width / 2, margin + box.height / 2, 1.3 * margin)

    def starts() -> Iterator[Region]:
        yield whole
        yield from (region for _, region in model.detect(picture, whole, 0.5)[:1])
        yield from (replace(whole, angle=angle) for angle in (np.pi / 2, -np.pi / 2, np.pi))

    best, certainty, covered = None, 0.0, 0.0
    for number, region in enumerate(starts()):
        for look in range(3):
            pose = model.pose(picture, region)
            if pose.score > 0.5 and pose.certainty > certainty:
                best, certainty = pose, pose.certainty
                covered = overlap(pose.logits(box, figure.shape[::-1]) > 0, figure)
            if look and covered > 0.8 and certainty > (SURE if number == 0 else _LIKE_A_PERSON):
                return best, margin, covered
            region = pose.next_region
    return best, margin, covered
