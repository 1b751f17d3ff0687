"""What the depth network estimates about the whole picture, beside its pixels."""

from dataclasses import dataclass

import numpy as np

_TYPICAL_HEIGHT = 1.75


@dataclass(frozen=True)
class Scene:
    up: np.ndarray
    """Against gravity, in camera axes."""
    perspective: float
    """See `bodycast.photo.frustum`."""
    height: float
    """Metres that the person measures standing straight."""
    stretch: float
    """That height divided by the vertical extent of what is in the picture: 1 for a whole, upright person."""

    def to_vector(self) -> np.ndarray:
        """Six numbers that are all near zero for a typical photo."""
        rest = [self.perspective, np.log(self.height / _TYPICAL_HEIGHT), np.log(self.stretch)]
        return np.array([*(self.up + np.array([0, 1, 0])), *rest], np.float32)

    @staticmethod
    def from_vector(vector: np.ndarray) -> "Scene":
        up = vector[:3] - np.array([0, 1, 0])
        perspective = float(np.clip(vector[3], 0, 0.6))
        height, stretch = np.exp(vector[4:]).tolist()
        return Scene(up / np.linalg.norm(up), perspective, _TYPICAL_HEIGHT * height, stretch)
