"""The keypoints of a person whose outline is known."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bodycast.detect.blazepose import SURE, BlazePose, Pose
from bodycast.detect.crops import Pyramid, Region
from bodycast.detect.masks.cutouts import backdrop
from bodycast.detect.skeletons import mirrored
from bodycast.motion.weights import Learned
from bodycast.photo.edges import beyond
from bodycast.photo.frustum import from_pixels

_LEAST_CERTAINTY, _CONVINCING = 0.15, 0.7


@dataclass(frozen=True)
class Marks:
    keypoints: np.ndarray
    """(33, 2) in `bodycast.photo.frustum`'s space, in BlazePose's order."""
    confidence: np.ndarray
    answer: np.ndarray | None
    """The regressor's, if there is one."""

    @staticmethod
    def of(keypoints: np.ndarray, confidence: np.ndarray, learned: Learned) -> "Marks":
        """With the answer that the keypoints alone give."""
        regressor = learned.regressor
        answer = regressor("blazepose", keypoints[None], confidence[None])[0] if regressor else None
        return Marks(keypoints, confidence, answer)


def readings(
    picture: np.ndarray, mask: np.ndarray, edges: np.ndarray, model: BlazePose, learned: Learned
) -> list[Marks | None]:
    """One for a crop that is plain to read. Otherwise several to choose from, and None for no keypoints."""
    shown = beyond(from_pixels(np.indices(mask.shape)[::-1].transpose(1, 2, 0), mask.shape), edges) < 0
    cut_out = backdrop(picture, mask) * shown[..., None]  # black is what the model knows as a frame's outside
    found: list[Marks | None] = []
    for pixels, flipped in (cut_out, False), (picture * shown[..., None], False), (cut_out[:, ::-1], True):
        pose = _best_pose(Pyramid(pixels), model, whole=not found and bool(shown.all()))
        if pose is None:
            continue
        spots, confidence = learned.reader(pose)
        keypoints, order = from_pixels(spots, mask.shape), mirrored("blazepose") if flipped else slice(None)
        keypoints = keypoints[order] * [-1 if flipped else 1, 1]
        confidence = confidence[order] * (beyond(keypoints, edges) < 0)
        if flipped or learned.regressor is None:
            found.append(Marks.of(keypoints, confidence, learned))
        else:
            found.append(Marks(keypoints, confidence, learned.regressor.look(pose, spots, confidence)))
        if confidence.sum() > _CONVINCING * np.count_nonzero(confidence):
            return found[-1:]
    return [*found, None]


def _starts(picture: Pyramid, model: BlazePose, whole: bool) -> Iterator[Region]:
    """`whole` says that the figure fills the picture from head to foot, which saves looking for a face."""
    x, y, side = picture.width / 2, picture.height / 2, 1.25 * max(picture.width, picture.height)
    if not whole:
        yield from (region for _, region in model.detect(picture, Region(x, y, side), 0.5)[:1])
    yield from (Region(x, y, side, angle) for angle in (0, np.pi / 2, -np.pi / 2, np.pi))


def _best_pose(picture: Pyramid, model: BlazePose, whole: bool) -> Pose | None:
    best, certainty = None, _LEAST_CERTAINTY
    for region in _starts(picture, model, whole):
        for look in range(3):
            pose = model.pose(picture, region)
            if pose.score > 0.5 and pose.certainty > certainty:
                best, certainty = pose, pose.certainty
            if pose.score < 0.05 or (look and certainty > SURE):
                break
            region = pose.next_region
        if certainty > 2 * _LEAST_CERTAINTY:
            break
    return best
