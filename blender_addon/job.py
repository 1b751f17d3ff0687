# SPDX-License-Identifier: GPL-3.0-or-later
"""One request to the backend, followed from its start to its arrays."""

import sys
from typing import Any

import numpy as np

from .backend import Backend, BackendError

Arrays = dict[str, np.ndarray]


class Job:
    def __init__(self, backend: Backend, name: str, arguments: dict[str, Any]) -> None:
        self.backend = backend
        self.stage = "Starting the backend"
        self.fraction = 0.0
        self.warnings: list[str] = []
        self.result: Arrays | None = None
        self._started = False
        backend.send({"job": name, "output": str(backend.folder / "result.npz"), "arguments": arguments})

    def poll(self, wait: bool = False) -> Arrays | None:
        """Catch up with the backend, and return the result once there is one.

        Raises:
            BackendError: If the job has failed.
        """
        while self.result is None and (event := self.backend.receive(wait)):
            match event["event"]:
                case "ready":
                    self._started = True
                case "progress":
                    self.stage, self.fraction = event["stage"], event["fraction"]
                case "warning":
                    self.warnings.append(event["message"])
                case "result":
                    with np.load(event["path"]) as arrays:
                        self.result = dict(arrays)
                case "error":
                    raise self._failure(event["message"])
                case "exit":
                    raise self._failure(self._why_it_exited())
        return self.result

    def _why_it_exited(self) -> str:
        if self._started:
            return (
                "The backend stopped unexpectedly. If memory ran out, try a lower resolution or less footage."
            )
        return (
            f"Bodycast is not installed in {self.backend.python}, or cannot start there. "
            "Set Backend Python to the environment that has it."
        )

    def _failure(self, message: str) -> BackendError:
        if log := self.backend.log():
            print(log, file=sys.stderr)
        return BackendError(message)
