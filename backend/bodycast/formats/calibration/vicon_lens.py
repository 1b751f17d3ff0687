"""Vicon's lens model as OpenCV's.

Vicon takes a seen radius r, in pixels, to the ideal r (1 + w0 r^2 + w1 r^4 + w2 r^6). OpenCV goes the
other way, in focal lengths, so its coefficients have to be fitted.
"""

import numpy as np

_WORST_PIXELS = 2.0


def opencv_distortion(radial: np.ndarray, focal: float, reach: float) -> np.ndarray:
    """k1 k2 p1 p2 k3 k4 k5 k6 that hold up to `reach` pixels from the principal point."""
    from scipy.optimize import lsq_linear

    if not radial.any():
        return np.zeros(8)
    seen = np.linspace(0, reach, 200)[1:]
    ideal = seen * np.polyval([*radial[::-1], 1], seen**2)
    # Beyond a fold, Vicon's own polynomial means nothing.
    rising = np.minimum.accumulate(np.diff(ideal, prepend=0) > 0.5 * seen[0])
    if rising.mean() < 0.5:
        raise ValueError("the distortion folds the picture over")
    seen, ideal = seen[rising] / focal, ideal[rising] / focal
    powers = ideal[:, None] ** [2, 4, 6]
    # seen (1 + powers k456) = ideal (1 + powers k123) is linear; k456 >= 0 leaves the ratio no pole.
    system = np.hstack([ideal[:, None] * powers, -seen[:, None] * powers])
    bounds = [-np.inf] * 3 + [0] * 3, np.inf
    below = np.ones(len(seen))
    for _ in range(4):
        k = lsq_linear(system / below[:, None], (seen - ideal) / below, bounds, method="bvls").x
        below = 1 + powers @ k[3:]
    if focal * abs(ideal * (1 + powers @ k[:3]) / below - seen).max() > _WORST_PIXELS:
        raise ValueError("the distortion is too strong for OpenCV's lens model")
    return np.array([k[0], k[1], 0, 0, *k[2:]])
