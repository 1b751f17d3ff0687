"""How everybody in one view moves from each instant to a moment later, and when two views move alike."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from bodycast.detect.sightings import Sightings
from bodycast.motion.cameras import Camera
from bodycast.motion.sticks import twins
from bodycast.motion.tables import Table, equal
from bodycast.motion.timeline import figures_at
from bodycast.vectors import length

STEP = 0.2
"""Seconds that a stroke lasts: long enough to outgrow a detector's jitter."""
_BRISK = 0.05
"""Heights. A longer stroke counts little more, since it may be a faulty detection."""
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Strokes(Table):
    tick: np.ndarray
    """(N,) never falling: the instant at which each starts, counted on the clock that all views share."""
    track: np.ndarray
    places: np.ndarray
    """(N, 14, 3) the middle of each point's stroke, as x / z, y / z and 1 in the camera's axes."""
    moves: np.ndarray
    """(N, 14, 2) in heights."""
    weights: np.ndarray
    """(N, 14)."""
    height: np.ndarray

    @property
    def tamed(self) -> np.ndarray:
        """(N, 14, 2) the moves, weighted, and none longer than 1."""
        return self.moves * (self.weights / np.hypot(_BRISK, length(self.moves)))[..., None]


def find_strokes(camera: Camera, view: Sightings, rate: float) -> Strokes:
    """With `rate` ticks a second."""
    assert view.times is not None
    ticks = np.arange(round(view.times[0] * rate), round(view.times[-1] * rate) + 1)
    own_rate = view.count * rate / len(ticks)
    figures = figures_at(ticks / rate, replace(camera, rotation=np.eye(3)), view, own_rate)
    step = max(round(STEP * rate), 1)
    keys = figures.track * (len(ticks) + step) + figures.frame
    order = np.argsort(keys)
    start, end = equal(keys + step, keys[order])
    end = order[end]
    points = figures.points / np.maximum(figures.points[..., 2:], 0.1)
    early, late = points[start], points[end]
    straight, crossed = (length(each - early).sum(-1, keepdims=True) for each in (late, twins(late)))
    weights = np.minimum(figures.weights[start], figures.weights[end]) * (straight < 2 * crossed)
    height = (figures.height[start] + figures.height[end]) / 2
    return Strokes(
        ticks[figures.frame[start]],
        figures.track[start],
        (early + late).reshape(-1, 14, 3) / 2,
        (late - early)[..., :2].reshape(-1, 14, 2) / height[:, None, None],
        weights.reshape(-1, 14),
        height,
    )


class Rhythm:
    """Everybody's strokes in one view, added up at each tick, so that nobody has to be told apart."""

    def __init__(self, strokes: Strokes, size: int) -> None:
        """`size` is at least the ticks of any two views together."""
        self.strokes, self.start = strokes, int(strokes.tick[0])
        ticks, rows = np.unique(strokes.tick - self.start, return_index=True)
        signal = np.zeros((ticks[-1] + 1, 14, 2), np.float32)
        signal[ticks] = np.add.reduceat(strokes.tamed, rows)
        self.stop = self.start + len(signal)
        self._turns = (np.arange(len(signal)) * _GOLDEN % 1) / (np.square(signal).sum((1, 2)) + 0.3)
        self._turns[np.bincount(strokes.tick - self.start) == 0] = np.inf
        # Whitening gives the same weight to every direction, however the camera is rolled.
        spread = signal.reshape(-1, 2).T @ signal.reshape(-1, 2) / len(signal)
        signal = signal @ np.linalg.inv(np.linalg.cholesky(spread + 1e-3 * np.eye(2))).T.astype(np.float32)
        self._size = size
        self._spectrum = fft.rfft(signal, size, axis=0)
        self._power = fft.rfft(np.square(signal).sum((1, 2)), size)
        self._extent = fft.rfft(np.ones(len(signal)), size)

    def sample(self, start: int, stop: int, count: int) -> np.ndarray:
        """Rising ticks, lively ones first, that stay the same when the range changes a little."""
        turns = self._turns[start - self.start : stop - self.start]
        return start + np.sort(np.argpartition(turns, min(count, len(turns) - 1))[:count])

    def likeness(self, other: "Rhythm") -> tuple[np.ndarray, np.ndarray]:
        """Every lag, as the other's tick minus ours, and how alike the strokes are at it.

        Two cameras agree on one component of every move, the one across their epipolar lines. The largest
        singular value of the covariance finds it without knowing its direction in either picture.
        """
        shifts = np.arange(self.start - self.stop + 1, other.stop - other.start)

        def correlation(spectrum: np.ndarray) -> np.ndarray:
            return fft.irfft(spectrum, self._size, axis=0)[shifts]

        (a, b), (c, d) = np.moveaxis(
            correlation(self._spectrum.conj().swapaxes(1, 2) @ other._spectrum), 0, -1
        )
        largest = np.hypot(a + d, b - c) + np.hypot(a - d, b + c)
        ours, theirs = self._power.conj() * other._extent, self._extent.conj() * other._power
        power = np.sqrt(abs(correlation(ours) * correlation(theirs))) + 1
        return shifts + other.start - self.start, largest / power**0.75
