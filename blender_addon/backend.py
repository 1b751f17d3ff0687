# SPDX-License-Identifier: GPL-3.0-or-later
"""A process that speaks the protocol in `bodycast.worker`'s docstring. Nothing here touches bpy."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

Event = dict[str, Any]
IDLE_SECONDS = 300.0
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class BackendError(Exception):
    """A job could not start or finish. The message is a sentence for the user."""


class UnusableBackend(BackendError):
    """Installing the backend is a cure."""


class Backend:
    """The worker, which stays for the next job until it has been idle for `IDLE_SECONDS`."""

    patience = 0.0
    """Seconds that `close` gives the process to tidy up."""

    def __init__(self, python: str, variables: dict[str, str]) -> None:
        self.python, self.variables = python, variables
        self.log: deque[str] = deque(maxlen=1000)
        """What the process has printed since the last request."""
        try:
            self._scratch = tempfile.TemporaryDirectory(prefix="bodycast-", ignore_cleanup_errors=True)
        except OSError as error:
            raise BackendError(f"Cannot make a temporary folder: {error.strerror}.") from error
        self.folder = Path(self._scratch.name)
        """The process's working and temporary folder, which goes when it does."""
        try:
            self.process = subprocess.Popen(
                [python, *self._arguments()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=self.folder,
                env=variables | {"TMPDIR": str(self.folder)},
                start_new_session=True,
                creationflags=_NO_WINDOW,
            )
        except OSError as error:
            self._scratch.cleanup()
            raise UnusableBackend(
                f"Cannot start the backend's Python, {python}: {error.strerror}."
            ) from error
        self.version: str | None = None
        """Known once the process has started."""
        self._input = cast(IO[bytes], self.process.stdin)
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._free_until = 0.0
        self._closing = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def free(self) -> bool:
        """It has finished its job, and is not about to exit."""
        return self.process.returncode is None and time.monotonic() < self._free_until

    def send(self, request: dict[str, Any]) -> None:
        self._free_until = 0.0
        if self.version is not None:
            self.log.clear()
        with suppress(OSError, ValueError):  # If the process has died, `receive` says so.
            self._input.write(json.dumps(request).encode() + b"\n")
            self._input.flush()

    def receive(self, wait: bool) -> Event | None:
        """The next event, or None when not waiting and there is none. The last one is `exit`."""
        try:
            return self._events.get(block=wait)
        except queue.Empty:
            return None

    def close(self) -> None:
        """End the process and any download that it started, and delete its files."""
        with self._closing:
            if self.process.returncode is None:
                if self.patience:
                    with suppress(OSError, subprocess.TimeoutExpired):
                        self._input.close()
                        self.process.wait(self.patience)
                _kill_family(self.process)
            with suppress(OSError):
                self._input.close()
            self._scratch.cleanup()

    def _arguments(self) -> list[str]:
        return ["-m", "bodycast.worker", "--idle", str(IDLE_SECONDS), "--scratch", str(self.folder)]

    def _listen(self) -> None:
        with cast(IO[bytes], self.process.stdout) as lines:
            for line in lines:
                # Native code may have printed something without ending its line.
                printed, *rest = line.decode(errors="replace").partition('{"event": ')
                if printed.strip():
                    self.log.append(printed.rstrip())
                with suppress(ValueError):
                    self._hear(json.loads("".join(rest)))
        self._free_until = 0.0
        self.close()
        self._events.put({"event": "exit"})

    def _hear(self, event: Event) -> None:
        if event["event"] == "ready":
            self.version = event["version"]
        elif event["event"] in ("result", "error"):
            self._free_until = time.monotonic() + 0.9 * IDLE_SECONDS
        self._events.put(event)


class Installer(Backend):
    """`installer.main` on Blender's own Python, for one request."""

    patience = 20.0
    free = False

    def _arguments(self) -> list[str]:
        start = "import sys; sys.path.append(sys.argv[1]); from installer.main import main; main()"
        return ["-I", "-B", "-c", start, str(Path(__file__).parent)]


def environment(online: bool) -> dict[str, str]:
    """Blender's environment, less what would give another Python Blender's modules."""
    variables = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")
    }
    variables["PYTHONIOENCODING"] = "utf-8"
    return variables if online else variables | {"BODYCAST_OFFLINE": "1"}


def _kill_family(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        command = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
        if process.poll() is None:
            subprocess.run(command, capture_output=True, creationflags=_NO_WINDOW)
    else:
        with suppress(ProcessLookupError, PermissionError):  # It has exited already.
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
