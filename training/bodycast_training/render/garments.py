"""Tells a figure's cloth from its skin, and one garment from another, by colour and position."""

import cv2
import numpy as np

from bodycast.vectors import smoothstep
from bodycast_training.people.figure import Figure
from bodycast_training.people.tailoring import share
from bodycast_training.render.raster import sample

_LOWER_BODY = "pelvis", "spine", "thigh", "calf", "foot", "toe"


def base_colors(figure: Figure, material: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """(N, 3) sRGB from the figure's own textures, for points with these materials and coordinates."""
    colors = np.empty((len(uv), 3), np.float32)
    for index, source in enumerate(figure.materials):
        chosen = np.flatnonzero(material == index)
        colors[chosen] = sample(source.color, uv[chosen])[:, :3] / 255
    return colors


def _complexion(colors: np.ndarray) -> np.ndarray:
    """Coordinates in which one person's skin stays close together, in light or shade."""
    logs = np.log(colors + 0.04)
    return logs @ np.array([[1 / 0.13, 0, 1 / 0.6], [-1 / 0.13, 1 / 0.13, 0], [0, -1 / 0.13, 0]], np.float32)


class Garments:
    """Groups of a figure's cloth that look alike."""

    COUNT = 4

    def __init__(self, figure: Figure, rng: np.random.Generator) -> None:
        colors = base_colors(figure, figure.material, figure.uv)
        mixed = figure.made_of("avatar")
        hands = mixed & (share(figure, "hand", "finger") > 0.9)
        head = mixed & (share(figure, "head") > 0.9)
        face = head & (
            figure.vertices[:, 2] > np.percentile(figure.vertices[head, 2], 70) if head.any() else False
        )
        skins = [np.median(colors[where], 0) for where in (face, hands) if where.any()]
        self._skins = [_complexion(skin) for skin in skins if skin[0] > skin[1] * 1.08 > skin[2]]
        self.cloth = self.cloth_share(self.coverable(figure), mixed, colors)
        """Per vertex, from 0 to 1."""
        waist = figure.skeleton.joint("pelvis")[1] + 0.07 if figure.skeleton else 0
        self.lower = smoothstep(figure.vertices[:, 1], waist + 0.02, waist - 0.02) * share(
            figure, *_LOWER_BODY
        )
        """Per vertex: 1 below the waist."""
        dressed = np.flatnonzero(self.cloth > 0.5)
        self.centres: np.ndarray = np.zeros((self.COUNT, 5), np.float32)
        if len(dressed) >= self.COUNT:
            some = rng.choice(dressed, 1500)
            looks = self._looks(colors[some], self.lower[some], figure.material[some])
            cv2.setRNGSeed(0)
            stop = cv2.TERM_CRITERIA_MAX_ITER, 8, 0.0
            self.centres = cv2.kmeans(looks, self.COUNT, np.empty(0), stop, 1, cv2.KMEANS_PP_CENTERS)[2]

    @staticmethod
    def coverable(figure: Figure) -> np.ndarray:
        """Per vertex: 1 where there may be cloth."""
        body = 1 - smoothstep(share(figure, "head", "hand", "finger") + 0.6 * share(figure, "neck"), 0.3, 0.7)
        return np.where(figure.made_of("avatar"), body, figure.made_of("cloth", "coat", "plain"))

    def cloth_share(self, coverable: np.ndarray, mixed: np.ndarray, colors: np.ndarray) -> np.ndarray:
        cloth = coverable.astype(np.float32)
        for skin in self._skins:
            distance = np.linalg.norm(_complexion(colors) - skin, axis=1)
            cloth *= np.where(mixed, smoothstep(distance, 1.1, 1.6), 1)
        return cloth

    @staticmethod
    def _looks(colors: np.ndarray, legs: np.ndarray, material: np.ndarray) -> np.ndarray:
        return np.column_stack([colors, 0.25 * legs, 0.3 * material]).astype(np.float32)

    def nearest(self, colors: np.ndarray, legs: np.ndarray, material: np.ndarray) -> np.ndarray:
        """The garment that each point belongs to."""
        group = ((self.centres**2).sum(1) - 2 * self._looks(colors, legs, material) @ self.centres.T).argmin(
            1
        )
        apart = np.linalg.norm((self.centres[:, None] - self.centres) * [1, 1, 1, 3, 2], axis=-1)
        return (apart < 0.4).argmax(1)[group]  # the light and dark parts of one garment
