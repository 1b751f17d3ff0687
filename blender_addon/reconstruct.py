# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, attr-defined, union-attr"
"""Reconstruct from Image, by its button or by dropping a photo on the viewport."""

import bpy

from . import pictures
from .character import add_character
from .job import Arrays, Job
from .operators import open_backend
from .photo import PhotoBrowser, PhotoOperator
from .preferences import preferences
from .settings import MESH_FIELDS, PhotoOptions, draw_options, optional
from .status import Message


class Reconstruction(PhotoOptions, PhotoOperator):
    def draw(self, context: bpy.types.Context) -> None:
        # No mask or back here: their fields would need a file browser inside the file browser.
        draw_options(self.layout, self, ("person", "height", *MESH_FIELDS))

    def start(self, context: bpy.types.Context) -> Job:
        if self.options.is_invoke:
            context.window_manager.bodycast.take_from(self)
        back = self.lend(pictures.chosen("back photo", self.back, self.back_image))
        arguments = self.subject(use_preview=True) | {
            "back": back and back.path,
            "height": round(self.height, 4) or None,
            "resolution": self.resolution,
            "faces": self.faces or None,
            "texture": self.texture,
            "rig": self.rig,
            "refine": self.refine,
            "weights": optional(preferences(context).weights),
        }
        return Job(open_backend(context), "reconstruct", arguments)

    def finish(self, context: bpy.types.Context, arrays: Arrays) -> list[Message]:
        return [("INFO", f"Added {add_character(context, self.title(), arrays).name}.")]


class BODYCAST_OT_reconstruct(PhotoBrowser, Reconstruction, PhotoOptions):
    """Turn the person in a photo into a textured, rigged character at the 3D cursor"""

    bl_idname = "bodycast.reconstruct"
    bl_label = "Reconstruct from Image"


class BODYCAST_OT_drop_photo(PhotoBrowser, Reconstruction, PhotoOptions):
    """Reconstruct a photo with the options in the Bodycast panel"""

    bl_idname = "bodycast.drop_photo"
    bl_label = "Reconstruct Person (Bodycast)"
    bl_options = {"INTERNAL", "UNDO"}  # noqa: RUF012

    def start(self, context: bpy.types.Context) -> Job:
        options = context.window_manager.bodycast
        options.take_from(self)
        options.hand_to(self)
        return super().start(context)


class BODYCAST_FH_photo(bpy.types.FileHandler):
    bl_label = BODYCAST_OT_drop_photo.bl_label
    bl_import_operator = BODYCAST_OT_drop_photo.bl_idname
    bl_file_extensions = ";".join(pictures.SUFFIXES)

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return context.area is not None and context.area.type == "VIEW_3D"
