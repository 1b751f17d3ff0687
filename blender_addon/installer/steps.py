# SPDX-License-Identifier: GPL-3.0-or-later
"""Running one program after another, reporting as `bodycast.worker` does, until the caller goes away."""

import json
import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, cast


class Failure(Exception):
    """The message is a sentence for the user."""


def say(line: str) -> None:
    with suppress(OSError):  # The caller has gone, and there is still tidying to do.
        os.write(1, line.encode(errors="replace") + b"\n")


def send(event: str, **fields: object) -> None:
    say(json.dumps({"event": event, **fields}))


def progress(stage: str, fraction: float) -> None:
    send("progress", stage=stage, fraction=fraction)


def warn(message: str) -> None:
    send("warning", message=message)


class Steps:
    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._child: subprocess.Popen[str] | None = None

    def stop(self) -> None:
        """Called from another thread. The step in progress raises `Failure`."""
        self._stopped.set()
        if self._child is not None:
            self._child.kill()

    def pause(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise Failure("Cancelled.")

    def run(
        self,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        hear: Callable[[str], bool | None],
        request: str = "",
    ) -> bool:
        """Whether it succeeded. `hear` gets each line that it prints, and returns True to close its input."""
        with subprocess.Popen(
            command,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as child:
            self._child, asking = child, cast(IO[str], child.stdin)
            if self._stopped.is_set():
                child.kill()
            elif request:
                print(request, file=asking, flush=True)
            for line in cast(IO[str], child.stdout):
                if hear(line.rstrip()):
                    asking.close()
        self.pause(0)
        return child.returncode == 0
