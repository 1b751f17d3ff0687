"""A hand as a signed distance: tapered rods between its joints, melted together."""

from dataclasses import dataclass

import numpy as np

from bodycast.detail.landmarks import KNUCKLES, WRIST

_FINGER, _THUMB = np.array([11.5, 9.6, 8.3, 7.0]), np.array([17, 13, 10.5, 8.5])
"""Radii in millimetres at the four joints, for a person of 1.7 m."""
_GIRTHS = 1.0, 1.02, 0.96, 0.86
"""From the index to the little finger."""
_LENGTH = 160
"""Millimetres from the wrist to the tip of the middle finger, as the hand model reads them."""


def _rod(points: np.ndarray, start: np.ndarray, end: np.ndarray, radii: tuple[float, float]) -> np.ndarray:
    offsets, span = points - start.astype(np.float32), (end - start).astype(np.float32)
    along = (offsets @ span / (span @ span + 1e-12)).clip(0, 1)
    offsets -= along[:, None] * span
    return (
        np.sqrt(np.einsum("ni,ni->n", offsets, offsets))
        - float(radii[0])
        - along * float(radii[1] - radii[0])
    )


def _melt(first: np.ndarray, second: np.ndarray, width: float) -> np.ndarray:
    """The union of two signed distances, with the crease between them filled over `width`."""
    return np.minimum(first, second) - np.maximum(width - np.abs(first - second), 0) ** 2 / (4 * width)


@dataclass(frozen=True)
class Hand:
    joints: np.ndarray
    """(21, 3), as `bodycast.detail.landmarks` orders them."""
    millimetre: float
    """One of a 1.7 m person's, in the joints' units."""

    @staticmethod
    def of(joints: np.ndarray, height: float) -> "Hand":
        """Its girth follows both its own length and the person's `height`, since neither is known well."""
        length = np.linalg.norm(np.diff(joints[[WRIST, 9, 10, 11, 12]], axis=0), axis=1).sum()
        return Hand(joints, float(np.sqrt(length / _LENGTH * height / 1700)))

    @property
    def axis(self) -> np.ndarray:
        """The unit vector from the wrist to the knuckles."""
        way = self.joints[KNUCKLES].mean(0) - self.joints[WRIST]
        return way / np.linalg.norm(way)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(N,) for (N, 3) float32 points."""
        mm, joints = self.millimetre, self.joints
        knuckles, thumb = joints[KNUCKLES], joints[1:5]
        heels = joints[WRIST] + 0.36 * (knuckles - knuckles.mean(0)) - 12 * mm * self.axis
        hand = _rod(points, joints[WRIST], thumb[0], (16 * mm, _THUMB[0] * mm))
        for heel, knuckle in zip(heels, knuckles, strict=True):
            hand = _melt(hand, _rod(points, heel, knuckle, (15.5 * mm, 11.5 * mm)), 6 * mm)
        hand = _melt(hand, _rod(points, thumb[0], thumb[1], (_THUMB[0] * mm, _THUMB[1] * mm)), 8 * mm)
        hand = _melt(hand, _rod(points, thumb[1], (knuckles[0] + heels[0]) / 2, (10 * mm, 10 * mm)), 8 * mm)
        digits = [(thumb[1:], _THUMB[1:])]
        digits += [(joints[k : k + 4], _FINGER * girth) for k, girth in zip(KNUCKLES, _GIRTHS, strict=True)]
        for chain, radii in digits:
            links = range(len(chain) - 1)
            rods = [_rod(points, chain[n], chain[n + 1], (radii[n] * mm, radii[n + 1] * mm)) for n in links]
            hand = _melt(hand, np.minimum.reduce(rods), 3.5 * mm)
        return hand
