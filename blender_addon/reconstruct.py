# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, valid-type"
"""Reconstruct from Image."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, StringProperty

from .backend import BackendError
from .job import Arrays, Job
from .operators import JobOperator, open_backend
from .scene import add_person
from .settings import PATH_FLAGS, PhotoOptions, absolute, draw_options, optional, preferences
from .status import Message


class BODYCAST_OT_reconstruct(PhotoOptions, JobOperator):
    """Turn the person in a photo into a coloured mesh at the 3D cursor"""

    bl_idname = "bodycast.reconstruct"
    bl_label = "Reconstruct from Image"

    filepath: StringProperty(name="Photo", subtype="FILE_PATH", options=PATH_FLAGS)
    filter_image: BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})

    def draw(self, context: bpy.types.Context) -> None:
        # No mask here: its field would need a file browser inside the file browser.
        draw_options(self.layout, self, ("height", "resolution", "person", "refine"))

    def has_files(self) -> bool:
        return bool(self.filepath)

    def start(self, context: bpy.types.Context) -> Job:
        if not self.filepath:
            raise BackendError("Choose a photo.")
        arguments = {
            "photo": absolute(self.filepath),
            "height": round(self.height, 4) or None,
            "resolution": self.resolution,
            "person": self.person,
            "mask": optional(self.mask),
            "refine": self.refine,
            "weights": optional(preferences(context).weights),
        }
        return Job(open_backend(context), "reconstruct", arguments)

    def finish(self, context: bpy.types.Context, arrays: Arrays) -> list[Message]:
        person = add_person(context, Path(absolute(self.filepath)).stem, **arrays)
        return [("INFO", f"Added {person.name}.")]
