import json
import subprocess
import sys
from contextlib import ExitStack
from importlib.metadata import version

import numpy as np
import pytest

from bodycast.demo import PHOTO
from bodycast.mesh import Mesh, Texture
from bodycast.worker import flatten

NOISY_JOB = """
import logging, os, sys
import numpy as np
from bodycast import Mesh, worker

def job(progress):
    print("from Python", flush=True)
    os.write(1, b"from native code")
    assert sys.stdin.read() == ""
    progress("Working", np.float32(0.5))
    logging.getLogger("bodycast.detect").warning("Mind the %s.", "gap\\nand the step")
    return Mesh(np.zeros((3, 3)), np.zeros((1, 3)), np.zeros((3, 3)))

worker.JOBS["noisy"] = "__main__:job"
worker.main()
"""


@pytest.fixture
def start(tmp_path):
    def start(*options):
        command = [sys.executable, *(options or ("-m", "bodycast.worker"))]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        worker = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        stack.callback(worker.kill)
        assert hear(worker) == {"event": "ready", "version": version("bodycast")}
        return worker

    with ExitStack() as stack:
        yield start


def ask(worker, job="reconstruct", **arguments):
    print(
        json.dumps({"job": job, "output": "out.npz", "arguments": arguments}), file=worker.stdin, flush=True
    )


def hear(worker):
    return json.loads(worker.stdout.readline())


def outcome(worker):
    while (event := hear(worker))["event"] == "progress":
        pass
    return event


def test_failures_are_sentences_and_the_worker_carries_on(start, tmp_path):
    worker = start()
    print("not JSON", file=worker.stdin, flush=True)
    assert outcome(worker)["message"].startswith("Bodycast failed unexpectedly (JSONDecodeError: ")
    ask(worker, photo="写真 'a'.jpg")
    assert outcome(worker) == {
        "event": "error",
        "message": "Cannot read 写真 'a'.jpg: the file does not exist.",
    }
    assert not (tmp_path / "out.npz").exists()


def test_libraries_cannot_reach_the_streams(start):
    worker = start("-c", NOISY_JOB)
    ask(worker, "noisy")
    assert [hear(worker) for _ in range(3)] == [
        {"event": "progress", "stage": "Working", "fraction": 0.5},
        {"event": "warning", "message": "Mind the gap\nand the step."},
        {"event": "result", "path": "out.npz"},
    ]
    assert worker.communicate(timeout=10) == ("", "from Python\nfrom native code")


def test_the_parts_of_a_result_are_named_after_it():
    texture = Texture(np.zeros((1, 3, 2)), np.zeros((2, 2, 3)))
    mesh = Mesh(np.zeros((3, 3)), np.zeros((1, 3)), np.zeros((3, 3)), texture)
    assert list(flatten(mesh)) == ["vertices", "faces", "colors", "texture_uv", "texture_color"]


def test_closing_its_input_ends_a_job_half_way(start, tmp_path):
    worker = start()
    ask(worker, photo=str(PHOTO))
    while hear(worker)["stage"] != "Loading the models":
        pass
    rest, _ = worker.communicate(timeout=10)
    assert worker.returncode == 0
    assert '"Done"' not in rest
    assert not list(tmp_path.iterdir())
