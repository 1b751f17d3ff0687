import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share a costly fixture stay in one process, and the longest groups start first."""
    if not config.pluginmanager.hasplugin("xdist"):
        return
    groups = {item.path: "demo" for item in items if "demo_files" in item.fixturenames}
    groups |= {item.path: "training" for item in items if item.path.parent.name == "training"}
    items.sort(key=lambda item: item.path not in groups)
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group(groups.get(item.path, f"{item.path.parent.name}.{item.path.stem}"))
        )


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Other people's photos and footage, which lie beside the checkout and are not part of it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the third-party data in ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BODYCAST_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def demo_files(tmp_path_factory, private_cache):
    """What `bodycast demo` printed. Afterwards its clips' keypoints are cached."""
    folder, command = tmp_path_factory.mktemp("demo"), [sys.executable, "-m", "bodycast", "demo"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return [folder / line for line in result.stdout.splitlines()]


@pytest.fixture
def gpu():
    """A simulated graphics card: pass `gpu.name` as the device."""
    import torch  # not above, as the other Blenders' environments have none

    from . import simulated_gpu

    simulated_gpu.plug(card := simulated_gpu.Card())
    with torch.autograd.set_multithreading_enabled(False):  # autograd may have counted the devices already
        yield card
    simulated_gpu.plug(None)
