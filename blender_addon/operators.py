# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr"
"""What the operators that run a job share, and Cancel."""

from typing import Any

import bpy

from .backend import Backend, BackendError
from .job import Arrays, Job
from .settings import backend_python
from .status import Message, status

Outcome = set[Any]
_POLL_SECONDS = 0.1


class JobOperator(bpy.types.Operator):
    """Asks for files, runs a job, and adds its result. It is modal when clicked, and blocks a script."""

    # Without REGISTER there is no redo panel, where every tweak would freeze Blender for a whole job.
    bl_options = {"UNDO"}  # noqa: RUF012

    def has_files(self) -> bool:
        raise NotImplementedError

    def start(self, context: bpy.types.Context) -> Job:
        raise NotImplementedError

    def finish(self, context: bpy.types.Context, arrays: Arrays) -> list[Message]:
        raise NotImplementedError

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("A Bodycast job is already running")
        return status.job is None

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> Outcome:
        if self.has_files():
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> Outcome:
        status.reset()
        try:
            self._job = status.job = self.start(context)
        except BackendError as error:
            return self.tell(context, [("ERROR", str(error))])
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

    def tell(self, context: bpy.types.Context, messages: list[Message]) -> Outcome:
        status.messages = messages
        for level, text in messages:
            self.report({level}, text.replace("\n", " "))
        _redraw(context)
        return {"CANCELLED" if messages[-1][0] == "ERROR" else "FINISHED"}

    def _advance(self, context: bpy.types.Context, wait: bool) -> Outcome:
        shown = self._job.stage, self._job.fraction
        try:
            if (arrays := self._job.poll(wait)) is None:
                if shown != (self._job.stage, self._job.fraction):
                    _redraw(context)
                return {"PASS_THROUGH"}
            last = self.finish(context, arrays)
        except BackendError as error:
            last = [("ERROR", str(error))]
        except BaseException:
            status.reset()
            raise
        status.reset()
        return self.tell(context, [*(("WARNING", text) for text in self._job.warnings), *last])


class BODYCAST_OT_cancel(bpy.types.Operator):
    """Stop the job (Esc)"""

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


def open_backend(context: bpy.types.Context) -> Backend:
    return Backend(backend_python(context), bpy.app.online_access)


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
