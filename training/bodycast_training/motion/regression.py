"""The `regressor` stage: pretraining on synthetic people, whose poses are known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from bodycast.body.kinematics import JOINT, to_matrices
from bodycast.body.model import Body
from bodycast.motion.regressor import BLOCKS, NAMES, Regressor, perceive, respond
from bodycast.motion.weights import save_regressor
from bodycast_training import processes
from bodycast_training.arguments import Schedule
from bodycast_training.motion.exam import regressed_errors, sketch
from bodycast_training.motion.mannequin import ARRAYS, SHAPES, posed
from bodycast_training.motion.projections import Projections
from bodycast_training.motion.renders import Render
from bodycast_training.motion.scenes import FEATURES, Examples, Pictures
from bodycast_training.task import Task, Validation

WIDTH, CELL, PATCH = 192, 32, 32
_PICTURE_LAYERS = "cell", "patch", "whole"
PICTURED = 8
"""One example in this many is a render. The rest are projections."""
BLIND, DROPOUT = 0.5, 0.3
"""The shares of renders that lose all their features, and of the features that the others lose."""
_WEIGHTS = {"keypoints": 3.0, "parameters": 2.0, "mesh": 5.0, "joints": 10.0}

Batch = dict[str, Tensor]


def untrained(body: Body, seed: int) -> Regressor:
    shapes = {"first": (4 * len(NAMES), WIDTH), "last": (WIDTH, 6 * len(JOINT) + SHAPES + 3)}
    shapes |= {f"{name}{n}": (WIDTH, WIDTH) for name in ("gate", "value", "back") for n in range(BLOCKS)}
    shapes |= {"cell": (FEATURES[2], CELL), "patch": (4 * CELL, PATCH), "whole": (4 * PATCH, WIDTH)}
    rng, gains = np.random.default_rng(seed), {"last": 0.05, "cell": 0.5, "whole": 0}
    layers = {name: rng.normal(0, gains.get(name, 1) / size[0] ** 0.5, size) for name, size in shapes.items()}
    layers |= {f"{n}_bias": np.zeros(s[1]) for n, s in shapes.items() if not n.startswith("back")}
    layers |= {"cell_bias": np.full(CELL, 0.5), "patch_bias": np.full(PATCH, 0.5)}
    layers["usual"] = np.zeros(FEATURES)
    layers["last_bias"] = np.r_[np.tile([1, 0, 0, 0, 1, 0], len(JOINT)), np.zeros(SHAPES), 2, 0, 0]
    return Regressor({name: layer.astype(np.float32) for name, layer in layers.items()}, body.name)


def centred(regressor: Regressor, renders: Sequence[Render]) -> Regressor:
    """With the mean features, unless it has them. Most of a feature is the same for everybody."""
    if regressor.layers["usual"].any():
        return regressor
    usual = np.mean([render.scene.pictures.features.mean(0, np.float32) for render in renders], 0)
    # Rounded as the file will hold it, since a resumed run reads it from there.
    return replace(regressor, layers=regressor.layers | {"usual": usual.astype("f2").astype("f4")})


def to_batch(examples: Examples, pictures: Pictures | None, rng: np.random.Generator) -> Batch:
    """This process's share."""
    batch, mine = dict(vars(examples)), processes.share(len(examples))
    if pictures:
        kept = rng.random((len(pictures), 1, 1, FEATURES[2]), np.float32) > DROPOUT
        kept = kept & (rng.random((len(pictures), *FEATURES[:2], 1), np.float32) > DROPOUT / 2)
        batch |= vars(pictures) | {
            "kept": kept,
            "present": pictures.present & (rng.random(len(kept)) > BLIND),
        }
    return {name: torch.from_numpy(values[mine]) for name, values in batch.items()}


@dataclass(frozen=True, eq=False)
class Lessons(Dataset[tuple[int, list[Batch]]]):
    """Each step's number, and its labelled examples."""

    projections: Projections
    renders: Sequence[tuple[Examples, Pictures]]
    schedule: Schedule

    def __getitem__(self, step: int) -> tuple[int, list[Batch]]:
        rng, count = np.random.default_rng([self.schedule.seed, step]), self.schedule.batch
        pictured = count // PICTURED * bool(self.renders)
        batches = [to_batch(self.projections.draw(count - pictured, rng), None, rng)]
        return step, batches + ([draw(self.renders, pictured, rng)] if pictured else [])


def draw(sources: Sequence[tuple[Examples, Pictures]], count: int, rng: np.random.Generator) -> Batch:
    """A person with many views comes up more often than one with a single photo, but not in proportion."""
    odds = np.sqrt([len(examples) for examples, _ in sources])
    chosen = [sources[index] for index in rng.choice(len(sources), count, p=odds / odds.sum())]
    rows = [slice(row, row + 1) for row in rng.integers([len(examples) for examples, _ in chosen])]
    examples = Examples.joined([source[0][row] for source, row in zip(chosen, rows, strict=True)])
    pictures = Pictures.joined([source[1][row] for source, row in zip(chosen, rows, strict=True)])
    return to_batch(examples, pictures, rng)


def labelled(render: Render) -> tuple[Examples, Pictures]:
    return render.scene.examples(to_matrices(render.poses), render.shapes), render.scene.pictures


class Regression(Task):
    def __init__(
        self, name: str, start: Regressor, lessons: Lessons, held_out: Sequence[Render], device: torch.device
    ) -> None:
        self.name, self.batches, self.held_out, self.device = name, lessons, held_out, device
        self.mannequin = lessons.projections.mannequin
        tensors: dict = {name: torch.tensor(getattr(self.mannequin, name), device=device) for name in ARRAYS}
        self.tensors = replace(self.mannequin, **tensors)
        self.layers = {
            n: nn.Parameter(torch.tensor(layer, device=device)) for n, layer in start.layers.items()
        }
        trained = {
            n: p for n, p in self.layers.items() if lessons.renders or not n.startswith(_PICTURE_LAYERS)
        }
        del trained["usual"]
        self.layers["usual"].requires_grad_(False)
        self.model = nn.ModuleDict({"regressor": nn.ParameterDict(trained)})

    @property
    def regressor(self) -> Regressor:
        return Regressor({n: p.detach().cpu().numpy() for n, p in self.layers.items()}, self.mannequin.name)

    def losses(self, batch: tuple[int, list[Batch]]) -> dict[str, Tensor]:
        """Equations 1 to 4 of the paper."""
        parts = [{name: values.to(self.device) for name, values in part.items()} for part in batch[1]]
        spots, width, turns, shapes, trusted = (
            torch.cat([part[name] for part in parts])
            for name in ("spots", "width", "turns", "shapes", "trusted")
        )
        answer = respond(self.layers, spots, torch.cat([self._perceived(part) for part in parts]))
        with torch.autocast(self.device.type, enabled=False):
            own_turns, own_shapes, camera = (part.float() for part in answer)
            landmarks, vertices, joints = posed(self.tensors, own_turns, own_shapes)
            _, true_vertices, true_joints = posed(self.tensors, turns, shapes)
        scale, place = camera[:, None, :1], camera[:, None, 1:]
        nearness = (1 + landmarks[..., 2:] * scale * width[:, None, None]).clamp(0.3)
        misses = ((scale * landmarks[..., :2] + place) / nearness - spots[..., :2]).norm(dim=-1)
        parameters = (own_turns - turns).flatten(2).norm(dim=-1).mean(1) + 0.1 * (
            own_shapes - shapes
        ).abs().mean(1)
        terms = {
            "keypoints": (misses * spots[..., 3]).mean(1),
            "parameters": trusted * parameters,
            "mesh": trusted * (vertices - true_vertices).norm(dim=-1).mean(1),
            "joints": trusted * (joints - true_joints).norm(dim=-1).mean(1),
        }
        return {name: _WEIGHTS[name] * term.mean() for name, term in terms.items()}

    def _perceived(self, part: Batch) -> Tensor:
        if "features" not in part:
            return part["spots"].new_zeros(len(part["spots"]), WIDTH)
        features = torch.where(part["kept"], part["features"].float(), self.layers["usual"])
        return perceive(self.layers, features) * part["present"][:, None] / (1 - BLIND)

    def save(self, folder: Path) -> None:
        save_regressor(self.regressor, folder)

    def validate(self) -> Validation:
        if not self.held_out:
            return Validation()
        errors = regressed_errors(self.regressor, self.held_out, self.mannequin)
        flat = {f"{case}_{name}": value for case, each in errors.items() for name, value in each.items()}
        return Validation(flat, sketch(self.regressor, self.held_out, self.mannequin))
