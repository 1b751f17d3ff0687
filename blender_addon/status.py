# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr"
"""The running job and the last job's messages. They live outside Blender's data, so undo leaves them be."""

from dataclasses import dataclass, field
from typing import Literal

import bpy

from .job import Job

Level = Literal["INFO", "WARNING", "ERROR"]
Message = tuple[Level, str]


@dataclass
class Status:
    job: Job | None = None
    timer: bpy.types.Timer | None = None
    messages: list[Message] = field(default_factory=list)

    def reset(self) -> None:
        """End the job, if there is one, and forget the messages."""
        if self.job is not None:
            self.job.backend.close()
        if self.timer is not None:
            bpy.context.window_manager.event_timer_remove(self.timer)
        self.job, self.timer, self.messages = None, None, []

    def cancel(self) -> None:
        self.reset()
        self.messages.append(("INFO", "Cancelled."))


status = Status()
