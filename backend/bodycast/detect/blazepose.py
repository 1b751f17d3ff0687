"""Google's BlazePose: a detector that proposes regions, and a model that reads one person from each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.special import expit

from bodycast.detect.crops import Box, Picture, Region
from bodycast.tflite import Network, network
from bodycast.tflite.graph import Graph, read_graph
from bodycast.tflite.quantising import quantised
from bodycast.tflite.thinning import thinned

if TYPE_CHECKING:
    import torch

KEYPOINTS = 33
NOSE, SHOULDERS, HIPS, KNEES, ANKLES = 0, [11, 12], [23, 24], [25, 26], [27, 28]
SURE = 0.6
"""A `Pose.certainty` that only a well-framed person reaches."""
_DETECTOR_SIZE, _POSE_SIZE = 224, 256
_LANDMARKS, _SCORE, _HEAT, _FEATURES, _MASK = 696, 701, 641, 644, 565
"""Tensors of the landmark model."""
_ANCHORS = np.concatenate(
    [
        (np.indices((cells, cells))[::-1].reshape(2, -1).T.repeat(count, axis=0) + 0.5) / cells
        for cells, count in ((28, 2), (14, 2), (7, 6))
    ]
)


@dataclass(frozen=True)
class Pose:
    keypoints: np.ndarray
    """(33, 2) picture pixels, in BlazePose's order. Those of a cropped person lie outside the picture."""
    inside: np.ndarray
    """(33,) whether each keypoint lies in the picture."""
    visibility: np.ndarray
    """(33,) probability that each keypoint is in view and not hidden."""
    confidence: np.ndarray
    """(33,) height of each keypoint's heat map, from 0 to 1."""
    guesses: np.ndarray
    """(33, 3) where the model's own regression puts each keypoint, with a depth, as shares of `region`."""
    score: float
    """Probability that `region` holds a person."""
    region: Region
    next_region: Region
    """Where the model would rather have looked, and where to look in the next frame."""
    mask_logits: np.ndarray
    """(256, 256) over `region`, positive on the person. Empty unless an outline was asked for."""
    features: np.ndarray
    """(8, 8, 288) over `region`: the layer from which the model regresses its keypoints."""

    @property
    def certainty(self) -> float:
        """From 0 to 1, how clearly the keypoints show. `score` is near 1 for many objects; this is not."""
        return float((self.confidence * self.visibility)[self.inside].sum() / max(self.inside.sum(), 13))

    @property
    def whole_region(self) -> Region:
        """`next_region`, widened: the model can settle on an upper body while the legs are in the picture."""
        moved = self.next_region
        reach = np.linalg.norm(self.keypoints[self.inside] - (moved.x, moved.y), axis=1).max(initial=0)
        return replace(moved, side=max(moved.side, 2.2 * reach))

    def logits(self, box: Box, size: tuple[int, int]) -> np.ndarray:
        """`mask_logits` over a box of the picture, resampled to `size` (width, height)."""
        scale = np.divide(size, (box.width, box.height))
        matrix = self.region.to_picture(_POSE_SIZE)
        matrix[:, 2] += 0.5 - np.array([box.left, box.top])
        matrix *= scale[:, None]
        matrix[:, 2] -= 0.5
        return cv2.warpAffine(self.mask_logits, matrix, size, borderValue=(-20,))


class BlazePose:
    """Threads may share it. On a GPU, their looks then go through the networks together."""

    def __init__(self, folder: Path, device: "str | torch.device" = "cpu") -> None:
        self._folder, self._device = folder, device
        self._outlining = network(_landmark_graph(folder), device)

    @cached_property
    def _detector(self) -> Network:
        return network(_detector_graph(self._folder), self._device)

    @cached_property
    def _plain(self) -> Network:
        """The mask is a quarter of a CPU's work. A GPU gains more from fuller batches."""
        graph = _landmark_graph(self._folder)
        return network(graph.only(graph.outputs[:-1])) if str(self._device) == "cpu" else self._outlining

    def detect(self, picture: Picture, window: Region, threshold: float) -> list[tuple[float, Region]]:
        """A score and a whole-body region for each head that the detector sees in `window`."""
        return self.detections(picture, [window], threshold)[0]

    def detections(
        self, picture: Picture, windows: Sequence[Region], threshold: float
    ) -> list[list[tuple[float, Region]]]:
        """`detect` for each window, in one batch."""
        crops = np.array([picture.crop(window, _DETECTOR_SIZE) for window in windows])
        offsets, logits = self._detector(crops * 2 - 1)
        return [_heads(*each, threshold) for each in zip(windows, offsets, logits, strict=True)]

    def pose(self, picture: Picture, region: Region, outline: bool = True) -> Pose:
        """The person in the middle of `region`, if `score` says that there is one."""
        return self.poses(picture, [region], outline)[0]

    def poses(self, picture: Picture, regions: Sequence[Region], outline: bool = True) -> list[Pose]:
        """`pose` for each region, in one batch."""
        if not regions:
            return []
        crops = np.array([picture.crop(region, _POSE_SIZE) for region in regions])
        outputs = (self._outlining if outline else self._plain)(crops)
        masks = outputs[4][..., 0].clip(-20, 20) if outline else np.empty((len(regions), 0, 0), np.float32)
        return [_pose(picture, *each) for each in zip(regions, *outputs[:4], masks, strict=True)]


def load_blazepose(folder: Path, device: "str | torch.device" = "cpu") -> BlazePose:
    """The CPU's stays loaded. Another frees its video memory once it is no longer referred to."""
    return _on_cpu(folder) if str(device) == "cpu" else BlazePose(folder, device)


_on_cpu = cache(BlazePose)


@cache
def _detector_graph(folder: Path) -> Graph:
    return quantised(read_graph(folder / "pose_detection.tflite"))


@cache
def _landmark_graph(folder: Path) -> Graph:
    graph = read_graph(folder / "pose_landmark_heavy.tflite")
    return quantised(thinned(graph.only([_LANDMARKS, _SCORE, _HEAT, _FEATURES, _MASK])))


def _heads(
    window: Region, offsets: np.ndarray, logits: np.ndarray, threshold: float
) -> list[tuple[float, Region]]:
    scores = expit(logits[:, 0])
    likely = scores > threshold
    scores, offsets = scores[likely], offsets[likely].reshape(-1, 6, 2) / _DETECTOR_SIZE
    points = offsets + _ANCHORS[likely, None]
    heads, head_sizes = points[:, 0], offsets[:, 1].max(axis=1)
    found, left = [], np.ones(len(scores), bool)
    for best in np.argsort(-scores):
        if left[best]:
            same = left & (np.linalg.norm(heads - heads[best], axis=1) <= abs(head_sizes[best]) / 2)
            centre, tip = window.place(np.average(points[same, 2:4], axis=0, weights=scores[same]))
            found.append((float(scores[best]), Region.around(centre, tip)))
            left &= ~same
    return found


def _pose(picture: Picture, region: Region, *outputs: np.ndarray) -> Pose:
    landmarks, score, heat, features, mask = outputs
    landmarks = landmarks.reshape(-1, 5)
    refined, confidence = refine(landmarks[:, :2] / _POSE_SIZE, heat)
    points = region.place(refined)
    return Pose(
        keypoints=points[:KEYPOINTS],
        inside=np.all((points >= 0) & (points < (picture.width, picture.height)), axis=1)[:KEYPOINTS],
        visibility=expit(landmarks[:KEYPOINTS, 3]),
        confidence=confidence[:KEYPOINTS],
        guesses=landmarks[:KEYPOINTS, :3] / _POSE_SIZE,
        score=float(score[0]),
        region=region,
        next_region=Region.around(points[KEYPOINTS], points[KEYPOINTS + 1]),
        mask_logits=mask,
        features=features,
    )


def refine(points: np.ndarray, heat_logits: np.ndarray, radius: int = 3) -> tuple[np.ndarray, np.ndarray]:
    """Move (K, 2) points in 0..1 to the centroids of nearby peaks in their (S, S, K) heat maps.

    Also returns the (K,) heights of those peaks. A point without a clear peak stays where it is.
    """
    size = len(heat_logits)
    middles = np.floor(points * size).astype(int)
    cells = middles[:, None] + np.indices((2 * radius + 1,) * 2).reshape(2, -1).T - radius
    on_map = ((cells >= 0) & (cells < size)).all(2) & ((middles >= 0) & (middles < size)).all(1)[:, None]
    x, y = cells.clip(0, size - 1).transpose(2, 0, 1)
    weights = expit(heat_logits[y, x, np.arange(len(points))[:, None]]).astype(np.float64) * on_map
    peaks = weights.max(1)
    centroids = np.einsum("kc,kcd->kd", weights, cells) / np.maximum(weights.sum(1), 0.5)[:, None] / size
    return np.where(peaks[:, None] > 0.5, centroids, points), peaks
