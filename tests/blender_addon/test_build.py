import runpy
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.any_blender


def test_the_zip_has_the_projects_version_and_its_licence(archive):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert archive.name == f"bodycast-{version}.zip"
    with zipfile.ZipFile(archive) as file:
        assert b"GNU GENERAL PUBLIC LICENSE" in file.read("LICENSE")
        with zipfile.ZipFile(file.open(f"packages/bodycast-{version}-py3-none-any.whl")) as wheel:
            assert "bodycast/weights/depth.safetensors" in wheel.namelist()


def test_a_zip_that_blender_rejects_is_not_kept(bpy, tmp_path, monkeypatch):
    main = runpy.run_path(str(ROOT / "blender_addon/build.py"))["main"]
    manifest = tmp_path / "blender_manifest.toml"
    manifest.write_text((ROOT / manifest.name).read_text("utf-8").replace('"add-on"', '"gadget"'), "utf-8")
    monkeypatch.setitem(main.__globals__, "MANIFEST", manifest)
    monkeypatch.setattr(sys, "argv", ["build.py", "-o", str(tmp_path / "dist")])
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")
    with pytest.raises(SystemExit, match="validator rejected"):
        main()
    assert not list((tmp_path / "dist").iterdir())
