from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from bodycast.detect.sightings import Silhouette
from bodycast.formats.footage import open_footage
from bodycast.motion.overlay import write_overlay
from bodycast.motion.timeline import evenly_spaced
from bodycast.progress import silent

JITTER = np.random.default_rng(0).uniform(-0.15, 0.15, 60)


def greys(levels):
    return [np.full((32, 32, 3), level, np.uint8) for level in levels]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(
    ("rate", "ticks"),
    [
        (30, np.delete(np.arange(60), [1, 7, 8, 9, 30, 41])),
        (30, np.arange(1, 61) + JITTER),
        (30, np.r_[0:40, 40:80:2]),
        (Fraction(30000, 1001), np.arange(130)),
        (Fraction(60000, 1001), np.delete(np.arange(130), [50, 51])),
        (240, np.arange(130)),
    ],
)
def test_the_frame_rate_is_the_nominal_one(record, name, rate, ticks):
    assert record(name, greys([0] * len(ticks)), rate, ticks).fps == pytest.approx(float(rate), rel=1e-4)


@pytest.mark.parametrize("fps", [30000 / 1001, 240])
def test_rounded_timestamps_keep_their_frame_numbers(ring, shoot, fps):
    view = shoot(ring(1), [0], 2, [fps])[0][0]
    assert evenly_spaced(replace(view, times=view.times.round(3)), fps).keypoints is view.keypoints


def test_dropped_frames_are_interpolated_but_a_long_dropout_is_not(ring, shoot):
    view = shoot(ring(1), [0], 3, people=2, pace=0.5, noise=0)[0][0]
    kept = np.delete(np.arange(90), [5, 20, 21, *range(50, 70)])
    holed = view.only(np.isin(view.frame, kept))
    outline = Silhouette(None, np.zeros((1, 1)))
    frame = np.searchsorted(kept, holed.frame)
    holed = replace(holed, frame=frame, count=len(kept), times=view.times[kept], silhouettes={40: outline})
    even = evenly_spaced(holed, 30)
    assert even.count == 90 and even.frame.tolist() == np.repeat([*range(50), *range(70, 90)], 2).tolist()
    truth = view.keypoints.reshape(90, 2, 17, 2)[even.frame]
    assert abs(truth - even.keypoints[:, None]).max((2, 3)).min(1).max() < 2
    (row,) = even.silhouettes
    assert np.array_equal(even.keypoints[row], holed.keypoints[40])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("keys", [10, 250])
def test_seeking_keeps_the_times(record, name, keys):
    video = record(name, greys(range(0, 240, 2)), ticks=range(45, 165), keys=keys).video
    later = list(video.frames(2.5))
    assert later[0][0] <= 2.5 and (later[0][0] > 2) == (keys == 10 and name != "a.ts")
    assert all(abs(rgb.mean() - 60 * seconds) < 3 for seconds, rgb in later)


@pytest.mark.parametrize("speed", [1, 4])
def test_the_overlay_shows_one_moment_in_every_view(ring, record, tmp_path, speed):
    ticks = np.delete(np.arange(60), [3, 4, 5])
    first = record("a.mp4", greys(4 * ticks), ticks=ticks, keys=10)
    late = record("b.mp4", greys(range(120, 240, 2)), 60)
    take = SimpleNamespace(
        fps=30 * speed,
        frames=np.arange(20, 50),
        offsets=np.array([0, 1 / speed]),
        cameras=ring(2).cameras,
        vertices=lambda _: np.eye(3),
        body=SimpleNamespace(faces=np.zeros((0, 3), int)),
    )
    write_overlay([take], [first, late], tmp_path / "out.mp4", silent)
    shown = np.array([rgb[16, [16, 48], 0] for _, rgb in open_footage(tmp_path / "out.mp4").frames()])
    assert shown[:, 0] == pytest.approx(4 * take.frames, abs=3)
    assert shown[:, 1] == pytest.approx(4 * take.frames * (take.frames >= 30), abs=3)
