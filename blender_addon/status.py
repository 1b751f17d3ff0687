# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr"
"""The backend, its job and the last messages. They live outside Blender's data, so undo leaves them be."""

import platform
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import bpy

from .backend import Backend, BackendError, Installer, UnusableBackend
from .installer.record import bundled_version
from .job import Job

Level = Literal["INFO", "WARNING", "ERROR"]
Message = tuple[Level, str]


@dataclass
class Status:
    backend: Backend | None = None
    """Kept warm between jobs."""
    job: Job | None = None
    timer: bpy.types.Timer | Callable[[], float | None] | None = None
    """A window's for a job, and the application's for an install."""
    messages: list[Message] = field(default_factory=list)
    log: str = ""
    """What to send with a report of the last job's error, if it had one."""
    unusable: bool = False
    """That error is one that installing the backend would cure."""

    def reset(self) -> None:
        """Like `end`, except that an install belongs to no file, and goes on."""
        if self.job is None or not isinstance(self.job.backend, Installer):
            self.end()

    def end(self) -> None:
        """End the job, if there is one, and forget the messages."""
        if self.job is not None and not (self.job.over and self.job.backend.free):
            self.job.backend.close()
        if isinstance(self.timer, bpy.types.Timer):
            bpy.context.window_manager.event_timer_remove(self.timer)
        elif self.timer is not None and bpy.app.timers.is_registered(self.timer):
            bpy.app.timers.unregister(self.timer)
        self.job, self.timer, self.messages, self.log, self.unusable = None, None, [], "", False

    def cancel(self) -> None:
        self.end()
        self.messages.append(("INFO", "Cancelled."))

    def fail(self, error: BackendError) -> None:
        """End the job, and keep what is known about its error."""
        printed = [] if self.job is None else list(self.job.backend.log)
        self.end()
        system = f"Bodycast {bundled_version()}, Blender {bpy.app.version_string}, {platform.platform()}"
        self.log, self.unusable = (
            "\n".join([system, *printed, str(error)]),
            isinstance(error, UnusableBackend),
        )

    def close(self) -> None:
        """End the job and the backend."""
        self.end()
        if self.backend is not None:
            self.backend.close()
        self.backend = None


status = Status()
