import functools
import http.server
import shutil
import socket
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from bodycast import downloads
from bodycast.downloads import GOOGLE_MODELS, HUB_MODELS, blazepose_folder, hub_folder
from bodycast.errors import BodycastError

DINO = "facebook/dinov2-small"
POSE_FILES = GOOGLE_MODELS["blazepose"].files


@pytest.fixture(scope="module")
def real():
    return SimpleNamespace(pose=blazepose_folder(), dino=hub_folder(DINO))


@pytest.fixture
def server(real, tmp_path, monkeypatch):
    """An empty cache, no npm, and a loopback server in the place of every download site."""
    root, requests = shutil.copytree(real.pose, tmp_path / "served"), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

        def end_headers(self):
            self.send_header("X-Repo-Commit", HUB_MODELS[DINO].revision)
            self.send_header("ETag", '"only"')
            super().end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as httpd:
        url = f"http://127.0.0.1:{httpd.server_port}"
        monkeypatch.setattr(downloads, "GOOGLE_BUCKET", url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("PATH", "")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("BODYCAST_MODELS", raising=False)
        monkeypatch.delenv("BODYCAST_OFFLINE", raising=False)
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(root=root, requests=requests, httpd=httpd)
        httpd.shutdown()


def test_pose_files_are_fetched_once_with_progress(server):
    fractions = []
    folder = blazepose_folder(lambda _, fraction: fractions.append(fraction))
    assert sorted(file.name for file in folder.iterdir()) == sorted(POSE_FILES)
    assert len(fractions) > 10 and fractions == sorted(fractions) and fractions[-1] == 1
    assert blazepose_folder() == folder
    assert len(server.requests) == len(POSE_FILES)


def test_a_damaged_cache_is_repaired(server):
    path = blazepose_folder() / "pose_detection.tflite"
    path.write_bytes(b"half")
    blazepose_folder()
    assert path.read_bytes() == (server.root / path.name).read_bytes()


def test_a_damaged_download_is_not_kept(server, tmp_path):
    (server.root / "pose_detection.tflite").write_bytes(b"<html>Sign in to the network</html>")
    with pytest.raises(BodycastError, match="arrived damaged"):
        blazepose_folder()
    assert not list(tmp_path.glob("assets/**/*.tflite"))


def test_a_hub_file_of_the_right_size_is_checked_by_its_content(real, server, tmp_path, monkeypatch):
    model, good = HUB_MODELS[DINO], (real.dino / "config.json").read_bytes()
    monkeypatch.setitem(HUB_MODELS, DINO, replace(model, files={"config.json": model.files["config.json"]}))
    served = server.root / DINO / model.revision / "config.json"
    served.parent.mkdir(parents=True)
    served.write_bytes(good[::-1])
    with pytest.raises(BodycastError, match=r"config\.json arrived damaged"):
        hub_folder(DINO)
    assert not list(tmp_path.glob("hub/models*/blobs/*")) and not list(tmp_path.glob("hub/**/config.json"))
    served.write_bytes(good)
    (hub_folder(DINO) / "config.json").write_bytes(good[::-1])
    assert (hub_folder(DINO, thorough=True) / "config.json").read_bytes() == good


@pytest.mark.parametrize("fetch", [blazepose_folder, functools.partial(hub_folder, DINO)])
def test_no_connection_fails_quickly(server, fetch):
    server.httpd.shutdown()
    server.httpd.server_close()
    start = time.monotonic()
    with pytest.raises(BodycastError, match="Could not download"):
        fetch()
    assert time.monotonic() - start < 5


@pytest.mark.parametrize("fetch", [blazepose_folder, functools.partial(hub_folder, DINO)])
def test_offline_asks_nobody(server, monkeypatch, fetch):
    monkeypatch.setenv("BODYCAST_OFFLINE", "1")
    with pytest.raises(BodycastError, match="online access is off"):
        fetch()
    assert not server.requests


def test_cached_models_need_no_network(real, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("connected"))
    monkeypatch.setenv("BODYCAST_OFFLINE", "1")
    assert (hub_folder(DINO), blazepose_folder()) == (real.dino, real.pose)


def test_the_users_folder_replaces_cache_and_network(real, server, tmp_path, monkeypatch):
    models = tmp_path / "my models"
    monkeypatch.setenv("BODYCAST_MODELS", str(models))
    with pytest.raises(BodycastError, match=r"config\.json does not exist"):
        hub_folder(DINO)
    assert shutil.copytree(real.dino, models / "dinov2-small") == hub_folder(DINO)
    assert shutil.copytree(real.pose, models / "blazepose") == blazepose_folder()
    assert not server.requests
