"""A video of the fitted bodies over every camera's footage, side by side."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from bodycast.formats.atomic import replacing
from bodycast.formats.calibration.sizes import scaled
from bodycast.formats.footage import Footage
from bodycast.geometry.raster import paint
from bodycast.mesh import vertex_normals
from bodycast.motion.cameras import Camera
from bodycast.motion.take import Take
from bodycast.progress import Progress

_AREA = 1920 * 1080
_TINTS = np.array([[150, 205, 255], [255, 190, 130], [170, 240, 160], [240, 170, 240]])
_OPACITY = 0.7
_FOLD = 1.5


def write_overlay(takes: Sequence[Take], footage: Sequence[Footage], path: Path, progress: Progress) -> None:
    """As H.264, from the first frame with somebody to the last."""
    count, fps = len(footage), takes[0].fps
    width, height = np.max([each.size for each in footage], 0)
    columns = min(range(1, count + 1), key=lambda n: max(n * width / 16, -(-count // n) * height / 9))
    rows = -(-count // columns)
    scale = min(np.sqrt(_AREA / (columns * width * rows * height)), 1)
    tile = 2 * int(width * scale / 2), 2 * int(height * scale / 2)
    cameras = [scaled(camera, tile, scale) for camera in takes[0].cameras]
    clock = footage[0].fps or fps
    frames = range(min(take.frames[0] for take in takes), max(take.frames[-1] for take in takes) + 1)
    starts = takes[0].offsets * fps
    sources = [_Player(each, clock, frames[0] - start) for each, start in zip(footage, starts, strict=True)]
    with replacing(path) as scratch, scratch.open("wb") as file, av.open(file, "w", "mp4") as video:
        stream = video.add_stream("h264", Fraction(fps).limit_denominator(1001), {"preset": "veryfast"})
        coder = stream.codec_context
        coder.width, coder.height = columns * tile[0], rows * tile[1]
        for frame in frames:
            progress("Drawing the overlay", frames.index(frame) / len(frames))
            sheet = np.zeros((rows, columns, tile[1], tile[0], 3), np.uint8)
            bodies = [
                (take.vertices(index), take.body.faces, _TINTS[number % len(_TINTS)])
                for number, take in enumerate(takes)
                for index in np.flatnonzero(take.frames == frame).tolist()
            ]
            for view, (source, camera) in enumerate(zip(sources, cameras, strict=True)):
                shown = source.picture(frame - starts[view])
                small = cv2.resize(shown, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                small = draw(small[: tile[1], : tile[0]], camera, bodies)
                sheet[view // columns, view % columns, : len(small), : small.shape[1]] = small
            picture = sheet.swapaxes(1, 2).reshape(coder.height, coder.width, 3)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        video.mux(stream.encode())


def draw(
    picture: np.ndarray, camera: Camera, bodies: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]
) -> np.ndarray:
    """The picture with each body's vertices, faces and RGB tint over it."""
    corners = []
    for vertices, faces, tint in bodies:
        local = camera.to_local(vertices)
        facing = -(vertex_normals(local, faces) * local).sum(1) / np.linalg.norm(local, axis=1)
        pixels = camera.project(vertices)
        values = np.column_stack([pixels, local[:, 2], (0.25 + 0.75 * facing.clip(0))[:, None] * tint])
        shown = (local[:, 2] > 0.2) & (abs(pixels / picture.shape[1::-1] - 0.5) < 0.55).all(1)
        if not camera.fisheye:  # far outside the picture, a lens model folds back into it
            reach = _FOLD * np.hypot(*picture.shape[:2]) / 2 / camera.matrix[0, 0]
            shown &= np.hypot(local[:, 0], local[:, 1]) < reach * local[:, 2]
        corners.append(values.astype(np.float32)[faces[shown[faces].all(1) & (facing[faces].max(1) > 0)]])
    layer = picture.copy()
    if corners:
        paint(layer, np.vstack(corners))
    return cv2.addWeighted(layer, _OPACITY, picture, 1 - _OPACITY, 0)


class _Player:
    """Goes forwards through footage, and is black before and after it. Times are frames at `rate`."""

    def __init__(self, footage: Footage, rate: float, start: float) -> None:
        self._period = rate / (footage.fps or rate)
        self._frames = (
            (number if seconds is None else seconds * rate, rgb)
            for number, (seconds, rgb) in enumerate(footage.frames(start / rate - 1))
        )
        self._now, self._next = next(self._frames), next(self._frames, None)

    def picture(self, time: float) -> np.ndarray:
        """The nearest one."""
        while self._next and self._now[0] + self._next[0] < 2 * time:
            self._now, self._next = self._next, next(self._frames, None)
        ended = self._next is None and time > self._now[0] + self._period
        return np.zeros_like(self._now[1]) if ended or time < -self._period else self._now[1]
