# SPDX-License-Identifier: GPL-3.0-or-later
"""The installer's process. It takes one request in `bodycast.worker`'s protocol: "install" or "save"."""

import json
import os
import secrets
import shutil
import sqlite3
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from . import packages
from .hardware import nvidia_card, torch_build, unsupported
from .record import Record, bundled_fingerprint, bundled_version, models_in, python_in
from .steps import Failure, Steps, progress, say, send, warn

_FETCHED = 0.9
"""The share of the whole install that is done once the models are here."""


def install(steps: Steps, home: Path, folder: str | None, reinstall: bool) -> None:
    """Of a backend that is current, only the models are checked, unless `reinstall`."""
    if reason := unsupported():
        raise Failure(reason)
    if (record := Record.read(home)) is not None and record.current and not reinstall:
        return _get_models(steps, home / record.environment, folder)
    progress("Making the environment", 0.01)
    card, environment = nvidia_card(), home / secrets.token_hex(3)
    packages.create(environment)
    if folder is None:
        packages.Pip(steps, environment).install(torch_build(card))
    else:
        packages.Pip(steps, environment).install_from(Path(folder, "packages"))
    _get_models(steps, environment, folder)
    found = _work(steps, environment, "try", {}, dict(os.environ), (_FETCHED, 1.0))
    size = sum(path.lstat().st_size for path in environment.rglob("*"))
    Record(
        environment.name, sys.executable, bundled_version(), bundled_fingerprint(), found["device"], size
    ).write(home)
    if card is not None and found["device"] == "CPU":
        warn(f"Torch {found['torch']} cannot use the NVIDIA card. Update its driver, then reinstall.")
    elif card is None and "+cu" in found["torch"]:
        warn("Only torch's NVIDIA build could be had here. It works, but is some gigabytes larger.")


def save(steps: Steps, home: Path, folder: str) -> None:
    """Fills a folder from which a computer like this one can install."""
    if (record := Record.read(home)) is None or not record.current:
        raise Failure("Install the backend first.")
    environment = home / record.environment
    packages.Pip(steps, environment).save(torch_build(nvidia_card()), Path(folder, "packages"))
    variables = models_in(environment) | dict(os.environ)
    _work(steps, environment, "models", {"copy_to": f"{folder}/models"}, variables, (packages.INSTALLED, 1.0))


def _get_models(steps: Steps, environment: Path, folder: str | None) -> None:
    """Those from a folder are copied, since it may be on a stick. The others go into the user's cache."""
    share = packages.INSTALLED, _FETCHED
    if folder is not None:
        copy = environment.parent / "temp" / "models"
        variables = dict(os.environ, BODYCAST_MODELS=f"{folder}/models")
        _work(steps, environment, "models", {"copy_to": str(copy)}, variables, share)
        shutil.rmtree(environment / "models", ignore_errors=True)
        copy.rename(environment / "models")
        return
    try:
        _work(steps, environment, "models", {}, models_in(environment) | dict(os.environ), share)
    except Failure as error:
        steps.pause(0)
        warn(f"{error} The first job will try again.")


def _work(
    steps: Steps,
    environment: Path,
    job: str,
    arguments: dict[str, str],
    variables: dict[str, str],
    share: tuple[float, float],
) -> dict[str, str]:
    """Runs one of the worker's jobs, which takes the whole install from one share to another."""
    last = {
        "event": "error",
        "message": "The backend does not start on this computer. The log has the reason.",
    }

    def hear(line: str) -> bool:
        event = json.loads(line) if line.startswith('{"event"') else {}
        match event.get("event"):
            case "progress":
                progress(event["stage"], share[0] + (share[1] - share[0]) * event["fraction"])
            case "result" | "error":
                last.update(event)
                return True
            case "warning" | None:
                say(line)
        return False

    output = environment.parent / "temp" / "result.npz"
    request = json.dumps({"job": job, "output": str(output), "arguments": arguments})
    steps.run([python_in(environment), "-m", "bodycast.worker"], variables, hear, request)
    if last["event"] == "error":
        raise Failure(last["message"])
    with np.load(output) as arrays:
        return {name: str(value) for name, value in arrays.items()}


@contextmanager
def _alone_in(home: Path, steps: Steps) -> Iterator[None]:
    """Waits for other installers. SQLite's lock is the same on every system, and ends with its process."""
    home.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(home / "lock", timeout=0)) as lock:
        while True:
            try:
                lock.execute("BEGIN EXCLUSIVE")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
            progress("Waiting for another Blender", 0.0)
            steps.pause(0.3)
        _tidy(home)
        try:
            # Not the system's, which may be a small disk in memory.
            (home / "temp").mkdir(exist_ok=True)
            os.environ["TMPDIR"] = str(home / "temp")
            yield
        finally:
            _tidy(home)


def _tidy(home: Path) -> None:
    """Deletes every environment but the one in the record."""
    record = Record.read(home)
    for folder in home / "temp", *home.glob("[0-9a-f]" * 6):
        if record is None or folder.name != record.environment:
            shutil.rmtree(folder, ignore_errors=True)


def _serve(steps: Steps, request: dict[str, Any]) -> None:
    home = Path(request["arguments"].pop("home"))
    job: Callable[..., None] = save if request["job"] == "save" else install
    try:
        with _alone_in(home, steps):
            job(steps, home, **request["arguments"])
        send("result")
    except Failure as error:
        send("error", message=str(error))
    except (OSError, sqlite3.Error) as error:
        say(traceback.format_exc())
        cause = getattr(error, "strerror", None) or error
        send("error", message=f"Cannot install into {home}: {cause}. Location in the preferences moves it.")


def main() -> None:
    steps, scratch = Steps(), Path.cwd()
    # On Windows, a pending read of the real stdin would block the loading of DLLs.
    incoming = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    send("ready", version=bundled_version())
    request = json.loads(incoming.readline())

    def watch() -> None:
        incoming.read()
        steps.stop()

    threading.Thread(target=watch, daemon=True).start()
    _serve(steps, request)
    os.chdir(scratch.anchor)
    with suppress(OSError):
        scratch.rmdir()
    os._exit(0)
