# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, valid-type"
"""What the operators that work on a photo share."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from . import pictures
from .backend import BackendError
from .operators import JobOperator, Outcome
from .previewed import previewed
from .settings import SubjectOptions
from .status import Message


class PhotoBrowser:
    """Apart from `PhotoOperator`, since Blender takes no properties from a base that is an operator."""

    filter_image: BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default=pictures.PHONE_GLOB, options={"HIDDEN"})


class PhotoOperator(SubjectOptions, JobOperator):
    def draw(self, context: bpy.types.Context) -> None:
        """Nothing, where Blender would list every argument beside its file browser."""

    def has_files(self) -> bool:
        return bool(self.filepath or self.image)

    def execute(self, context: bpy.types.Context) -> Outcome:
        self._copies: list[pictures.Picture] = []
        return super().execute(context)

    def subject(self, use_preview: bool) -> dict[str, Any]:
        """The backend's arguments that say who is meant."""
        photo = self.lend(pictures.chosen("photo", self.filepath, self.image))
        if photo is None:
            raise BackendError("Choose a photo.")
        self.photo, person = photo, self.person
        mask = self.lend(pictures.chosen("mask", self.mask, self.mask_image))
        if mask is None and use_preview and (found := previewed.masks.get((photo.version, person))):
            mask, person = self.lend(pictures.copy("mask", "Preview", found)), 1
        return {"photo": photo.path, "person": person, "mask": mask and mask.path}

    def lend(self, picture: pictures.Picture | None) -> pictures.Picture | None:
        """A copy lasts until the job ends, and messages call it by the name of its image."""
        if picture and picture.is_copy:
            self._copies.append(picture)
        return picture

    def title(self) -> str:
        """The photo's name, less a picture file's ending."""
        stem, _, ending = self.photo.name.rpartition(".")
        return (
            stem if stem and (self.filepath or f".{ending.lower()}" in pictures.SUFFIXES) else self.photo.name
        )

    def tell(self, context: bpy.types.Context, messages: list[Message]) -> Outcome:
        for copy in self._copies:
            Path(copy.path).unlink(missing_ok=True)
            messages = [(level, text.replace(copy.path, f'"{copy.name}"')) for level, text in messages]
        return super().tell(context, messages)
