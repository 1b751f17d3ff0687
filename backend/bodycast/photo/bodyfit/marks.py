"""The keypoints of a person who is already cut out."""

from dataclasses import dataclass

import numpy as np

from bodycast.detect.blazepose import BlazePose
from bodycast.detect.cutouts import pose_of_figure
from bodycast.motion.weights import Learned
from bodycast.photo.edges import beyond

_LEAST_CERTAINTY = 0.15


@dataclass(frozen=True)
class Marks:
    keypoints: np.ndarray
    """(33, 2) in `bodycast.photo.frustum`'s space, in BlazePose's order."""
    confidence: np.ndarray
    answer: np.ndarray | None
    """The regressor's, if there is one."""


def find_marks(
    picture: np.ndarray, mask: np.ndarray, edges: np.ndarray, model: BlazePose, learned: Learned
) -> Marks | None:
    """For a crop. None if the pose model sees nobody in it."""
    pose, corner, _ = pose_of_figure(picture, mask, model)
    if pose is None or pose.certainty < _LEAST_CERTAINTY:
        return None
    pixels, confidence = learned.reader(pose)
    keypoints = (pixels - corner - (np.array(mask.shape[::-1]) - 1) / 2) / (len(mask) / 2)
    confidence = confidence * (beyond(keypoints, edges) < 0)
    answer = learned.regressor and learned.regressor.look(pose, pixels, confidence)
    return Marks(keypoints, confidence, answer)
