# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr"
"""What the operators that run a job share, with Cancel and Copy Log."""

import sys
from collections.abc import Callable
from typing import Any

import bpy

from .backend import Backend, BackendError
from .job import Arrays, Job
from .preferences import backend_launch
from .status import Message, status

Outcome = set[Any]
Finish = Callable[[bpy.types.Context, Arrays], list[Message]]
_POLL_SECONDS = 0.1
_SHOWING_STATUS = ("VIEW_3D", "UI"), ("VIEW_3D", "HEADER"), ("PREFERENCES", "WINDOW")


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
            status.fail(error)
            return self.tell(context, [("ERROR", str(error))])
        if bpy.app.background or not self.options.is_invoke:
            return self._advance(context, wait=True)
        return self.follow(context)

    def follow(self, context: bpy.types.Context) -> Outcome:
        """Return to Blender, and arrange to hear of the job's progress."""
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
            redraw(context)

    def tell(self, context: bpy.types.Context, messages: list[Message]) -> Outcome:
        status.messages = messages
        for level, text in messages:
            self.report({level}, text.replace("\n", " "))
        redraw(context)
        return {"CANCELLED" if messages[-1][0] == "ERROR" else "FINISHED"}

    def _advance(self, context: bpy.types.Context, wait: bool) -> Outcome:
        messages = advance(context, self._job, self.finish, wait)
        return {"PASS_THROUGH"} if messages is None else self.tell(context, messages)


def advance(context: bpy.types.Context, job: Job, finish: Finish, wait: bool) -> list[Message] | None:
    """Catch up with the job. If it is over, finish it and return what the user should hear."""
    shown = job.stage, job.fraction
    try:
        if (arrays := job.poll(wait)) is None:
            if shown != (job.stage, job.fraction):
                redraw(context)
            return None
        last = finish(context, arrays)
        status.end()
    except BackendError as error:
        status.fail(error)
        if job.backend.log:
            print(status.log, file=sys.stderr)
        last = [("ERROR", str(error))]
    except BaseException:
        status.end()
        raise
    return [*(("WARNING", text) for text in job.warnings), *last]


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
        redraw(context)
        return {"FINISHED"}


class BODYCAST_OT_copy_log(bpy.types.Operator):
    """Copy the error, the versions and what the backend printed, to paste into a report"""

    bl_idname = "bodycast.copy_log"
    bl_label = "Copy Log"
    bl_options = {"INTERNAL"}  # noqa: RUF012

    def execute(self, context: bpy.types.Context) -> Outcome:
        context.window_manager.clipboard = status.log
        self.report({"INFO"}, "Copied the log.")
        return {"FINISHED"}


def open_backend(context: bpy.types.Context) -> Backend:
    """The last job's backend, unless it has gone or would now be started differently."""
    launch, warm = backend_launch(context), status.backend
    if warm is not None and warm.free and (warm.python, warm.variables) == launch:
        return warm
    status.close()
    status.backend = Backend(*launch)
    return status.backend


def _user_is_dragging(context: bpy.types.Context) -> bool:
    """A move, cut or brush stroke holds on to data that a change of mode or selection would free."""
    windows = context.window_manager.windows
    return any("BLOCKING" in tool.bl_options for window in windows for tool in window.modal_operators)


def redraw(context: bpy.types.Context) -> None:
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in _SHOWING_STATUS:
                    region.tag_redraw()
