# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr, valid-type"
"""Reconstruct from Image, which is modal when clicked and blocks when a script calls it, and Cancel."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from .backend import Backend, BackendError
from .job import Job
from .scene import add_person
from .settings import PATH_FLAGS, Options, absolute, backend_python
from .status import Level, status

Outcome = set[Any]
_POLL_SECONDS = 0.1


class BODYCAST_OT_reconstruct(Options, bpy.types.Operator):
    """Turn the person in a photo into a coloured mesh at the 3D cursor"""

    bl_idname = "bodycast.reconstruct"
    bl_label = "Reconstruct from Image"
    # Without REGISTER there is no redo panel, where every tweak would freeze Blender for a whole job.
    bl_options = {"UNDO"}  # noqa: RUF012

    filepath: StringProperty(name="Photo", subtype="FILE_PATH", options=PATH_FLAGS)
    filter_image: BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("A reconstruction is already running")
        return status.job is None

    def draw(self, context: bpy.types.Context) -> None:
        # No mask here: its field would need a file browser inside the file browser.
        self.layout.use_property_split = True
        for name in ("height", "resolution", "person"):
            self.layout.prop(self, name)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Outcome:
        if self.filepath:
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> Outcome:
        status.reset()
        try:
            arguments = self._arguments()
            backend = Backend(backend_python(context), bpy.app.online_access)
        except BackendError as error:
            self._tell(context, [("ERROR", str(error))])
            return {"CANCELLED"}
        self._job = status.job = Job(backend, "reconstruct", arguments)
        if bpy.app.background or not self.options.is_invoke:
            return self._advance(context, wait=True)
        status.timer = context.window_manager.event_timer_add(_POLL_SECONDS, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> Outcome:
        if status.job is not self._job:
            return {"CANCELLED", "PASS_THROUGH"}
        if event.type == "ESC" and event.value == "PRESS":
            self.cancel(context)
            return {"CANCELLED"}
        if event.type == "TIMER" and not _user_is_dragging(context):
            return self._advance(context, wait=False)
        return {"PASS_THROUGH"}

    def cancel(self, context: bpy.types.Context) -> None:
        # Blender also calls this when the file browser is dismissed, before there is a job.
        if status.job is not None and status.job is getattr(self, "_job", None):
            status.cancel()
            _redraw(context)

    def _arguments(self) -> dict[str, Any]:
        if not self.filepath:
            raise BackendError("Choose a photo.")
        return {
            "photo": absolute(self.filepath),
            "height": round(self.height, 4) or None,
            "resolution": self.resolution,
            "person": self.person,
            "mask": absolute(self.mask) if self.mask else None,
        }

    def _advance(self, context: bpy.types.Context, wait: bool) -> Outcome:
        last: tuple[Level, str]
        shown = self._job.stage, self._job.fraction
        try:
            if (arrays := self._job.poll(wait)) is None:
                if shown != (self._job.stage, self._job.fraction):
                    _redraw(context)
                return {"PASS_THROUGH"}
            person = add_person(context, Path(absolute(self.filepath)).stem, **arrays)
            last = "INFO", f"Added {person.name}."
        except BackendError as error:
            last = "ERROR", str(error)
        except BaseException:
            status.reset()
            raise
        status.reset()
        self._tell(context, [*(("WARNING", text) for text in self._job.warnings), last])
        return {"CANCELLED" if last[0] == "ERROR" else "FINISHED"}

    def _tell(self, context: bpy.types.Context, messages: list[tuple[Level, str]]) -> None:
        status.messages = messages
        for level, text in messages:
            self.report({level}, text)
        _redraw(context)


class BODYCAST_OT_cancel(bpy.types.Operator):
    """Stop the reconstruction (Esc)"""

    bl_idname = "bodycast.cancel"
    bl_label = "Cancel"
    bl_options = {"INTERNAL"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return status.job is not None

    def execute(self, context: bpy.types.Context) -> Outcome:
        status.cancel()
        _redraw(context)
        return {"FINISHED"}


def _user_is_dragging(context: bpy.types.Context) -> bool:
    """A move, cut or brush stroke holds on to data that a change of mode or selection would free."""
    windows = context.window_manager.windows
    return any("BLOCKING" in tool.bl_options for window in windows for tool in window.modal_operators)


def _redraw(context: bpy.types.Context) -> None:
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if area.type == "VIEW_3D" and region.type == "UI":
                    region.tag_redraw()
