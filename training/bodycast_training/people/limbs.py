"""Two-bone geometry that arms and legs share."""

import numpy as np

from bodycast.vectors import unit


def middle_joint(
    root: np.ndarray, target: np.ndarray, upper: float, lower: float, pole: np.ndarray
) -> np.ndarray:
    """The elbow or knee that lets a limb reach for `target`, sticking out towards `pole`."""
    axis = unit(target - root)
    reach = np.clip(float(np.linalg.norm(target - root)), abs(upper - lower) + 1e-6, upper + lower)
    along = (upper**2 - lower**2 + reach**2) / (2 * reach)
    return root + along * axis + np.sqrt(max(upper**2 - along**2, 0)) * unit(pole - axis * (pole @ axis))
