"""Bad settings, bad input and interrupted jobs. `conftest.py` checks that none leaves files behind."""

import sys
import time
import venv

import pytest
from PIL import Image

from bodycast.demo import PHOTO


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
def running_job(addon):
    """A job as the modal operator leaves it between two events; the bpy module has no event loop."""
    backend = addon.backend.Backend(sys.executable, online=True)
    job = addon.status.job = addon.job.Job(backend, "reconstruct", {"photo": str(PHOTO)})
    deadline = time.monotonic() + 60
    while job.stage != "Loading the models":
        assert job.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return job


def test_a_wrong_backend_python_is_explained(bpy, addon, failure, tmp_path):
    venv.create(tmp_path / "empty", symlinks=True)
    for python, explanation in [
        ("", "Set Backend Python"),
        (tmp_path / "missing", f"There is no Python program at {tmp_path / 'missing'}"),
        (tmp_path / "empty", "There is no Python program at"),
        (tmp_path / "empty/pyvenv.cfg", "Cannot start the backend's Python"),
        (tmp_path / "empty/bin/python", f"Bodycast is not installed in {tmp_path / 'empty/bin/python'}"),
    ]:
        addon.settings.preferences(bpy.context).backend_python = str(python)
        assert failure().startswith(explanation)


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


def test_a_killed_backend_is_reported(addon, running_job):
    running_job.backend.process.kill()
    with pytest.raises(addon.backend.BackendError, match="stopped unexpectedly"):
        running_job.poll(wait=True)
    addon.status.reset()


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
