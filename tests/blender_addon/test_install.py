"""Install Backend with the real pip, wheel and worker, against an index on loopback.

The index's packages are empty but for torch's, which points at this environment's libraries.
"""

import hashlib
import http.server
import json
import os
import re
import resource
import shutil
import sys
import sysconfig
import threading
import tomllib
import zipfile
from functools import partial
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest

from bodycast.demo import PHOTO

pytestmark = pytest.mark.any_blender


def publish(page, name, release):
    page.mkdir(parents=True)
    stem = f"{name.replace('-', '_')}-{release}"
    with zipfile.ZipFile(wheel := page / f"{stem}-py3-none-any.whl", "w") as file:
        file.writestr(
            f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {release}\n"
        )
        file.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        file.writestr(f"{stem}.dist-info/RECORD", "")
        if name == "torch":
            file.writestr("libraries.pth", sysconfig.get_path("purelib"))
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    (page / "index.html").write_text(f'<a href="{wheel.name}#sha256={digest}">{wheel.name}</a>')


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The user's mirror of PyPI and of PyTorch's index. `stall` holds up its downloads."""
    root = tmp_path / "served"
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    for name in (re.match(r"[\w-]+", each)[0] for each in project["dependencies"]):
        publish(root / "simple" / name, name, version(name).partition("+")[0])
    for build in "cpu", "cu126":
        publish(root / f"whl/{build}/torch", "torch", f"{version('torch').partition('+')[0]}+{build}")
    state = SimpleNamespace(root=root, requests=[], stall=False, stalled=threading.Event())
    over = threading.Event()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            if state.stall and self.path.endswith(".whl"):
                state.stalled.set()
                over.wait()
            else:
                super().do_GET()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
            monkeypatch.delenv(name)
        settings = {
            "PIP_CONFIG_FILE": os.devnull,
            "UV_NO_CONFIG": "1",
            "PIP_INDEX_URL": f"{url}/simple",
            "PIP_TARGET": str(tmp_path / "astray"),
            "PIP_CACHE_DIR": str(tmp_path / "pip"),
            "BODYCAST_TORCH_INDEX": f"{url}/whl",
            "CUDA_VISIBLE_DEVICES": "",
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield state
        over.set()
        server.shutdown()


@pytest.fixture
def home(bpy, addon, tmp_path):
    addon.preferences.preferences(bpy.context).location = str(tmp_path / "Ada's 写真 [1]")
    return addon.preferences.home(bpy.context)


@pytest.fixture
def begin(addon, home):
    """Starts an install as another Blender would."""

    def begin(reinstall=False):
        installer = addon.backend.Installer(sys.executable, addon.backend.environment(True))
        started.append(installer)
        return addon.job.Job(
            installer, "install", {"home": str(home), "folder": None, "reinstall": reinstall}
        )

    started = []
    yield begin
    for installer in started:
        installer.close()


def environments(home):
    return sorted(path.parent for path in home.glob("*/pyvenv.cfg"))


def test_from_an_interrupted_install_to_an_offline_update(
    bpy, addon, index, home, begin, tmp_path, monkeypatch
):
    """One story, since each whole install takes seconds."""
    ready = partial(addon.preferences.backend_ready, bpy.context)
    index.stall, killed = True, begin()
    assert index.stalled.wait(120)
    killed.backend.process.kill()
    with pytest.raises(addon.backend.BackendError, match="stopped unexpectedly"):
        killed.poll(wait=True)
    (broken,) = environments(home)

    index.stall, other = False, begin()
    while other.backend.receive(wait=True).get("stage") != "Making the environment":
        pass
    assert bpy.ops.bodycast.install_backend() == {"FINISHED"}
    assert other.poll(wait=True) == {} and not other.warnings
    (environment,) = environments(home)
    assert environment != broken and not (tmp_path / "astray").exists()
    assert [path.split("/")[2] for path in index.requests if re.search(r"torch.*whl$", path)] == ["cpu"]
    assert re.match(r"The backend is installed \(\d+ MB\). It runs on the CPU.", addon.status.messages[0][1])
    assert ready() and not addon.preferences.preferences(bpy.context).backend_python

    index.stalled.clear()
    index.stall, addon.status.job = True, (cancelled := begin(reinstall=True))
    assert index.stalled.wait(120)
    bpy.ops.wm.read_homefile()
    assert addon.status.job is cancelled
    bpy.ops.bodycast.cancel()
    with pytest.raises(ProcessLookupError):
        os.killpg(cancelled.backend.process.pid, 0)
    assert environments(home) == [environment] and ready()

    index.stall, stick = False, tmp_path / "my stick"
    bpy.ops.bodycast.save_backend(directory=str(stick))
    record = json.loads((home / "installed.json").read_text())
    (home / "installed.json").write_text(json.dumps(record | {"version": "0.1.0", "fingerprint": 1}))
    with pytest.raises(RuntimeError, match=r"The backend \(0.1.0\) .* click Update Backend"):
        bpy.ops.bodycast.reconstruct(filepath=str(PHOTO))

    index.requests.clear()
    bpy.context.preferences.system.use_online_access = False
    for name in "HF_HUB_CACHE", "HF_ASSETS_CACHE":
        monkeypatch.setenv(name, str(tmp_path / "empty cache"))
    monkeypatch.setenv("BODYCAST_CACHE", str(tmp_path / "no keypoints"))
    bpy.ops.bodycast.install_backend(directory=str(stick))
    shutil.rmtree(stick)
    bpy.ops.bodycast.fit(directory=str(PHOTO.parent), files=[{"name": PHOTO.name}])
    (updated,) = environments(home)
    assert updated != environment and addon.status.backend.python == str(updated / "bin/python")
    assert len(bpy.data.armatures) == 1 and not index.requests
    shutil.rmtree(updated)


def test_a_corrupt_package_is_fetched_again_and_then_refused(bpy, addon, index, home):
    for wheel in index.root.rglob("*.whl"):
        wheel.write_bytes(wheel.read_bytes()[::-1])
    with pytest.raises(RuntimeError, match="A package arrived damaged"):
        bpy.ops.bodycast.install_backend()
    assert sum(path.endswith(".whl") for path in index.requests) == 2
    assert "HASHES" in addon.status.log and not environments(home)


def test_a_full_disk_is_named_and_nothing_stays(addon, index, home, begin):
    job = begin()
    resource.prlimit(job.backend.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    with pytest.raises(addon.backend.BackendError, match=r"Cannot install into .*: File too large"):
        job.poll(wait=True)
    assert [path.name for path in home.iterdir()] == ["lock"]


def test_nothing_starts_without_online_access_or_a_filled_folder(bpy, index, home, tmp_path):
    bpy.context.preferences.system.use_online_access = False
    with pytest.raises(RuntimeError, match="online access is off"):
        bpy.ops.bodycast.install_backend()
    with pytest.raises(RuntimeError, match="lacks the packages and models"):
        bpy.ops.bodycast.install_backend(directory=str(tmp_path))
    assert not index.requests and not home.exists()
