"""Builds people from MakeHuman's base mesh, shape targets, skins and garments."""

import itertools
import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bodycast_training.people.figure import (
    Figure,
    Kind,
    Material,
    flat_texture,
    merge,
    part,
    read_texture,
    refine,
)
from bodycast_training.people.skeleton import BONE, reduce_rig

RACES = ("african", "asian", "caucasian")
DECIMETRE = 0.1


@dataclass(frozen=True)
class Physique:
    """Each value runs from 0 to 1, with the average adult at a half."""

    male: float
    age: float
    muscle: float
    weight: float
    races: np.ndarray
    """Shares of RACES."""


@dataclass(frozen=True)
class _Shell:
    """An OBJ's faces, with its vertices split along texture seams."""

    positions: np.ndarray
    source: np.ndarray
    uv: np.ndarray
    faces: np.ndarray


@cache
def _read_obj(path: Path, only_group: str | None = None) -> _Shell:
    positions, uvs, corners, group = [], [], [], None
    for key, *values in filter(None, map(str.split, path.read_text("utf-8").splitlines())):
        if key == "v":
            positions.append(values[:3])
        elif key == "vt":
            uvs.append(values[:2])
        elif key == "g":
            group = values[0]
        elif key == "f" and only_group in (None, group):
            ring = [value.split("/")[:2] for value in values]
            corners += [ring[i] for k in range(1, len(ring) - 1) for i in (0, k, k + 1)]
    pairs, faces = np.unique(np.array(corners, int) - 1, axis=0, return_inverse=True)
    uv = np.array(uvs, float)[pairs[:, 1]] * [1, -1] + [0, 1]
    return _Shell(np.array(positions, float), pairs[:, 0], uv, faces.reshape(-1, 3))


@cache
def _read_mhclo(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Rows of three base vertices, their shares and an offset; and the base vertices that are covered."""
    fitting, _, covered = path.read_text("utf-8").partition("delete_verts")
    lines = [line.split() for line in fitting.splitlines() if re.match(r"\s*\d", line)]
    rows = [line if len(line) == 9 else [*line * 3, "1", *"00000"] for line in lines]
    spans = re.findall(r"(\d+)(?: - (\d+))?", covered)
    hidden = [v for start, end in spans for v in range(int(start), int(end or start) + 1)]
    return np.array(rows, float), np.array(hidden, int)


@cache
def _texture(folder: Path, pattern: str) -> np.ndarray | None:
    return next((read_texture(str(path)) for path in folder.glob(pattern)), None)


def _levels(value: float) -> dict[str, float]:
    return {"min": max(1 - 2 * value, 0), "average": 1 - abs(2 * value - 1), "max": max(2 * value - 1, 0)}


class MakeHuman:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.base = _read_obj(folder / "base/base.obj", "body")
        with np.load(folder / "base/targets_macro.npz") as targets:
            self.targets = {name: targets[name].astype(np.float32) / 1000 for name in targets}
        rig = json.loads((folder / "rigs/default.mhskel").read_bytes())
        self.names = list(rig["bones"])
        self.parents = [self.names.index(b["parent"]) if b["parent"] else -1 for b in rig["bones"].values()]
        self.joint_vertices = [rig["joints"][bone["head"]] for bone in rig["bones"].values()]
        rig_map = reduce_rig(self.names, self.parents, self._joints(self.base.positions))
        assert rig_map
        self.weights = np.zeros((len(self.base.positions), len(BONE)), np.float32)
        for name, rows in json.loads((folder / "rigs/default_weights.mhw").read_bytes())["weights"].items():
            for vertex, share in rows:
                self.weights[vertex, rig_map[1][self.names.index(name)]] += share

    def _joints(self, positions: np.ndarray) -> np.ndarray:
        return np.array([positions[vertices].mean(0) for vertices in self.joint_vertices])

    def _shape(self, body: Physique) -> np.ndarray:
        positions = self.base.positions.copy()
        sexes, ages = {"male": body.male, "female": 1 - body.male}, {"young": 1 - body.age, "old": body.age}
        muscles, weights = _levels(body.muscle), _levels(body.weight)
        for sex, age in itertools.product(sexes, ages):
            shares = {f"{race}-{sex}-{age}": share for race, share in zip(RACES, body.races, strict=True)}
            for m, w in itertools.product(muscles, weights):
                shares[f"universal-{sex}-{age}-{m}muscle-{w}weight"] = muscles[m] * weights[w]
            for name in sorted(shares.keys() & self.targets.keys()):
                positions += sexes[sex] * ages[age] * shares[name] * self.targets[name]
        return positions * DECIMETRE

    def _part(self, shell: _Shell, at: np.ndarray, weights: np.ndarray, material: Material) -> Figure:
        weights = np.maximum(weights[shell.source], 0)
        weights /= weights.sum(1, keepdims=True)
        return part(at[shell.source], shell.faces, material, uv=shell.uv, weights=weights)

    def build(self, body: Physique, items: dict[str, Kind]) -> Figure:
        """A body wearing `items`, which are folders such as `clothes/coat` or `hair/bob01`."""
        positions = self._shape(body)
        covered = np.zeros(len(positions), bool)
        parts = []
        for item, kind in items.items():
            folder = self.folder / item
            rows, hidden = _read_mhclo(next(folder.glob("*.mhclo")))
            covered[hidden] = True
            anchors, shares = rows[:, :3].astype(int), rows[:, 3:6]
            fitted = np.einsum("vk,vki->vi", shares, positions[anchors]) + rows[:, 6:] * DECIMETRE
            weights = np.einsum("vk,vkb->vb", shares.astype(np.float32), self.weights[anchors])
            color = _texture(folder, "diffuse.*")
            material = Material(
                kind, flat_texture(90) if color is None else color, _texture(folder, "normal.*")
            )
            parts.append(refine(self._part(_read_obj(next(folder.glob("*.obj"))), fitted, weights, material)))
        age = ("young", "middleage", "old")[min(int(body.age * 3), 2)]
        sex = "male" if body.male > 0.5 else "female"
        skin = _texture(self.folder / "skins", f"{age}_{RACES[body.races.argmax()]}_{sex}.jpg")
        assert skin is not None
        shown = self.base.faces[~covered[self.base.source][self.base.faces].all(1)]
        used, faces = np.unique(shown, return_inverse=True)
        shell = _Shell(positions, self.base.source[used], self.base.uv[used], faces.reshape(-1, 3))
        parts.append(self._part(shell, positions, self.weights, Material("skin", skin)))
        rig = reduce_rig(self.names, self.parents, self._joints(positions))
        assert rig
        return merge(parts, rig[0])
