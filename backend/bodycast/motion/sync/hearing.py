"""Offsets from the sound: from when noises begin, which gain, microphone and echoes change little."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from bodycast.formats.sound import RATE, Sound
from bodycast.motion.cameras import partners
from bodycast.motion.sync.crews import Crew, Link, join
from bodycast.motion.sync.peaks import peaks

LISTENED = 180.0
"""Seconds from the start of each clip."""
_TICKS = 200
"""A second."""
_WINDOW = 128
_BANDS = np.array([2, 4, 6, 9, 12, 16, 21, 27, 34, 42, 50, 59])
"""Bins of the spectrum: from 125 Hz to 3.7 kHz."""
_BUTTON = 0.15
"""Seconds at either end, where every clip has the same click."""
_ECHO = 0.08
_SURE, _CLEAR = 8.0, 2.0
"""A peak must be this many deviations high, and this many times higher than any other."""
_TRAVEL = 0.035
"""Seconds that sound takes to cross a large room. A smaller offset may be only that."""


@dataclass(frozen=True, eq=False)
class _Onsets:
    start: int
    strength: np.ndarray
    """(ticks, bands) with mean 0."""


def listen(sounds: Sequence[Sound | None]) -> list[dict[int, float]]:
    """Sets of views that heard the same, with the seconds by which each began after the set's first."""
    onsets = {view: found for view, sound in enumerate(sounds) if sound and (found := _onsets(sound))}
    links = {(a, b): link for a, b in partners(list(onsets)) if (link := _link(onsets[a], onsets[b]))}

    def surest(first: Crew, second: Crew) -> Link | None:
        found = [
            (sure, sign * delay + first[one] - second[other])
            for (a, b), (sure, delay) in links.items()
            for one, other, sign in [(a, b, 1), (b, a, -1)]
            if one in first and other in second
        ]
        return max(found, default=None)

    return [
        {view: delay / _TICKS if abs(delay) > _TRAVEL * _TICKS else 0.0 for view, delay in crew.items()}
        for crew in join([{view: 0} for view in onsets], surest)
        if len(crew) > 1
    ]


def _onsets(sound: Sound) -> _Onsets | None:
    edge = int(_BUTTON * RATE)
    samples = sound.samples[edge:-edge]
    if len(samples) < RATE / 2 or np.ptp(samples) < 1e-4:
        return None
    windows = np.lib.stride_tricks.sliding_window_view(samples, _WINDOW)[:: RATE // _TICKS]
    power = abs(fft.rfft(windows * np.hanning(_WINDOW).astype(np.float32))) ** 2
    bands = uniform_filter1d(np.add.reduceat(power, _BANDS, 1)[:, :-1], 3, 0).clip(0)
    loudness = np.log(bands + np.median(bands, 0) + 1e-3 * bands.mean())
    rise = np.maximum(loudness[2:] - loudness[:-2], 0)
    return _Onsets(round(sound.start * _TICKS), rise - uniform_filter1d(rise, _TICKS // 4, 0))


def _link(first: _Onsets, second: _Onsets) -> Link | None:
    """None unless one lag stands out, which it does not for unrelated sounds or a repeating tune."""
    ours, theirs = len(first.strength), len(second.strength)
    size, shifts = fft.next_fast_len(ours + theirs, True), np.arange(1 - theirs, ours)
    spectra = [fft.rfft(each.strength, size, axis=0) for each in (first, second)]
    overlap = np.minimum(shifts + theirs, ours) - np.maximum(shifts, 0)
    likeness = fft.irfft((spectra[0] * spectra[1].conj()).sum(1), size)[shifts] / np.sqrt(
        overlap + _TICKS / 4
    )
    top, rival, *_ = peaks(likeness, int(_ECHO * _TICKS))
    sure = likeness[top] / (1.48 * np.median(abs(likeness)) + 1e-9)
    if sure < _SURE or likeness[top] < _CLEAR * likeness[rival]:
        return None
    return float(sure), int(shifts[top]) + first.start - second.start
