import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

MODULE = "bl_ext.user_default.bodycast"


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    script = Path(__file__).parents[2] / "blender_addon" / "build.py"
    subprocess.run([sys.executable, script, "-o", folder], check=True, timeout=120)
    (archive,) = folder.iterdir()
    return archive


@pytest.fixture(scope="session")
def bpy(archive, tmp_path_factory):
    """Blender, with an empty profile into which the zip is installed."""
    if find_spec("bpy") is None:
        pytest.skip("needs the bpy module, which the test extra installs on Python 3.11")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BLENDER_USER_RESOURCES", str(tmp_path_factory.mktemp("profile")))
        import bpy

        bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default")
        yield bpy


@pytest.fixture
def addon(bpy):
    """The enabled add-on's package, in the default scene, with this Python as its backend."""
    bpy.ops.wm.read_homefile()
    bpy.ops.preferences.addon_enable(module=MODULE)
    bpy.context.preferences.addons[MODULE].preferences.backend_python = sys.executable
    bpy.context.preferences.system.use_online_access = True
    yield sys.modules[MODULE]
    bpy.ops.preferences.addon_disable(module=MODULE)


@pytest.fixture(autouse=True)
def no_files_left_behind(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temp")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.glob("bodycast-*"))
