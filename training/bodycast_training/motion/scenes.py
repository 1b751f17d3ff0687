"""One person at a few instants in one or more views: what the regressor learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bodycast.detect.blazepose import Pose
from bodycast.motion.cameras import Camera
from bodycast.motion.regressor import NUMBERS, Framing, Regressor, perceive
from bodycast.motion.smplify.fusion import answer_axes
from bodycast.motion.subject import Subject
from bodycast.motion.tables import Table

FEATURES = 8, 8, 288


@dataclass(frozen=True, eq=False)
class Examples(Table):
    """Views of people, each with the body that the regressor should answer."""

    spots: np.ndarray
    """(N, K, 4), as in `Framing`."""
    width: np.ndarray
    """(N,) radians in a unit of `spots`, which says how strong the perspective is."""
    turns: np.ndarray
    """(N, 24, 3, 3), the first in the axes of `spots`."""
    shapes: np.ndarray
    """(N, 10)."""
    trusted: np.ndarray
    """(N,) false where `turns` and `shapes` are not to be believed, so that only the keypoints teach."""

    @staticmethod
    def of(
        framing: Framing, focal: np.ndarray, axes: np.ndarray, turns: np.ndarray, shapes: np.ndarray
    ) -> "Examples":
        """`axes` (N, 3, 3) lead from those of each view's answer to those of the first turn."""
        turns = turns.astype(np.float32)
        turns[:, 0] = (axes @ framing.roll).swapaxes(1, 2) @ turns[:, 0]
        width = (framing.size / focal).astype(np.float32)
        return Examples(framing.spots, width, turns, shapes.astype(np.float32), np.ones(len(turns), bool))


@dataclass(frozen=True, eq=False)
class Pictures(Table):
    """What the landmark model made of each view, as `bodycast.motion.regressor.perceive` takes it."""

    features: np.ndarray
    present: np.ndarray
    """(N,) false for a view that has only keypoints."""

    @staticmethod
    def of(poses: Sequence[Pose | None]) -> "Pictures":
        features = np.array([pose.features if pose else np.zeros(FEATURES) for pose in poses], np.float16)
        return Pictures(features, np.array([pose is not None for pose in poses]))


@dataclass(frozen=True, eq=False)
class Scene:
    cameras: Sequence[Camera]
    subject: Subject
    """Its instants are too far apart to say anything about each other."""
    skeleton: str
    pictures: Pictures
    """One for each view that shows something, in the order of `shown`."""

    @cached_property
    def shown(self) -> tuple[np.ndarray, ...]:
        """Instants and cameras."""
        return np.nonzero(self.subject.confidence.any(2))

    @cached_property
    def framing(self) -> Framing:
        return Framing.of(
            self.skeleton, self.subject.keypoints[self.shown], self.subject.confidence[self.shown]
        )

    @cached_property
    def axes(self) -> np.ndarray:
        """(N, 3, 3) from the axes of each view's answer to the world's."""
        pairs = zip(self.shown[1], self.framing.centre, strict=True)
        return np.array([answer_axes(self.cameras[view], centre) for view, centre in pairs])

    def view(self, row: int) -> "Scene":
        """One of the views in `shown`, by itself."""
        instant, view = (part[row] for part in self.shown)
        parts = (
            part[instant, view][None, None] for part in (self.subject.keypoints, self.subject.confidence)
        )
        return Scene(
            [self.cameras[view]], separate_instants(*parts), self.skeleton, self.pictures[row : row + 1]
        )

    def answers(self, regressor: Regressor, with_pictures: bool = True) -> np.ndarray:
        """(F, V, 85)."""
        answers, pictures = np.zeros((*self.subject.rows.shape, NUMBERS)), self.pictures
        perceived = perceive(regressor.layers, pictures.features.astype(np.float32))
        answers[self.shown] = regressor.answer(
            self.framing, perceived * pictures.present[:, None] * with_pictures
        )
        return answers

    def examples(self, turns: np.ndarray, shapes: np.ndarray) -> Examples:
        """Each view of bodies that have these (F, 24, 3, 3) turns in the world and these (F, 10) shapes."""
        instants, views = self.shown
        focal = np.array([camera.matrix[0, 0] for camera in self.cameras])[views]
        return Examples.of(self.framing, focal, self.axes, turns[instants], shapes[instants])


def separate_instants(keypoints: np.ndarray, confidence: np.ndarray) -> Subject:
    """From (F, V, K, 2) pixels and their confidences."""
    return Subject(2 * np.arange(len(keypoints)), keypoints, confidence, np.full(keypoints.shape[:2], -1))
