"""The command line, stopped or starved half-way. Earlier outputs and the cache must stay sound."""

import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from bodycast import api
from bodycast.demo import PHOTO
from bodycast.detect.video import cache

SIGNAL_WHILE_WRITING = """
import os, sys
from bodycast.cli import main
os.fsync = lambda _: os.kill(os.getpid(), int(sys.argv[1]))
sys.exit(main(sys.argv[2:]))
"""
FIT = "fit", PHOTO, "-o", "take.npz"


def command(folder, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, stderr=subprocess.PIPE, text=True, **options
    )


@pytest.fixture(scope="module")
def two_at_once(tmp_path_factory):
    """A folder in which two commands have written one take and filled one cache, and what they printed."""
    folder = tmp_path_factory.mktemp("two")
    variables = os.environ | {"BODYCAST_CACHE": str(folder / "cache")}
    both = [command(folder, "-m", "bodycast", *FIT, env=variables) for _ in range(2)]
    return folder, [(each.communicate()[1], each.returncode) for each in both]


@pytest.fixture
def earlier(two_at_once, tmp_path, monkeypatch):
    monkeypatch.setenv("BODYCAST_CACHE", str(two_at_once[0] / "cache"))
    (tmp_path / "take.npz").write_bytes(b"yesterday's")
    yield
    assert (tmp_path / "take.npz").read_bytes() == b"yesterday's"


def test_two_commands_at_once_leave_one_whole_take_and_cache_entry(two_at_once):
    folder, (first, second) = two_at_once
    assert first == second and first[1] == 0
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert sorted(path.parent.name for path in files) == sorted(["keypoints", folder.name])
    assert all(dict(np.load(path)) for path in files)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_cancelling_leaves_no_scraps(earlier, tmp_path, number):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    job = command(tmp_path, "-c", SIGNAL_WHILE_WRITING, str(number.value), *FIT, preexec_fn=as_in_a_terminal)
    assert "Traceback" not in job.communicate()[1] and job.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["take.npz"]


def test_being_killed_keeps_the_earlier_take(earlier, tmp_path):
    job = command(tmp_path, "-c", SIGNAL_WHILE_WRITING, str(signal.SIGKILL.value), *FIT)
    job.communicate()
    assert job.returncode == -signal.SIGKILL


def test_a_full_disk_is_named_and_leaves_no_scraps(earlier, tmp_path, monkeypatch):
    monkeypatch.setenv("BODYCAST_CACHE", str(tmp_path / "cache"))
    job = command(
        tmp_path,
        "-B",
        "-m",
        "bodycast",
        *FIT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    said = job.communicate()[1]
    assert job.returncode == 1 and "The keypoints are not kept" in said
    assert said.endswith("bodycast: Cannot write take.npz: File too large.\n")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["take.npz"]


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("BODYCAST_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 2_500_000)
    (folder := tmp_path / "keypoints").mkdir()
    names = [f"{letter * 64}.npz" for letter in "abc"] + [".abandoned.npz", "mine.npz"]
    for age, name in enumerate(names, 2):
        (folder / name).write_bytes(bytes(1_000_000))
        os.utime(folder / name, (time.time() - age * 24 * 3600,) * 2)
    (folder / ".being-written.npz").touch()
    assert cache.load(folder / names[2], None) is None
    api.fit([PHOTO])
    left = {path.name for path in folder.iterdir()}
    assert len(left) == 5 and left > {names[0], names[2], "mine.npz", ".being-written.npz"}
