"""One decoded frame of a video, whose colours can be worked out for a part of it alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from bodycast.formats.tones import to_srgb

_PLANAR = re.compile(r"yuvj?4[0-4][0-4]p(1[0-6]le)?")
_BT601, _BT2020 = (0.299, 0.114), (0.2627, 0.0593)
_RED_AND_BLUE = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087), 9: _BT2020, 10: _BT2020}
"""Their shares of luma, by the matrix's code point in ITU-T H.273."""


@dataclass(frozen=True)
class Display:
    """How a player turns and stretches a video's frames."""

    stretched: tuple[int, int]
    """Width and height with square pixels, before turning."""
    transposed: bool
    steps: tuple[int, int]
    """Along rows and columns after transposing: -1 reverses them."""

    @property
    def size(self) -> tuple[int, int]:
        return self.stretched[::-1] if self.transposed else self.stretched

    def to_plane(self, plane: np.ndarray) -> np.ndarray:
        """(3, 3) affine map from the pixels that are shown to those of a stored plane."""
        linear = np.diag(np.divide(self.steps[::-1], self.size))[:: -1 if self.transposed else 1]
        size, matrix = np.array(plane.shape[1::-1]), np.eye(3)
        matrix[:2, :2] = size[:, None] * linear
        matrix[:2, 2] = (size - 1) / 2 - matrix[:2, :2] @ (np.array(self.size) - 1) / 2
        return matrix

    def rgb(self, frame: av.VideoFrame, reformatter: VideoReformatter) -> np.ndarray:
        """The whole frame as (H, W, 3) uint8 sRGB."""
        rgb: np.ndarray = reformatter.reformat(
            frame, *self.stretched, "rgb24", src_color_range=frame.color_range
        ).to_ndarray()
        rgb = cv2.transpose(rgb) if self.transposed else np.ascontiguousarray(rgb)
        if self.steps != (1, 1):
            rgb = cv2.flip(rgb, {(-1, 1): 0, (1, -1): 1, (-1, -1): -1}[self.steps])
        return to_srgb(rgb, frame.color_primaries, frame.color_trc)


def yuv_planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Luma and both chromas, not copied. Empty unless the frame is stored that way, as cameras do."""
    if not _PLANAR.fullmatch(frame.format.name):
        return []
    kind = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    planes: Sequence[Any] = frame.planes  # PyAV's stubs do not say that they are buffers.
    return [np.frombuffer(each, kind).reshape(each.height, -1)[:, : each.width] for each in planes]


@dataclass(frozen=True, eq=False)
class Colours:
    """What the values of `yuv_planes` mean."""

    black: np.ndarray
    spans: np.ndarray
    """(3,) steps from black to white, and across each chroma."""
    matrix: np.ndarray
    primaries: int
    transfer: int

    @staticmethod
    def of(frame: av.VideoFrame) -> "Colours":
        step = 2 ** (frame.format.components[0].bits - 8)
        if frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj"):
            black, spans = step * np.array([0, 128, 128]), np.full(3, 256 * step - 1)
        else:
            black, spans = step * np.array([16, 128, 128]), step * np.array([219, 224, 224])
        red, blue = _RED_AND_BLUE.get(frame.colorspace, _BT601)
        luma = np.array([red, 1 - red - blue, blue])
        from_rgb = [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]
        linear = np.linalg.inv(from_rgb) * 255 / spans
        matrix = np.column_stack([linear, -linear @ black])
        return Colours(black, spans, matrix, frame.color_primaries, frame.color_trc)

    def rgb(self, planes: list[np.ndarray]) -> np.ndarray:
        """(H, W, 3) uint8 sRGB from three planes of one size."""
        rgb = cv2.convertScaleAbs(cv2.transform(cv2.merge(planes), self.matrix))
        return to_srgb(rgb, self.primaries, self.transfer)

    def grey(self, luma: np.ndarray) -> np.ndarray:
        """uint8, and not tone-mapped."""
        return cv2.convertScaleAbs(luma, alpha=219 / self.spans[0])
