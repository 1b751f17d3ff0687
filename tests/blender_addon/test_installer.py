"""The installer's decisions, for computers and settings that this one is not."""

import os
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.any_blender
PYTORCH = "https://download.pytorch.org/whl"


@pytest.fixture
def installer(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "blender_addon")
    for name in [name for name in os.environ if name.startswith(("UV_", "BODYCAST_TORCH"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    names = "hardware", "packages", "sources"
    return SimpleNamespace(**{name: import_module(f"installer.{name}") for name in names})


@pytest.mark.parametrize(
    ("card", "build"),
    [
        (None, "cpu"),
        ((11040, (3, 5)), "cpu"),  # Kepler
        ((11080, (8, 6)), "cpu"),  # a driver from before CUDA 12
        ((13000, (6, 1)), "cu126"),  # GTX 1080
        ((12040, (8, 9)), "cu126"),  # RTX 4090, older driver
        ((13010, (7, 5)), "cu130"),  # RTX 2060
        ((12080, (12, 0)), "cu130"),  # RTX 5090, which 12.6 cannot drive
    ],
)
def test_each_card_gets_a_build_that_has_its_kernels(installer, card, build):
    assert installer.hardware.torch_build(card and installer.hardware.Card(*card)) == build


@pytest.mark.parametrize(
    ("system", "build", "settings", "page"),
    [
        ("linux", "cpu", {}, f"{PYTORCH}/cpu/torch/"),
        ("linux", "cu130", {}, None),
        ("win32", "cpu", {}, None),
        ("win32", "cu130", {"extra-index-url": "theirs"}, f"{PYTORCH}/cu130/torch/"),
        ("darwin", "cpu", {}, None),
        ("linux", "cpu", {"find-links": "theirs"}, None),
        ("linux", "cu126", {"index-url": "theirs"}, None),
        ("linux", "cu126", {"no-index": "true"}, None),
    ],
)
def test_pytorchs_index_is_used_only_where_needed_and_allowed(
    installer, monkeypatch, system, build, settings, page
):
    pip = installer.packages.Pip(None, Path())
    monkeypatch.setattr(pip, "_ask", lambda *_: "Available versions: 2.13.0+cpu, 2.13.0")
    monkeypatch.setattr(sys, "platform", system)
    assert pip._torch_page(settings, build) == page


def test_pips_and_uvs_settings_are_merged(installer, tmp_path, monkeypatch):
    (tmp_path / "uv.toml").write_text(
        """find-links = ["my wheels"]
        index = [
            {url = "https://uv.test/main", default = true},
            {url = "https://uv.test/extra"},
            {url = "https://uv.test/pinned", explicit = true},
        ]"""
    )
    monkeypatch.setenv("UV_INDEX", "studio=https://env.test/simple?a=b")
    assert installer.sources.users_settings("") == {
        "index-url": "https://uv.test/main",
        "extra-index-url": "https://uv.test/extra https://env.test/simple?a=b",
        "find-links": (tmp_path / "my wheels").as_uri(),
    }
    listing = (
        ":env:.index-url='https://pip.test/env'\nglobal.index-url='https://pip.test/file'\n"
        "global.cert='C:\\\\My Certificates\\\\ca.pem'\ninstall.user='true'\nlist.proxy='other'"
    )
    merged = installer.sources.users_settings(listing)
    assert (merged["index-url"], merged["cert"]) == ("https://pip.test/env", "C:\\My Certificates\\ca.pem")
    assert not merged.keys() & {"user", "proxy"}


@pytest.mark.parametrize(
    ("printed", "folder", "sentence"),
    [
        ("due to an OSError: [Errno 28] No space left on device", None, "The disk is full"),
        ("this system does not have Windows Long Path support enabled", None, "Windows cannot handle"),
        ("WARNING: Retrying (...)\nERROR: No matching distribution found for av>=17", None, "Cannot reach"),
        ("ERROR: No matching distribution found for av>=17", None, "The package index has no av for"),
        ("ERROR: No matching distribution found for av>=17", "stick", "stick has no av for"),
    ],
)
def test_pips_failures_become_sentences(installer, printed, folder, sentence):
    assert installer.packages.explain(printed, Path("home"), folder).startswith(sentence)
