"""Video files, decoded one frame at a time and turned and tone-mapped as a player shows them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from bodycast.formats.decoding import check_size
from bodycast.formats.files import DAMAGED, first_bytes, unreadable
from bodycast.formats.frames import Display

_OPTIONS = {
    # Playlists and the like are left out, because they make FFmpeg open other files and addresses.
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mxf,flv,asf,ogg,dv,nut,ivf,yuv4mpegpipe,gif,h264,hevc",
    "protocol_whitelist": "none",
}
_UNTIMED = ("avi", "h264", "hevc")
"""Formats that store no presentation times."""
_INDEXED = ("mov", "matroska")
"""Formats in which seeking surely ends on a key frame that is not too late."""


@dataclass(frozen=True)
class Video:
    path: Path
    fps: float
    """The nominal rate: that of the frames which were neither dropped nor delayed."""
    origin: float
    """Seconds on the file's own clock at the first frame."""
    count: int
    """Of frames, as far as the header tells."""
    has_sound: bool
    display: Display

    @property
    def size(self) -> tuple[int, int]:
        return self.display.size

    def frames(self, start: float = 0) -> Iterator[tuple[float, np.ndarray]]:
        """As `decoded`, in (H, W, 3) uint8 RGB."""
        reformatter = VideoReformatter()
        return ((seconds, self.display.rgb(frame, reformatter)) for seconds, frame in self.decoded(start))

    def decoded(self, start: float = 0) -> Iterator[tuple[float, av.VideoFrame]]:
        """Seconds since the first frame, always rising, and the frame as it is stored.

        They begin with the first frame, or with a key frame before `start` where the format can seek to one.
        """
        with opened(self.path) as (container, stream):
            if start > 0 and container.format.name.startswith(_INDEXED):
                container.seek(int((self.origin + start) * av.time_base))
            seconds = -1 / self.fps
            for number, frame in enumerate(container.decode(stream)):
                if not number:
                    stored = frame.width, frame.height
                elif (frame.width, frame.height) != stored:
                    sizes = f"from {stored[0]}x{stored[1]} to {frame.width}x{frame.height}"
                    raise unreadable(self.path, f"its size changes {sizes} at frame {number}")
                time = _time(container, stream, frame)
                rises = time is not None and time - self.origin > seconds
                seconds = (time or 0) - self.origin if rises else seconds + 1 / self.fps
                yield seconds, frame


def open_video(path: Path) -> Video:
    """Reads the header, the first frame, and the first and last packets, however long the video is."""
    with opened(path) as (container, stream):
        aspect, codec = float(stream.sample_aspect_ratio or 1), stream.codec_context
        check_size(path, round(codec.width * max(aspect, 1)), codec.height)
        if (first := next(container.decode(stream), None)) is None:
            raise unreadable(path, DAMAGED)
        mean_rate = None if container.format.name in _UNTIMED else stream.average_rate
        fps = float(mean_rate or stream.guessed_rate or 25)
        # FFmpeg shortens the duration of an AVI file to match what is left of it.
        ticks = stream.frames if container.format.name == "avi" else stream.duration
        duration = (
            float(ticks * (stream.time_base or 0)) if ticks else (container.duration or 0) / av.time_base
        )
        # Other formats state no duration, and end where they are cut.
        stated = container.format.name.startswith(("mov", "matroska", "avi")) and duration > 0
        if stated and _end(container, stream, duration) < duration - 0.2 - 3 / fps:
            raise unreadable(path, DAMAGED)
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        transposed = abs(b) > abs(a)
        down, right = (b, c) if transposed else (d, a)
        steps = -1 if down < 0 else 1, -1 if right < 0 else 1
        return Video(
            path,
            fps if mean_rate is None else _nominal_rate(path, fps),
            origin=_time(container, stream, first) or 0.0,
            count=max(round(duration * fps), 1),
            has_sound=bool(container.streams.audio),
            display=Display((max(round(first.width * aspect), 1), first.height), transposed, steps),
        )


def _time(container: InputContainer, stream: av.VideoStream, frame: av.VideoFrame) -> float | None:
    ticks = frame.dts if container.format.name in _UNTIMED else frame.pts
    return None if ticks is None else float(ticks * (stream.time_base or 0))


def _nominal_rate(path: Path, mean: float) -> float:
    """A stated rate if the first frames keep to it, else their usual rate. Dropped frames lower the mean."""
    with opened(path) as (container, stream):
        ticks = [packet.pts for packet in islice(container.demux(stream), 120) if packet.pts is not None]
        times, guessed = np.unique(ticks) * float(stream.time_base or 0), float(stream.guessed_rate or mean)
    if len(times) < 3:
        return mean
    steps = np.diff(times)
    usual = np.quantile(steps, 0.4, method="lower")
    for rate in guessed, mean:
        frames = (times - times[0]) * rate
        if round(usual * rate) == 1 and abs(frames - frames.round()).max() < 0.0015 * rate:
            return rate
    rate = float(1 / steps[steps < 1.6 * usual].mean())
    return float(round(rate)) if rate > 5 else rate


def _end(container: InputContainer, stream: av.VideoStream, duration: float) -> float:
    """Seconds at which the packets stop. A duration that is not the stream's own may be the sound's."""
    container.seek(int(max(duration - 1, 0) * av.time_base))
    own = stream.duration and not container.format.name.startswith("matroska")
    packets = container.demux(stream) if own else container.demux()
    ends = (
        float((max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)) * packet.time_base)
        for packet in packets
        if packet.size
    )
    return max(ends, default=0.0)


@contextmanager
def opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    first_bytes(path)
    cause = "it is damaged or cut short, or not a video such as MP4, MOV, MKV or AVI"
    try:
        # FFmpeg gets the open file, since it would take a name for an address or a pattern.
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options=_OPTIONS) as container,
        ):
            cause = DAMAGED
            videos = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
            if not videos:
                raise unreadable(path, "it holds no video")
            if videos[0].codec_context is None:
                raise unreadable(path, "its codec is not supported, so export it as H.264")
            yield container, videos[0]
    except (av.FFmpegError, OSError) as error:
        raise unreadable(path, cause) from error
