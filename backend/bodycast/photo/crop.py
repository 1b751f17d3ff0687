"""The window round the person that the networks see."""

from dataclasses import dataclass

import cv2
import numpy as np

from bodycast.photo import frustum


@dataclass(frozen=True)
class Crop:
    centre: np.ndarray
    """Column and row in the photo."""
    unit: float
    """Photo pixels in one unit of `bodycast.photo.frustum`."""
    shape: tuple[int, int]

    @staticmethod
    def around(mask: np.ndarray, shape: tuple[int, int]) -> "Crop":
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        extent = np.array([width, height])
        return Crop(np.array([left, top]) + (extent - 1) / 2, frustum.half_height(extent, shape), shape)

    @staticmethod
    def whole(shape: tuple[int, ...]) -> "Crop":
        """Of a picture that is a crop already."""
        return Crop((np.array([shape[1], shape[0]]) - 1) / 2, shape[0] / 2, (shape[0], shape[1]))

    def enlarged(self, factor: int) -> "Crop":
        """The same window in more pixels."""
        return Crop(self.centre, self.unit, (self.shape[0] * factor, self.shape[1] * factor))

    def take(self, image: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """The window of a photo-sized image, resampled without aliasing."""
        step = 2 * self.unit / self.shape[0]
        corner = self.centre - step * (np.array(self.shape[::-1]) - 1) / 2
        size, scale = np.array(image.shape[1::-1]), np.ones(2)
        low = (corner - 3 * step - 3).clip(0, size - 1).astype(int)
        high = (corner + step * (np.array(self.shape[::-1]) + 2) + 3).clip(low + 1, size).astype(int)
        image, corner = image[low[1] : high[1], low[0] : high[0]], corner - low
        if step > 1:
            small = np.ceil((high - low) / step).astype(int)
            image, scale = (
                cv2.resize(image, small.tolist(), interpolation=cv2.INTER_AREA),
                small / (high - low),
            )
        inverse = np.column_stack([np.diag(step * scale), (corner + 0.5) * scale - 0.5])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, inverse, self.shape[::-1], flags=flags, borderMode=border)

    def take_mask(self, mask: np.ndarray) -> np.ndarray:
        coverage = self.take(mask.view(np.uint8) * np.uint8(255), cv2.BORDER_CONSTANT)
        magnification = self.shape[0] / (2 * self.unit)
        if magnification > 1:  # or the photo's pixels would show as stairs
            coverage = cv2.GaussianBlur(coverage, (0, 0), 0.5 * magnification)
        return coverage > 127
