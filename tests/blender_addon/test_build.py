import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_zip_has_the_projects_version_and_its_licence(archive):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert archive.name == f"bodycast-{version}.zip"
    with zipfile.ZipFile(archive) as file:
        assert b"GNU GENERAL PUBLIC LICENSE" in file.read("LICENSE")


def test_a_zip_that_blender_rejects_is_not_kept(bpy, tmp_path):
    shutil.copytree(ROOT / "blender_addon", tmp_path / "blender_addon")
    manifest = (ROOT / "blender_manifest.toml").read_text("utf-8")
    (tmp_path / "blender_manifest.toml").write_text(manifest.replace('"add-on"', '"gadget"'), "utf-8")
    build = subprocess.run(
        [sys.executable, tmp_path / "blender_addon/build.py"], capture_output=True, text=True
    )
    assert build.returncode == 1
    assert "validator rejected" in build.stderr
    assert not list((tmp_path / "dist").iterdir())
