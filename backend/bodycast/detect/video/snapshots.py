"""A frame of footage, of which only the crops are ever turned, coloured and tone-mapped."""

from collections.abc import Iterator
from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from bodycast.detect.crops import Picture, Pyramid, Region
from bodycast.formats.footage import Footage
from bodycast.formats.frames import Colours, Display, yuv_planes

_Layer = tuple[Pyramid, np.ndarray]
"""Stored pixels, and the (3, 3) map to them from the pixels that are shown."""


@dataclass(eq=False)
class Snapshot(Picture):
    width: int
    height: int
    _layers: list[_Layer]
    """One of RGB, or luma and two chromas."""
    _colours: Colours | None = None

    @staticmethod
    def of(rgb: np.ndarray) -> "Snapshot":
        return Snapshot(rgb.shape[1], rgb.shape[0], [(Pyramid(rgb), np.eye(3))])

    @staticmethod
    def of_frame(frame: av.VideoFrame, display: Display, reformatter: VideoReformatter) -> "Snapshot":
        if layers := [(Pyramid(plane), display.to_plane(plane)) for plane in yuv_planes(frame)]:
            return Snapshot(*display.size, layers, Colours.of(frame))
        return Snapshot.of(display.rgb(frame, reformatter))

    @property
    def nbytes(self) -> int:
        return sum(pyramid.halved(0).nbytes for pyramid, _ in self._layers)

    def sample(self, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        if not self._colours:
            return self._sample(0, matrix, size)
        return self._colours.rgb([self._sample(layer, matrix, size) for layer in range(3)])

    def grey(self, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """As `sample`, in one channel, which is quicker."""
        first = self._sample(0, matrix, size)
        return self._colours.grey(first) if self._colours else cv2.cvtColor(first, cv2.COLOR_RGB2GRAY)

    def patch(self, region: Region, size: int) -> np.ndarray:
        """A grey crop, blurred so that noise does not pass for motion."""
        return cv2.blur(self.grey(region.to_picture(size), (size, size)), (3, 3))

    def within(self, nbytes: int) -> "Snapshot":
        """The same picture, with as much detail as fits."""
        times = int(np.ceil(np.log2(max(self.nbytes / nbytes, 1)) / 2))
        halving = np.diag([0.5**times, 0.5**times, 1])
        layers = [(Pyramid(pyramid.halved(times)), halving @ place) for pyramid, place in self._layers]
        return Snapshot(self.width, self.height, layers, self._colours)

    def _sample(self, layer: int, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        pyramid, place = self._layers[layer]
        black = float(self._colours.black[layer]) if self._colours else 0
        return pyramid.sample(place[:2] @ np.vstack([matrix, (0, 0, 1)]), size, black)


def snapshots(footage: Footage, start: float = 0) -> Iterator[tuple[float | None, Snapshot]]:
    """As `Footage.frames`."""
    if not (video := footage.video):
        yield from ((None, Snapshot.of(rgb)) for _, rgb in footage.frames())
        return
    reformatter = VideoReformatter()
    for seconds, frame in video.decoded(start):
        yield seconds, Snapshot.of_frame(frame, video.display, reformatter)
