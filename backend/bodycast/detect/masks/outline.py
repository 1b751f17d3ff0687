"""From a pose to a clean mask of that person at the photo's resolution."""

import cv2
import numpy as np
import torch

from bodycast.detect.blazepose import ANKLES, HIPS, KNEES, NOSE, SHOULDERS, Pose
from bodycast.detect.crops import Box
from bodycast.detect.masks.sam import Sam

_WORKING_SIDE = 1024
_MARGIN = 0.08
_PINHOLE, _DOUBTFUL_HOLE, _LOOSE_PART = 0.0004, 0.01, 0.005
"""Shares of the person's area."""


def outline(rgb: np.ndarray, pose: Pose, sam: Sam | None, device: torch.device) -> np.ndarray:
    """(H, W) bool, from SAM prompted by the pose, or from the pose model alone."""
    corners = _corners(pose, rgb.shape)
    margin = _MARGIN * np.ptp(corners, axis=0).max()
    left, top = np.maximum(corners[0] - margin, 0).astype(int)
    right, bottom = np.minimum(corners[1] + margin + 1, rgb.shape[1::-1]).astype(int)
    box = Box(int(left), int(top), int(right - left), int(bottom - top))
    size = box.fitted(min(box.longest, _WORKING_SIDE))
    logits = rough = pose.logits(box, size)
    if sam:
        crop = box.cut(rgb, sam.input_size(box.width, box.height))
        readings = sam.segment(crop, box.relative(corners), box.relative(_clicks(pose)), device)
        logits = consensus(
            np.stack([cv2.resize(r, size, interpolation=cv2.INTER_CUBIC) for r in readings]), rough
        )
    logits = tidy(cv2.GaussianBlur(logits, (0, 0), max(size) / 800), rough > 0)
    mask = np.zeros(rgb.shape[:2], bool)
    mask[box.slices] = cv2.resize(logits, (box.width, box.height)) > 0
    return mask


def consensus(readings: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The mean of the (N, H, W) logits that agree best with the pose model's `rough` ones.

    SAM also offers parts, such as a coat. If it offers nothing else, `rough` is the better mask.
    """
    agreement = np.array([overlap(reading > 0, rough > 0) for reading in readings])
    if agreement.max() < 0.5:
        return rough
    return readings[agreement >= agreement.max() - 0.015].mean(axis=0)


def tidy(logits: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Logits without islands or pinholes. Gaps between limbs stay, and so do loose parts on `person`."""
    count, parts = cv2.connectedComponents((logits > 0).astype(np.uint8), connectivity=4)
    if count == 1:
        return logits
    areas, on_person = np.bincount(parts.ravel()), np.bincount(parts[person], minlength=count)
    main = 1 + np.lexsort((areas[1:], on_person[1:]))[-1]
    kept = (areas >= _LOOSE_PART * areas[main]) & (on_person > areas / 2)
    kept[[0, main]] = True
    logits = np.where(kept[parts], logits, np.float32(-1))

    # The padding joins everything that reaches the edge into one background, which is no hole.
    count, gaps = cv2.connectedComponents(np.pad(logits <= 0, 1, constant_values=True).astype(np.uint8))
    background, gaps = gaps[0, 0], gaps[1:-1, 1:-1]
    shares = np.bincount(gaps.ravel(), minlength=count) / areas[main]
    plain = np.bincount(gaps[logits < -2], minlength=count) > 0
    filled = shares < np.where(plain, _PINHOLE, _DOUBTFUL_HOLE)
    filled[[0, background]] = False
    return np.where(filled[gaps], np.float32(1), logits)


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """Intersection over union."""
    return int(np.count_nonzero(a & b)) / max(int(np.count_nonzero(a | b)), 1)


def _corners(pose: Pose, shape: tuple[int, ...]) -> np.ndarray:
    """(2, 2) lowest and highest corner of what the pose model saw of the person."""
    rough = pose.mask_logits
    rows, columns = np.nonzero(tidy(rough, rough > 0) > 0)
    points = pose.region.place((np.column_stack([columns, rows]) + 0.5) / len(rough))
    points = np.concatenate([points, pose.keypoints[pose.inside & (pose.visibility > 0.8)]])
    return np.clip([points.min(axis=0), points.max(axis=0)], 0, np.subtract(shape[1::-1], 1))


def _clicks(pose: Pose) -> np.ndarray:
    """Points on the face, chest, thighs and ankles, where those can be seen."""
    groups = [[NOSE], SHOULDERS * 2 + HIPS, *map(list, zip(HIPS, KNEES, strict=True)), ANKLES[:1], ANKLES[1:]]
    seen = pose.inside & (pose.visibility > 0.7)
    return np.reshape([pose.keypoints[group].mean(axis=0) for group in groups if seen[group].all()], (-1, 2))
