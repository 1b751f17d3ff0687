"""`python -m bodycast.worker`: the Python API over standard streams, one JSON object a line.

A request names the `.npz` file to write and the keyword arguments of the job:

    {"job": "reconstruct", "output": "mesh.npz", "arguments": {"photo": "ada.jpg", "height": 1.7}}

Requests run in turn, and each ends with one `result` or one `error`:

    {"event": "ready", "version": "0.4.0"}                      once, before any request
    {"event": "progress", "stage": "Colouring", "fraction": 0.9}
    {"event": "warning", "message": "..."}
    {"event": "result", "path": "mesh.npz"}
    {"event": "error", "message": "..."}

`JOBS` names the function behind each job. The arrays are the fields of what it returns, less those that are
None. A field's own fields are joined to its name, so a `Mesh` gives `vertices`, `texture_uv` and so on.

The job "fit" takes the arguments of `bodycast.fit`, and `bodycast.formats.takes.staging` makes its arrays.
In place of `calibration` it accepts `scene_cameras`, a list with the fields of `SceneCamera` for each.

The worker exits as soon as its input closes, even during a job, so it cannot outlive its caller.
"""

import argparse
import json
import logging
import os
import queue
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, BinaryIO, NoReturn

import numpy as np

from bodycast import api
from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing

Send = Callable[..., None]


def _fit(cameras: list[str], scene_cameras: list[dict[str, Any]] | None = None, **options: Any) -> object:
    from bodycast.formats.calibration import write_calibration
    from bodycast.formats.takes.scene_cameras import SceneCamera, calibrated
    from bodycast.formats.takes.staging import scene_arrays

    with tempfile.TemporaryDirectory(prefix="bodycast-") as folder:
        if scene_cameras is not None:
            matched = calibrated([SceneCamera(**each) for each in scene_cameras], list(map(Path, cameras)))
            options["calibration"] = Path(folder, "scene cameras.toml")
            write_calibration(matched, options["calibration"])
        takes = api.fit(cameras, **options)
    return scene_arrays(takes if isinstance(takes, list) else [takes])


JOBS = {
    "reconstruct": "bodycast.api:reconstruct",
    "fit": "bodycast.worker:_fit",
    "people": "bodycast.detect.masks.overview:overview",
    "retarget": "bodycast.rigging.retarget:scene_motion",
    "models": "bodycast.readiness:fetch_models",
    "try": "bodycast.readiness:try_out",
}
"""Each is imported when first asked for, takes `progress`, and returns arrays in a dict or dataclass."""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--idle", type=float, metavar="SECONDS", help="exit after so long without a request")
    parser.add_argument("--scratch", type=Path, metavar="FOLDER", help="delete this on exit")
    options = parser.parse_args()
    leave = partial(_leave, options.scratch)
    incoming, outgoing = _claim_streams()
    send = partial(_send, outgoing)
    logging.getLogger("bodycast").addHandler(_Warnings(send))
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests, leave), daemon=True).start()
    send("ready", version=version("bodycast"))
    while True:
        try:
            line = requests.get(timeout=options.idle)
        except queue.Empty:
            leave()
        try:
            send("result", path=_run(line, send))
        except BodycastError as error:
            send("error", message=str(error))
        except Exception as error:
            traceback.print_exc()
            cause = f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(".: ")
            send("error", message=f"Bodycast failed unexpectedly ({cause}).")


def _run(line: bytes, send: Send) -> str:
    def progress(stage: str, fraction: float) -> None:
        send("progress", stage=stage, fraction=float(fraction))

    request = json.loads(line)
    result = resolve_name(JOBS[request["job"]])(**request["arguments"], progress=progress)
    with replacing(Path(request["output"])) as scratch, scratch.open("wb") as file:
        np.savez(file, **flatten(result))
    return request["output"]


def flatten(result: object, prefix: str = "") -> dict[str, Any]:
    """The arrays of a dataclass or a dictionary, named as in the `.npz` file."""
    arrays: dict[str, Any] = {}
    for name, value in (result if isinstance(result, dict) else vars(result)).items():
        if is_dataclass(value):
            arrays |= flatten(value, f"{prefix}{name}_")
        elif value is not None:
            arrays[prefix + name] = value
    return arrays


def _claim_streams() -> tuple[BinaryIO, BinaryIO]:
    """Private copies of stdin and stdout. Libraries, native ones too, then read nothing and print to stderr.

    On Windows, a pending read of the real stdin would also block the loading of DLLs.
    """
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return streams


def _listen(stream: BinaryIO, requests: queue.SimpleQueue[bytes], leave: Callable[[], None]) -> None:
    for line in stream:
        requests.put(line)
    leave()


def _leave(scratch: Path | None) -> NoReturn:
    """Does not wait for the job. The leader of a session takes its downloads with it."""
    if scratch is not None:
        os.chdir(scratch.anchor)  # Windows cannot delete a working folder.
        shutil.rmtree(scratch, ignore_errors=True)
    if sys.platform != "win32" and os.getsid(0) == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def _send(stream: BinaryIO, event: str, **fields: object) -> None:
    with suppress(OSError):  # The caller has gone, and `_listen` is about to notice.
        stream.write(json.dumps({"event": event, **fields}).encode() + b"\n")
        stream.flush()


class _Warnings(logging.Handler):
    def __init__(self, send: Send) -> None:
        super().__init__(logging.WARNING)
        self.send = send

    def emit(self, record: logging.LogRecord) -> None:
        self.send("warning", message=record.getMessage())


if __name__ == "__main__":
    main()
