"""The `collaborate` stage: the regressor starts SMPLify, and SMPLify's best fits teach the regressor."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from bodycast.body.kinematics import to_matrices
from bodycast.errors import BodycastError
from bodycast.motion.regressor import Regressor
from bodycast_training import processes
from bodycast_training.motion.course import Course
from bodycast_training.motion.regression import Batch, Lessons, Regression, draw
from bodycast_training.motion.renders import Render
from bodycast_training.motion.scenes import Examples, Pictures, Scene
from bodycast_training.motion.smplify import Fits, fit_scene
from bodycast_training.task import Validation

_UNLABELLED = 4
"""One is added for this many labelled examples."""


class Collaboration(Regression):
    """Each step fits one scene anew, and adds views of any of the scenes to the labelled examples."""

    def __init__(
        self,
        start: Regressor,
        lessons: Lessons,
        held_out: Sequence[Render],
        device: torch.device,
        course: Course,
        scenes: Sequence[Scene],
        smplify: bool,
    ) -> None:
        """Without `smplify` the scenes teach by their keypoints alone, which is the paper's baseline."""
        super().__init__("collaborate", start, lessons, held_out, device)
        self.course, self.scenes, self.smplify, self.schedule = course, scenes, smplify, lessons.schedule
        self.best = [Fits.missing(len(scene.subject)) for scene in scenes]
        self.sources = [self._source(index) for index in range(len(scenes))]

    def losses(self, batch: tuple[int, list[Batch]]) -> dict[str, Tensor]:
        step, labelled = batch
        if self.smplify:
            self._refit([step % len(self.scenes)] if step else range(len(self.scenes)))
        rng = np.random.default_rng([self.schedule.seed, step, 1])
        return super().losses(
            (step, [*labelled, draw(self.sources, self.schedule.batch // _UNLABELLED, rng)])
        )

    def _refit(self, indices: Sequence[int]) -> None:
        mine = indices[processes.rank() :: processes.count()]
        fitted = {index: fit_scene(self.scenes[index], self.regressor, self.course) for index in mine}
        for share in processes.gather(fitted):
            for index, fits in share.items():
                self.best[index] = self.best[index].or_better(fits)
                self.sources[index] = self._source(index)

    def _source(self, index: int) -> tuple[Examples, Pictures]:
        scene, best = self.scenes[index], self.best[index]
        examples = scene.examples(to_matrices(best.poses), best.shapes)
        return replace(examples, trusted=best.good[scene.shown[0]]), scene.pictures

    def validate(self) -> Validation:
        validation = super().validate()
        good = {"good_fits_percent": 100 * float(Fits.joined(self.best).good.mean())}
        return replace(validation, errors=validation.errors | good)

    def state(self) -> dict[str, Tensor]:
        return {name: torch.tensor(values) for name, values in vars(Fits.joined(self.best)).items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        fits = Fits(**{name: values.cpu().numpy() for name, values in state.items()})
        ends = np.cumsum([len(best) for best in self.best])
        if len(fits) != ends[-1]:
            raise BodycastError(
                "The checkpoint was made from other takes or photos: choose a new output folder."
            )
        self.best = [fits[end - len(best) : end] for best, end in zip(self.best, ends, strict=True)]
        self.sources = [self._source(index) for index in range(len(self.scenes))]
