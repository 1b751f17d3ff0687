"""Dancers whom cameras start to film at different moments, and small video files."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from bodycast.formats.footage import open_footage


@pytest.fixture
def shoot():
    def shoot(stage, starts, seconds, rates=None, people=1, pace=None, noise=0.005):
        """Views and their true offsets. A dancer's pace wanders, unless it is given."""
        fine = np.arange(-1, max(starts) + seconds + 1, 1 / 60)
        knots, dancers = np.arange(fine[0], fine[-1] + 0.5, 0.5), []
        for _ in range(people):
            wander = CubicSpline(knots, stage.rng.normal(size=(len(knots), 3)))(fine) * (pace is None)
            beat = (1 if pace is None else pace) * fine + 0.2 * wander[:, 0]
            spot = stage.rng.uniform(-1.2, 1.2, 2)
            points = stage.walker(beat, spot, spot + stage.rng.normal(0, 1e-3, 2), phase=3 * spot[0])
            dancers.append(CubicSpline(fine, points + wander[:, None] * [0, 0.03, 0.15]))
        views = []
        for index, (start, rate) in enumerate(zip(starts, rates or [30] * len(starts), strict=True)):
            times = np.arange(round(seconds * rate)) / rate
            view = stage.film([dancer(start + times) for dancer in dancers], noise)[index]
            views.append(replace(view, times=times))
        return views, np.subtract(starts, starts[0])

    return shoot


@pytest.fixture
def record(tmp_path):
    def record(name, pictures=None, rate=30, ticks=None, sound=None, hertz=16000, late=0.0, keys=250):
        """`ticks` are frame numbers, and `sound` is (channels, samples) that begins `late` seconds in."""
        pictures = np.zeros((3, 16, 16, 3), np.uint8) if pictures is None else pictures
        with av.open(tmp_path / name, "w") as file:
            options = {"preset": "ultrafast", "g": str(keys), "sc_threshold": "0", "bf": "2", "threads": "1"}
            video = file.add_stream("libx264", rate, options)
            video.codec_context.height, video.codec_context.width = pictures[0].shape[:2]
            video.codec_context.time_base = 1 / Fraction(rate * 100)
            if sound is not None:
                layout = "mono" if len(sound) == 1 else "stereo"
                audio = file.add_stream("aac", hertz, {"aac_coder": "fast"}, layout=layout)
                samples = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound, np.float32), "fltp", layout)
                samples.sample_rate, samples.pts = hertz, round(late * hertz)
                file.mux([*audio.encode(samples), *audio.encode()])
            for tick, picture in zip(range(len(pictures)) if ticks is None else ticks, pictures, strict=True):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture))
                frame.pts, frame.time_base = round(100 * tick), video.codec_context.time_base
                file.mux(video.encode(frame))
            file.mux(video.encode())
        return open_footage(tmp_path / name)

    return record
