"""Bad settings, bad input and interrupted jobs. `conftest.py` checks that none leaves files behind."""

import os
import resource
import select
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest
from PIL import Image

from bodycast.demo import PHOTO

ONE_STILL = {"directory": str(PHOTO.parent), "files": [{"name": PHOTO.name}]}
"""The quickest real job."""


@pytest.fixture
def failure(bpy, addon):
    """Runs the operator, which must fail cleanly, and returns the sentence that the panel shows."""

    def failure(**options):
        with pytest.raises(RuntimeError) as raised:
            bpy.ops.bodycast.reconstruct(**{"filepath": str(PHOTO)} | options)
        ((level, message),) = addon.status.messages
        assert level == "ERROR"
        assert str(raised.value).strip() == f"Error: {message}"
        assert bpy.data.meshes.keys() == ["Cube"]
        assert bpy.ops.bodycast.reconstruct.poll()
        return message

    return failure


@pytest.fixture
def running_job(bpy, addon):
    """A job as the modal operator leaves it between two events; the bpy module has no event loop."""
    backend = addon.operators.open_backend(bpy.context)
    job = addon.status.job = addon.job.Job(backend, "reconstruct", {"photo": str(PHOTO)})
    deadline = time.monotonic() + 60
    while job.stage != "Loading the models":
        assert job.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return job


def test_a_wrong_backend_python_is_explained(bpy, addon, failure, tmp_path):
    venv.create(tmp_path / "empty", symlinks=True)
    for python, explanation in [
        ("", "The backend is not installed yet: click Install Backend."),
        (tmp_path / "missing", f"There is no Python program at {tmp_path / 'missing'}"),
        (tmp_path / "empty", "There is no Python program at"),
        (tmp_path / "empty/pyvenv.cfg", "Cannot start the backend's Python"),
        (tmp_path / "empty/bin/python", f"Bodycast is not installed in {tmp_path / 'empty/bin/python'}"),
    ]:
        addon.preferences.preferences(bpy.context).backend_python = str(python)
        assert failure().startswith(explanation)
        assert addon.status.unusable
    assert "No module named 'bodycast'" in addon.status.log


@pytest.mark.any_blender
def test_a_backend_of_another_version_is_refused(bpy, addon, failure, monkeypatch):
    ours = addon.job.bundled_version()
    monkeypatch.setattr(addon.job, "bundled_version", lambda: "9.9.9")
    assert failure().startswith(f"This add-on is version 9.9.9, but Backend Python has {ours}. Click Install")
    assert addon.status.unusable and addon.status.backend.process.returncode is not None


def test_options_reach_the_backend_and_its_refusals_come_back(bpy, failure, tmp_path):
    Image.new("L", (5, 7)).save(tmp_path / "mask.png")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    assert failure(filepath="") == "Choose a photo."
    assert failure(mask="//mask.png").startswith(f"The mask {tmp_path / 'mask.png'} is 5x7")
    assert failure(person=0).startswith("People are numbered from 1")
    assert failure(height=180).endswith("metres, not 180.0.")


def test_blenders_python_settings_and_folder_do_not_reach_the_backend(failure, tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise SystemExit('Blender has leaked')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    assert failure(filepath="ada.jpg") == f"Cannot read {tmp_path / 'ada.jpg'}: the file does not exist."


def test_nothing_is_downloaded_without_online_access(bpy, failure, tmp_path, monkeypatch):
    for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("BODYCAST_MODELS", raising=False)
    bpy.context.preferences.system.use_online_access = False
    assert "online access is off" in failure()
    assert not list(tmp_path.iterdir())


@pytest.mark.any_blender
def test_a_killed_backend_is_reported_and_replaced(bpy, addon, failure, running_job):
    running_job.backend.process.kill()
    ((level, message),) = addon.operators.advance(bpy.context, running_job, None, wait=True)
    assert level == "ERROR" and "stopped unexpectedly" in message and message in addon.status.log
    assert not running_job.backend.folder.exists()
    assert failure(person=0).startswith("People are numbered from 1")


@pytest.mark.any_blender
def test_the_backend_stays_until_it_is_idle_or_a_setting_changes(bpy, addon, failure, monkeypatch):
    failure(person=0)
    first = addon.status.backend
    bpy.ops.wm.read_homefile()
    failure(person=0)
    assert addon.status.backend is first and first.process.poll() is None

    monkeypatch.setattr(addon.backend, "IDLE_SECONDS", 0.5)
    bpy.context.preferences.system.use_online_access = False
    failure(person=0)
    assert first.process.returncode is not None
    assert addon.status.backend.receive(wait=True) == {"event": "exit"}
    assert not addon.status.backend.folder.exists()
    assert failure(person=0).startswith("People are numbered from 1")


@pytest.mark.any_blender
def test_a_full_disk_spoils_neither_the_scene_nor_the_next_job(bpy, addon):
    bpy.ops.bodycast.fit(**ONE_STILL)
    before, backend = set(bpy.data.objects.keys()), addon.status.backend
    resource.prlimit(backend.process.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    with pytest.raises(RuntimeError, match=r"Cannot write .*: File too large"):
        bpy.ops.bodycast.fit(**ONE_STILL)
    assert set(bpy.data.objects.keys()) == before and not list(backend.folder.glob("*.npz"))
    resource.prlimit(backend.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    bpy.ops.bodycast.fit(**ONE_STILL)
    assert len(bpy.data.armatures) == 2 and addon.status.backend is backend


@pytest.mark.any_blender
def test_a_corrupt_download_is_refused_here_and_on_the_command_line(bpy, addon, tmp_path, monkeypatch):
    (npm := tmp_path / "npm").write_text("#!/bin/sh\necho 'Sign in to the network' > pose.tgz")
    npm.chmod(0o755)
    for name in "PATH", "HF_ASSETS_CACHE", "BODYCAST_CACHE":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("BODYCAST_MODELS", raising=False)
    with pytest.raises(RuntimeError, match=r"BlazePose model \(it arrived damaged\)"):
        bpy.ops.bodycast.fit(**ONE_STILL)
    command = [sys.executable, "-m", "bodycast", "fit", PHOTO, "-o", tmp_path / "take.npz"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert said == f"bodycast: {addon.status.messages[0][1]}\n"
    assert not bpy.data.armatures and list(tmp_path.iterdir()) == [npm]


def test_undo_during_a_job_takes_back_only_the_users_step(bpy, addon, monkeypatch):
    def undo_first(job, wait):
        bpy.ops.ed.undo()
        return poll(job, wait)

    poll = addon.job.Job.poll
    monkeypatch.setattr(addon.job.Job, "poll", undo_first)
    bpy.ops.ed.undo_push()
    bpy.ops.mesh.primitive_monkey_add()
    bpy.ops.ed.undo_push()
    bpy.ops.bodycast.fit(**ONE_STILL)
    assert "Cube" in bpy.context.scene.objects and "Suzanne" not in bpy.data.objects
    assert bpy.context.active_object.type == "ARMATURE"


ANOTHER_BLENDER = """
import os, sys, bpy
module = "bl_ext.user_default.bodycast"
bpy.ops.preferences.addon_enable(module=module)
bpy.context.preferences.addons[module].preferences.backend_python = sys.executable
addon = sys.modules[module]
job = addon.job.Job(addon.operators.open_backend(bpy.context), "reconstruct", {"photo": sys.argv[1]})
while job.backend.receive(wait=True).get("stage") != "Loading the models":
    pass
print("WORKER", job.backend.process.pid, job.backend.folder, flush=True)
input()
"""


@pytest.mark.any_blender
def test_another_blender_that_dies_takes_only_its_own_backend_along(bpy, addon):
    command = [sys.executable, "-c", ANOTHER_BLENDER, PHOTO]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        _, pid, folder = next(line for line in other.stdout if line.startswith("WORKER")).split(maxsplit=2)
        ours = addon.operators.open_backend(bpy.context)
        job = addon.job.Job(ours, "fit", {"cameras": [str(PHOTO)]})
        worker = os.pidfd_open(int(pid))
        other.kill()
    assert select.select([worker], [], [], 60)[0]
    os.close(worker)
    assert not Path(folder.strip()).exists()
    assert job.poll(wait=True)


def test_a_script_exits_cleanly_with_the_addon_still_enabled(addon):
    script = f"import bpy; bpy.ops.preferences.addon_enable(module='{addon.__name__}')"
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


@pytest.mark.parametrize("interruption", ["cancel", "load a file", "disable"])
def test_an_interrupted_job_leaves_nothing(bpy, addon, running_job, interruption):
    assert not bpy.ops.bodycast.reconstruct.poll()
    match interruption:
        case "cancel":
            bpy.ops.bodycast.cancel()
        case "load a file":
            bpy.ops.wm.read_homefile()
        case "disable":
            bpy.ops.preferences.addon_disable(module=addon.__name__)
    assert running_job.backend.process.returncode is not None
    assert not running_job.backend.folder.exists()
    assert addon.status.job is None
