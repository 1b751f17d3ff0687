"""From the landmark model's output to keypoints that a fit can weigh.

The model errs in ways that can be foreseen: it pulls hips and shoulders towards the camera's side of the
body, and it calls guesses visible. A small network, trained on renders, says where each keypoint should
have been and how far off it may still be.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from bodycast.detect.crops import Region

if TYPE_CHECKING:
    from bodycast.detect.blazepose import Pose

HALF_SURE = 0.04
"""The error, in metres on a grown person, of a keypoint whose confidence is a half."""
_LEAST_SPREAD = 0.008
SHIFT_UNIT = 0.01
"""Of the network's corrections, as a share of the crop."""


def to_spreads(confidence: np.ndarray) -> np.ndarray:
    """The standard deviation in metres that a confidence stands for; infinite at 0."""
    with np.errstate(divide="ignore"):
        return np.maximum(HALF_SURE * np.sqrt(1 / confidence.clip(0, 1) - 1), _LEAST_SPREAD)


def describe(
    spots: np.ndarray, guesses: np.ndarray, visibility: np.ndarray, peaks: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    """The network's (..., K, 9) input. `spots` are the keypoints as shares of the crop."""
    nudges = np.tanh((spots - guesses[..., :2]) / 0.02)
    plain = [
        2 * guesses[..., 2],
        visibility,
        2 * peaks - 1,
        np.tanh(2 * np.linalg.norm(nudges, axis=-1)),
        inside,
    ]
    return np.concatenate([6 * (spots - 0.5), nudges, np.stack(plain, -1)], -1).astype(np.float32)


def respond(layers: dict[str, Any], inputs: Any) -> Any:
    """(N, K, 3) for (N, K, 9) arrays or tensors: a shift, and the log of the error over `HALF_SURE`.

    Two layers see the whole pose. Each keypoint then has two of its own.
    """
    whole = (inputs.reshape(len(inputs), -1) @ layers["first"] + layers["first_bias"]).clip(0)
    whole = (whole @ layers["second"] + layers["second_bias"]).clip(0)
    own = inputs.swapaxes(0, 1) @ layers["own"] + whole @ layers["context"] + layers["own_bias"]
    return (own.clip(0) @ layers["last"] + layers["last_bias"]).swapaxes(0, 1)


def relative(points: np.ndarray, region: Region) -> np.ndarray:
    """Picture coordinates as shares of a crop."""
    matrix = region.to_picture(1)
    return (points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T + 0.5


@dataclass(frozen=True, eq=False)
class Reader:
    layers: dict[str, np.ndarray]

    def __call__(self, pose: "Pose") -> tuple[np.ndarray, np.ndarray]:
        """(33, 2) pixels and (33,) confidences."""
        spots = relative(pose.keypoints, pose.region)
        inputs = describe(spots, pose.guesses, pose.visibility, pose.confidence, pose.inside)
        answer = respond(self.layers, inputs[None])[0]
        return pose.region.place(spots + SHIFT_UNIT * answer[:, :2]), pose.inside * expit(-2 * answer[:, 2])

    @property
    def fingerprint(self) -> bytes:
        """Changes whenever the same pose would be read differently."""
        return b"".join(layer.tobytes() for _, layer in sorted(self.layers.items()))
