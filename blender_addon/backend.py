# SPDX-License-Identifier: GPL-3.0-or-later
"""The process that runs `bodycast.worker`, whose docstring has the protocol. Nothing here touches bpy."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

Event = dict[str, Any]


class BackendError(Exception):
    """A job could not start or finish. The message is a sentence for the user."""


class Backend:
    def __init__(self, python: str, online: bool) -> None:
        self.python = python
        self._scratch = tempfile.TemporaryDirectory(prefix="bodycast-", ignore_cleanup_errors=True)
        self.folder = Path(self._scratch.name)
        """The process's working and temporary folder, which `close` deletes."""
        try:
            with (self.folder / "log.txt").open("wb") as log:
                self.process = subprocess.Popen(
                    [python, "-m", "bodycast.worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    cwd=self.folder,
                    env=_environment(self.folder, online),
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except OSError as error:
            self._scratch.cleanup()
            raise BackendError(f"Cannot start the backend's Python, {python}: {error.strerror}.") from error
        self._input = cast(IO[bytes], self.process.stdin)
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, request: dict[str, Any]) -> None:
        with suppress(OSError):  # If the process has died, `receive` says so.
            self._input.write(json.dumps(request).encode() + b"\n")
            self._input.flush()

    def receive(self, wait: bool) -> Event | None:
        """The next event, or None when not waiting and there is none. The last one is `exit`."""
        try:
            return self._events.get(block=wait)
        except queue.Empty:
            return None

    def log(self) -> str:
        """What the process has printed."""
        return (self.folder / "log.txt").read_text("utf-8", errors="replace").strip()

    def close(self) -> None:
        """End the process and any download that it started, and delete its files."""
        if sys.platform == "win32":
            self.process.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):  # It has exited already.
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        with suppress(OSError):
            self._input.close()
        self._scratch.cleanup()

    def _listen(self) -> None:
        with cast(IO[bytes], self.process.stdout) as lines:
            for line in lines:
                # An environment's start-up hooks can print before the worker takes the stream over.
                if line.startswith(b'{"event"') and line.endswith(b"\n"):
                    self._events.put(json.loads(line))
        self._events.put({"event": "exit"})


def _environment(folder: Path, online: bool) -> dict[str, str]:
    """Blender's environment, less what would give another Python Blender's modules."""
    variables = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")
    }
    variables |= {"TMPDIR": str(folder), "PYTHONIOENCODING": "utf-8"}
    return variables if online else variables | {"BODYCAST_OFFLINE": "1"}
