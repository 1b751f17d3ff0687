"""One person as all the cameras saw them."""

from dataclasses import dataclass

import numpy as np

from bodycast.motion.tables import Table


@dataclass(frozen=True, eq=False)
class Subject(Table):
    frames: np.ndarray
    """(F,) rising frame numbers of the first camera. Short gaps are included, long absences are not."""
    keypoints: np.ndarray
    """(F, V, K, 2) pixels in each view, with left and right mended."""
    confidence: np.ndarray
    """(F, V, K), 0 where a view does not show the keypoint."""
    rows: np.ndarray
    """(F, V) the nearest row of each view's `Sightings`, or -1."""
