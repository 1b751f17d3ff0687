"""What the regressor's stages start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bodycast.body.landmarks import Landmarks, bind
from bodycast.body.model import Body
from bodycast.detect.skeletons import SKELETONS
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.motion.regressor import Regressor
from bodycast.motion.weights import Learned, load_learned
from bodycast_training.motion.mannequin import mannequin_of
from bodycast_training.motion.projections import Projections
from bodycast_training.motion.renders import Render, read_render
from bodycast_training.people.library import Library, split_clips


@dataclass(frozen=True, eq=False)
class Course:
    body: Body
    landmarks: dict[str, Landmarks]
    """For each skeleton."""
    mannequin: Body
    learned: Learned
    labelled: list[Path]
    withheld: list[Path]
    """Every second person, whose labels no stage of the regressor sees."""
    held_out: list[Path]

    @staticmethod
    def open(looks: Path, weights: Path | None, body_file: Path | None) -> "Course":
        body, learned = read_body(body_file), load_learned(weights)
        training, held_out = (sorted(looks.glob(f"{kind}-*.npz")) for kind in ("training", "validation"))
        if not training:
            raise BodycastError(f"{looks} holds no renders: run the stage `motion` first.")
        landmarks = {skeleton: bind(body, skeleton, learned.offsets, read_body()) for skeleton in SKELETONS}
        mannequin = mannequin_of(body, landmarks["blazepose"])
        return Course(body, landmarks, mannequin, learned, training[::2], training[1::2], held_out)

    @property
    def regressor(self) -> Regressor:
        if self.learned.regressor is None:
            raise BodycastError("The weights hold no regressor: run the stage `lift` first.")
        return self.learned.regressor

    def read(self, paths: Sequence[Path]) -> list[Render]:
        return [read_render(path, self.learned.reader, self.mannequin) for path in paths]

    def projections(self, assets: Sequence[Path], renders: Sequence[Render]) -> Projections:
        clips = split_clips(Library(assets).clips)[0]
        if not clips:
            raise BodycastError("The asset folders hold no BVH clips to learn poses from.")
        return Projections.of(self.mannequin, clips, np.vstack([render.poses for render in renders]))
