"""A video's sound."""

from contextlib import suppress
from dataclasses import dataclass

import av
import numpy as np

from bodycast.formats.video import Video, opened

RATE = 8000
_DROPOUT = 0.015
"""Seconds. Timestamps waver by less."""


@dataclass(frozen=True, eq=False)
class Sound:
    start: float
    """Seconds from the first picture to the first sample."""
    samples: np.ndarray
    """Mono, `RATE` a second."""


def read_sound(video: Video, seconds: float) -> Sound | None:
    """That much of the first track that can be decoded, or as much as is intact. None if there is none."""
    samples, start, end = np.zeros(int(seconds * RATE), np.float32), None, 0
    with opened(video.path) as (container, _):
        streams = [stream for stream in container.streams.audio if stream.codec_context]
        resampler = av.AudioResampler("flt", "mono", RATE)
        # The pictures are still of use when the sound is damaged, or changes its format.
        with suppress(av.FFmpegError, ValueError):
            for frame in container.decode(streams[0]) if streams else ():
                start = (frame.time or 0.0) if start is None else start
                due = round(((frame.time or start) - start) * RATE)
                end = due if due > end + _DROPOUT * RATE else end
                if end >= len(samples):
                    break
                for piece in resampler.resample(frame):
                    room = samples[end : end + piece.samples]
                    room[:] = piece.to_ndarray()[0, : len(room)]
                    end += len(room)
    return None if start is None else Sound(start - video.origin, np.nan_to_num(samples[:end]))
