"""Matches a second photo's exposure and white balance to the first's."""

from collections.abc import Sequence

import numpy as np

from bodycast.texture.sleeves import Sleeve

_BAND = 4
_EXPOSURE, _TINT = 0.45, 0.16
"""The usual differences between two photos, as logarithms of sRGB values."""


def gains(first: Sequence[Sleeve], second: Sequence[Sleeve]) -> np.ndarray:
    """(3,) factors for the second photo's sRGB values.

    At most heights a limb wears the same on both sides, so the commonest ratio between them is the
    cameras'. A ratio that no camera would give is a garment of two colours, and is left alone.
    """
    (ours, our_share), (theirs, their_share) = _bands(first), _bands(second)
    ratios = np.log((ours + 2) / (theirs + 2))
    darkest, brightest = np.minimum(ours, theirs).mean(1), np.maximum(ours, theirs).max(1)
    weights = (
        np.minimum(our_share, their_share) * (darkest / 80).clip(0, 1) * np.where(brightest > 248, 0.2, 1)
    )
    light = ratios.mean(1)
    weights *= np.exp(-0.5 * ((light / _EXPOSURE) ** 2 + np.var(ratios, axis=1) / _TINT**2))
    tones = np.c_[light / 0.15, (ratios - light[:, None]) / 0.05]
    likeness = np.exp(-0.5 * np.square(tones[:, None] - tones).sum(2)) * weights
    near = likeness[likeness.sum(1).argmax()]
    return np.exp(near @ ratios / (near.sum() + 0.004 * np.minimum(our_share, their_share).sum() + 1e-9))


def _bands(sleeves: Sequence[Sleeve]) -> tuple[np.ndarray, np.ndarray]:
    """The mean colour of each few rows, and how many cells that rests on."""
    rows = np.vstack([np.c_[np.einsum("rc,rck->rk", s.trust, s.colors), s.trust.sum(1)] for s in sleeves])
    bands = np.add.reduceat(rows, np.arange(0, len(rows), _BAND))
    return bands[:, :3] / (bands[:, 3:] + 1e-6), bands[:, 3]
