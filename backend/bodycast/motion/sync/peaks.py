"""The tops of a curve."""

import numpy as np
from scipy.ndimage import maximum_filter1d


def peaks(curve: np.ndarray, reach: int) -> np.ndarray:
    """The places that nothing within `reach` exceeds, highest first."""
    tops = np.flatnonzero(curve == maximum_filter1d(curve, 2 * reach + 1))
    return tops[np.argsort(-curve[tops], kind="stable")]


def vertex(before: float, at: float, after: float) -> tuple[float, float]:
    """The place, from -1 to 1, and the height of the top of a parabola through three values."""
    slope, bend = (after - before) / 2, 2 * at - before - after
    place = float(np.clip(slope / bend, -1, 1)) if bend > 0 else 0.0
    return place, at + slope * place - bend * place**2 / 2
