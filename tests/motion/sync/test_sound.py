from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import fftconvolve, lfilter, resample_poly

from bodycast.formats.sound import RATE, Sound, read_sound
from bodycast.motion.sync import synchronise
from bodycast.motion.sync.hearing import listen


def noises(rng, seconds, often=3.0):
    """Knocks and syllables of different pitch, at random moments."""
    samples = np.zeros(int((seconds + 1) * RATE))
    for start in rng.integers(seconds * RATE, size=int(seconds * often)):
        time = np.arange(rng.integers(400, 3000)) / RATE
        tone = np.sign(np.sin(2 * np.pi * rng.uniform(100, 600) * time)) + rng.normal(size=len(time))
        samples[start : start + len(time)] += rng.uniform(0.01, 0.1) * tone * np.exp(-5 * time / time[-1])
    return samples[: int(seconds * RATE)]


def microphone(rng, samples, start, seconds, gain=1.0):
    """With its own echoes, which are as loud as the direct sound, its own colour and its own hiss."""
    echoes = rng.normal(size=4000) * np.exp(-np.arange(4000) / 600)
    echoes *= 1 / np.linalg.norm(echoes)
    echoes[0] = 1
    heard = lfilter([1, rng.uniform(-0.9, 0.9)], 1, fftconvolve(samples, echoes))
    heard = heard[int(start * RATE) :][: int(seconds * RATE)]
    return Sound(0, (gain * (heard + rng.normal(0, 0.004, len(heard)))).astype(np.float32))


@pytest.mark.parametrize(("starts", "seconds"), [((0.5, 0, 1.2), 6), ((31, 0, 55.5), 40)])
def test_offsets_are_heard_through_gains_and_echoes(starts, seconds):
    rng = np.random.default_rng(0)
    room = noises(rng, max(starts) + seconds)
    sounds = [
        microphone(rng, room, start, seconds, gain) for start, gain in zip(starts, (1, 0.03, 4), strict=True)
    ]
    (heard,) = listen(sounds)
    assert list(heard.values()) == pytest.approx(np.subtract(starts, starts[0]), abs=0.012)


def test_one_clap_is_enough():
    rng, room = np.random.default_rng(0), np.zeros(12 * RATE)
    room[3 * RATE :][:200] = rng.normal(0, 0.3, 200)
    assert listen([microphone(rng, room, start, 10) for start in (0, 2)]) == [
        pytest.approx({0: 0, 1: 2}, abs=0.01)
    ]


def test_the_time_that_sound_takes_is_no_offset():
    rng = np.random.default_rng(0)
    room = noises(rng, 6)
    assert listen([microphone(rng, room, metres / 343, 5) for metres in (8, 0)]) == [{0: 0, 1: 0}]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("seconds", [2, 10])
def test_silence_hiss_other_events_and_a_loop_say_nothing(seed, seconds):
    rng = np.random.default_rng(seed)
    loop = np.tile(noises(rng, 0.5, 6), 30)
    rooms = noises(rng, 12), noises(rng, 12), noises(rng, 12, 8), 0 * loop, loop, loop
    sounds = [microphone(rng, room, rng.uniform(0, 2), seconds) for room in rooms]
    silence = Sound(0, np.zeros(seconds * RATE, np.float32))
    assert listen([*sounds, None, silence, silence]) == []


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize(("hertz", "channels", "late"), [(16000, 1, 0), (44100, 2, 0.3)])
def test_sound_is_timed_from_the_first_picture(record, name, hertz, channels, late):
    samples = np.zeros((channels, hertz))
    samples[-1, hertz // 2 :][: hertz // 2000] = 0.9
    video = record(name, ticks=[3, 4, 5], sound=samples, hertz=hertz, late=late).video
    sound = read_sound(video, 10)
    assert sound.start + sound.samples.argmax() / RATE == pytest.approx(0.5 + late - 0.1, abs=0.003)
    assert len(read_sound(video, 0.25).samples) == RATE / 4


def test_a_video_without_sound_has_none(record):
    assert read_sound(record("a.mp4").video, 10) is None


@pytest.fixture
def clips(record):
    def clips(starts):
        rng = np.random.default_rng(0)
        room = noises(rng, 8)
        sounds = [resample_poly(microphone(rng, room, start, 4).samples, 2, 1) for start in starts]
        return [record(f"{n}.mp4", sound=sound[None]) for n, sound in enumerate(sounds)]

    return clips


@pytest.mark.parametrize("pace", [0, 1])
def test_sound_places_somebody_who_stands_still_or_repeats_themselves(ring, shoot, clips, pace):
    views, truth = shoot(ring(3), (0.7, 0, 1.5), 4, pace=pace)
    assert synchronise(views, clips((0.7, 0, 1.5)), 30).offsets == pytest.approx(truth, abs=0.012)


@pytest.mark.parametrize("starts", [(0, 0, 0), (0.7, 0, 1.5)])
@pytest.mark.parametrize("calibrated", [False, True])
def test_motion_overrules_a_dubbed_track(ring, shoot, clips, starts, calibrated):
    stage = ring(3)
    views, truth = shoot(stage, starts, 4)
    assert synchronise(
        views, clips((0, 1.9, 0.31)), 30, stage.cameras if calibrated else None
    ).offsets == pytest.approx(truth, abs=0.01 * any(starts))


def test_a_stated_rate_stretches_every_clock(ring, shoot, clips):
    views, truth = shoot(ring(2), (0, 0.25), 1, [120, 60], pace=0)
    slow = [replace(view, times=4 * view.times) for view in views]
    timing = synchronise(slow, clips((0, 1)), 120)
    assert timing.views[0].times == pytest.approx(views[0].times)
    assert timing.views[1].times == pytest.approx(views[1].times + truth[1], abs=0.003)
