# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, union-attr, attr-defined"
"""Preview and Paint Mask."""

from functools import partial
from typing import Any

import bpy

from .job import Arrays, Job
from .operators import open_backend
from .photo import PhotoBrowser, PhotoOperator
from .previewed import previewed
from .settings import SubjectOptions
from .status import Message


class BODYCAST_OT_preview(PhotoBrowser, PhotoOperator, SubjectOptions):
    """Show who is in the photo, and the mask that the mesh will follow"""

    bl_idname = "bodycast.preview"
    bl_label = "Preview"
    bl_options = {"INTERNAL"}  # noqa: RUF012

    def start(self, context: bpy.types.Context) -> Job:
        context.window_manager.bodycast.take_from(self)
        self._fields = context.window_manager.bodycast.subject()
        return Job(open_backend(context), "people", self.subject(use_preview=False))

    def finish(self, context: bpy.types.Context, arrays: Arrays) -> list[Message]:
        previewed.show(self._fields, arrays["picture"], people := int(arrays["people"]))
        if not people:
            return [("INFO", "This is your mask.")]
        previewed.masks[self.photo.version, self.person] = arrays["mask"].tobytes()
        return [("INFO", "Found 1 person." if people == 1 else f"Found {people} people.")]


class BODYCAST_OT_paint_mask(PhotoBrowser, PhotoOperator, SubjectOptions):
    """Correct the mask by hand, in a new window. White adds to the person, and black takes away"""

    bl_idname = "bodycast.paint_mask"
    bl_label = "Paint Mask"
    bl_options = {"INTERNAL", "UNDO"}  # noqa: RUF012

    def start(self, context: bpy.types.Context) -> Job:
        context.window_manager.bodycast.take_from(self)
        return Job(open_backend(context), "people", self.subject(use_preview=True) | {"paintable": True})

    def finish(self, context: bpy.types.Context, arrays: Arrays) -> list[Message]:
        image: Any = bpy.data.images.new(f"{self.title()} Mask", 1, 1)
        image.pack(data=arrays["mask"].tobytes(), data_len=arrays["mask"].size)
        image.source, image.use_fake_user = "FILE", True
        options = context.window_manager.bodycast
        options.mask_in_blend, options.mask_image = True, image.name
        if self.options.is_invoke and not bpy.app.background:
            # Afterwards: an operator that opens a window gets no undo step.
            bpy.app.timers.register(partial(_open_for_painting, image.name))
        return [("INFO", f"Paint {image.name} white on the person and black elsewhere, then reconstruct.")]


def _open_for_painting(name: str) -> None:
    context: Any = bpy.context
    with context.temp_override(window=context.window_manager.windows[0]):
        bpy.ops.wm.window_new()
    window = context.window_manager.windows[-1]
    area = window.screen.areas[0]
    area.type = "IMAGE_EDITOR"
    editor = area.spaces.active
    editor.image, editor.ui_mode, editor.show_region_tool_header = bpy.data.images[name], "PAINT", True
    canvas = next(region for region in area.regions if region.type == "WINDOW")
    with context.temp_override(window=window, area=area, region=canvas):
        bpy.ops.image.view_all(fit_view=True)
