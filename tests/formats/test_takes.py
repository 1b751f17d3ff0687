"""Layouts and continuity. tests/blender_addon/test_take_files.py plays the .glb and the .bvh."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bodycast.body.kinematics import UPRIGHT, forward
from bodycast.errors import BodycastError
from bodycast.formats import takes
from bodycast.formats.atomic import TAKE_SUFFIXES, check_writable
from bodycast.formats.bodies import read_body
from bodycast.formats.takes import write_take
from bodycast.motion.cameras import Camera
from bodycast.motion.take import Take

FRAMES = np.r_[3:40, 44:90]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def take(folder):
    cameras = (
        Camera("左", (640, 480), np.eye(3), np.arange(8.0), UPRIGHT, np.ones(3)),
        Camera("b", None, np.eye(3), np.ones(4), np.eye(3), np.zeros(3), fisheye=True),
    )
    poses, trans = tumbling((0, 0, 1), 0), FRAMES[:, None] * (0.01, 0.02, 0)
    footage = folder / "左.mp4", folder / "b"
    return Take(
        read_body(),
        np.linspace(-1, 1, 16),
        poses,
        trans,
        FRAMES,
        59.94,
        cameras,
        footage,
        np.ones(2),
        np.zeros(2),
    )


def tumbling(axis, seed):
    """Every joint of the body turns ten degrees a frame, from a random start."""
    start = Rotation.from_rotvec(np.random.default_rng(seed).normal(size=3))
    turns = Rotation.from_rotvec(np.outer(FRAMES, axis) / np.linalg.norm(axis) * 10, degrees=True)
    return (turns * start).as_rotvec()[:, None] * (np.arange(24) < 22)[:, None]


def test_the_npz_has_amass_keys_and_enough_to_rebuild_the_take(take, tmp_path):
    write_take(take, tmp_path / "take.NPZ")
    with np.load(tmp_path / "take.NPZ", allow_pickle=False) as file:
        saved = dict(file)
    assert saved["poses"].shape == (len(FRAMES), 156)
    np.testing.assert_array_equal(saved["poses"][-1, 66:], take.body.finger_poses.ravel())
    poses = np.pad(saved["poses"][:, :66], ((0, 0), (0, 6))).reshape(-1, 24, 3)
    rebuilt = forward(take.body.rest_joints(saved["open_shape"]), poses, saved["trans"])[1]
    np.testing.assert_allclose(saved["joints"], rebuilt)
    assert saved["betas"].tolist() == [0] * 16
    scalars = [saved[key].item() for key in ("gender", "mocap_frame_rate", "body_model", "format_version")]
    assert scalars == ["neutral", 59.94, "bodycast-open", 1]
    assert saved["frames"].tolist() == FRAMES.tolist()
    assert saved["camera_footage"].tolist() == ["左.mp4", "b"]
    assert saved["camera_sizes"].tolist() == [[640, 480], [0, 0]]
    assert saved["camera_distortions"][1].tolist() == [1, 1, 1, 1, 0, 0, 0, 0]
    assert not any("private" in str(array) for array in saved.values())


def test_an_official_bodys_shape_is_in_betas(take, tmp_path):
    write_take(replace(take, body=replace(take.body, name="smpl")), tmp_path / "take.npz")
    with np.load(tmp_path / "take.npz") as saved:
        np.testing.assert_array_equal(saved["betas"], take.shape)
        assert "open_shape" not in saved


def test_the_glbs_quaternions_never_change_sign(take, tmp_path):
    write_take(take, tmp_path / "take.glb")
    data = (tmp_path / "take.glb").read_bytes()
    length = int.from_bytes(data[12:16], "little")
    document = json.loads(data[20 : 20 + length])
    for sampler in document["animations"][0]["samplers"][:24]:
        view = document["bufferViews"][document["accessors"][sampler["output"]]["bufferView"]]
        turns = np.frombuffer(data, "<f4", 4 * len(FRAMES), 28 + length + view["byteOffset"]).reshape(-1, 4)
        assert (turns[1:] * turns[:-1]).sum(1).min() > 0.9


@given(axis=st.tuples(*[st.integers(-2, 2)] * 3).filter(any), seed=st.integers(0, 99))
def test_bvh_angles_are_right_and_never_jump_a_turn(take, folder, axis, seed):
    poses = tumbling(axis, seed)
    write_take(replace(take, poses=poses), folder / "take.bvh")
    header, motion = (folder / "take.bvh").read_text().split("MOTION\n")
    assert motion.splitlines()[:2] == ["Frames: 87", "Frame Time: 0.016683350"]
    rows = np.loadtxt(motion.splitlines()[2:])
    np.testing.assert_allclose(np.diff(rows[:, :3], axis=0), [[1, 0, -2]] * 86, atol=1e-3)
    assert np.abs(np.diff(rows, axis=0)).max() < 100
    order = "".join(re.findall(r"(\w)rotation", header)[:3])
    hip = Rotation.from_euler(order, rows[:, 6:9], degrees=True)
    assert (hip[FRAMES - 3].inv() * Rotation.from_rotvec(poses[:, 1])).magnitude().max() < 1e-5
    np.testing.assert_allclose(np.degrees((hip[1:] * hip[:-1].inv()).magnitude()), 10, atol=0.3)


def test_bad_paths_are_refused_and_nothing_is_created(tmp_path):
    (tmp_path / "folder.npz").mkdir()
    for name, cause in [("take.fbx", r"must end in \.npz, \.glb or \.bvh"), ("folder.npz", "it is a folder")]:
        with pytest.raises(BodycastError, match=cause):
            check_writable(tmp_path / name, TAKE_SUFFIXES)
    check_writable(tmp_path / "new" / "take.bvh", TAKE_SUFFIXES)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.npz"]


def test_a_full_disk_keeps_the_earlier_file(take, tmp_path, monkeypatch):
    def fill(take, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setitem(takes._WRITERS, ".bvh", fill)
    (tmp_path / "take.bvh").write_text("earlier")
    with pytest.raises(BodycastError, match="No space left"):
        write_take(take, tmp_path / "take.bvh")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
