"""The result of a fit."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bodycast.body.kinematics import forward
from bodycast.body.model import Body
from bodycast.motion.cameras import Camera


@dataclass(frozen=True, eq=False)
class Take:
    """One person's motion, in metres, in a world that has Z up."""

    body: Body
    shape: np.ndarray
    poses: np.ndarray
    """(F, 24, 3) rotation vectors. The first also stands SMPL's Y-up body upright in the world."""
    trans: np.ndarray
    """(F, 3), as in SMPL."""
    frames: np.ndarray
    """(F,) the first camera's frame numbers, from 0. Frames without the person are left out."""
    fps: float
    cameras: tuple[Camera, ...]
    """In the order of `footage`, each with the size of its pictures where that is known."""
    footage: tuple[Path, ...]
    residuals: np.ndarray
    """For each camera, the median distance in pixels from the 12 limb landmarks to their keypoints."""
    offsets: np.ndarray
    """For each camera, the seconds from the first camera's first frame to its own."""

    @property
    def joints(self) -> np.ndarray:
        """(F, 24, 3) in SMPL's order."""
        return forward(self.body.rest_joints(self.shape), self.poses, self.trans)[1]

    @property
    def height(self) -> float:
        """Metres when standing straight."""
        return float(np.ptp(self.body.rest_vertices(self.shape)[:, 1]))

    def vertices(self, index: int) -> np.ndarray:
        """(V, 3) at `frames[index]`. The triangles are `body.faces`."""
        return self.body.vertices(self.shape, self.poses[[index]], self.trans[[index]])[0]
