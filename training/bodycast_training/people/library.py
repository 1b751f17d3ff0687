"""Finds the assets in folders, and keeps people for evaluation apart from those for training."""

import re
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from bodycast.errors import BodycastError
from bodycast_training.people.figure import Figure, refine
from bodycast_training.people.files import SUFFIXES, load_person
from bodycast_training.people.makehuman import MakeHuman
from bodycast_training.people.wardrobe import dressed_person

_MAKEHUMAN_SHARE = 0.38
_OUTFIT = re.compile(r"_(Casual|Busi|Medi|Milit|Util)$")
"""VALID's names end in the outfit. Its avatars share these five, and one avatar may have several."""


def split(people: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Those for training and those for evaluation, with no person or outfit on both sides.

    The name decides, so adding files moves nobody. About one in ten is held out.
    """

    def is_held_out(name: str) -> bool:
        return name.endswith("_Medi") if _OUTFIT.search(name) else zlib.crc32(name.encode()) % 10 == 0

    held_out = [path for path in people if is_held_out(path.stem)]
    faces = {_OUTFIT.sub("", path.stem) for path in held_out}
    return [path for path in people if _OUTFIT.sub("", path.stem) not in faces], held_out


def split_clips(clips: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Those that the body fit learns from, and about one in eight that it is measured on."""
    held_out = [path for path in clips if zlib.crc32(path.stem.encode()) % 8 == 0]
    return [path for path in clips if path not in held_out], held_out


class Library:
    """Everything usable under some folders: people, MakeHuman's kit, BVH clips, EXR skies and fabrics."""

    def __init__(self, folders: Sequence[Path]) -> None:
        for folder in folders:
            if not folder.is_dir():
                raise BodycastError(f"{folder} is not a folder.")
        files = [path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()]
        self._kit = next((p.parents[1] for p in files if p.name == "targets_macro.npz"), None)
        files = [path for path in files if self._kit not in path.parents]
        self.training, self.held_out = split([path for path in files if path.suffix.lower() in SUFFIXES])
        self.clips = [path for path in files if path.suffix.lower() == ".bvh"]
        self.skies = [path for path in files if path.suffix.lower() == ".exr" and path.parent.name == "hdri"]
        self.fabrics = [
            p for p in files if p.suffix.lower() in (".jpg", ".png") and p.parent.name == "fabric"
        ]

    @property
    def has_held_out(self) -> bool:
        return bool(self._kit or self.held_out)

    @cached_property
    def _maker(self) -> MakeHuman:
        assert self._kit
        return MakeHuman(self._kit)

    def draw(self, rng: np.random.Generator, held_out: bool) -> tuple[Figure, bool]:
        """A person at rest, and whether they are to be given a child's proportions."""
        people = self.held_out if held_out else self.training
        if self._kit and (not people or rng.random() < _MAKEHUMAN_SHARE):
            child = rng.random() < 0.12
            return dressed_person(self._maker, rng, child, held_out), child
        if not people:
            purpose = "evaluation" if held_out else "training"
            raise BodycastError(f"The asset folders hold no .glb, .gltf, .obj or .ply person for {purpose}.")
        return refine(load_person(people[rng.integers(len(people))]), 0.022), False
