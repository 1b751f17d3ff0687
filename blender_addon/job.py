# SPDX-License-Identifier: GPL-3.0-or-later
"""One request to the backend, followed from its start to its arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from .backend import Backend, BackendError, Installer, UnusableBackend
from .installer.record import bundled_version

Arrays = dict[str, np.ndarray]


class Job:
    def __init__(self, backend: Backend, name: str, arguments: dict[str, Any]) -> None:
        self.backend = backend
        self.stage = "Starting"
        self.fraction = 0.0
        self.warnings: list[str] = []
        self.result: Arrays | None = None
        self.over = False
        """The backend's last event for this job has been read."""
        backend.send({"job": name, "output": str(backend.folder / "result.npz"), "arguments": arguments})

    def poll(self, wait: bool = False) -> Arrays | None:
        """Catch up with the backend, and return the result once there is one.

        Raises:
            BackendError: If the job has failed.
        """
        while self.result is None and (event := self.backend.receive(wait)):
            self.over = event["event"] in ("result", "error")
            match event["event"]:
                case "ready" if event["version"] != bundled_version():
                    self.backend.close()
                    raise UnusableBackend(
                        f"This add-on is version {bundled_version()}, but Backend Python has "
                        f"{event['version']}. Click Install Backend, or update that environment."
                    )
                case "progress":
                    self.stage, self.fraction = event["stage"], event["fraction"]
                case "warning":
                    self.warnings.append(event["message"])
                case "result":
                    self.result = self._take(Path(event["path"])) if "path" in event else {}
                case "error":
                    raise BackendError(event["message"])
                case "exit":
                    raise self._stopped()
        return self.result

    def _take(self, path: Path) -> Arrays:
        try:
            with np.load(path) as file:
                arrays = dict(file)
            path.unlink()
        except FileNotFoundError:
            raise self._stopped() from None
        return arrays

    def _stopped(self) -> BackendError:
        if isinstance(self.backend, Installer):
            return BackendError("The install stopped unexpectedly, and has changed nothing. Try it again.")
        if self.backend.version is not None:
            return BackendError(
                "The backend stopped unexpectedly. If memory ran out, try a lower resolution or less footage."
            )
        return UnusableBackend(
            f"Bodycast is not installed in {self.backend.python}, or cannot start there. "
            "Click Install Backend, or set Backend Python to an environment that has it."
        )
