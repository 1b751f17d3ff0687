from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bodycast.errors import BodycastError
from bodycast.formats.calibration import Calibration, camera_names, match_cameras, read_calibration, turned
from bodycast.motion.cameras import Camera

CAMERA = Camera(
    "cam1",
    (1920, 1080),
    np.array([[1000.0, 2, 950], [0, 1010, 545], [0, 0, 1]]),
    np.array([-0.1, 0.05, 0.02, -0.01, 0.01, 0, 0, 0]),
    Rotation.from_rotvec([1.6, 0.4, -0.3]).as_matrix(),
    np.array([0.2, 0.9, 3.0]),
)
POINTS = np.random.default_rng(0).uniform(-0.8, 0.8, (30, 3))
PIXELS = CAMERA.project(POINTS)


def match(names, footage, **extra):
    cameras = [
        replace(CAMERA, name=n, translation=CAMERA.translation + i) for i, n in enumerate(names.split())
    ]
    calibration = Calibration(Path("c.toml"), tuple(cameras), "metres", **extra)
    paths = [Path("/shoot/2", path) for path in footage.split()]
    return " ".join(camera.name for camera in match_cameras(calibration, paths, [None] * len(paths)))


def adapt(size, camera=CAMERA, **extra):
    calibration = Calibration(Path("c.toml"), (camera,), "metres", **extra)
    return match_cameras(calibration, [Path("cam1.mp4")], [size])[0]


@pytest.mark.parametrize(
    ("names", "footage", "expected"),
    [
        ("cam_01 cam_02 cam_10", "cam10.MP4 cam01_json cam02.mp4_json", "cam_10 cam_01 cam_02"),
        ("cam_0 cam_1 cam_2", "port_2.mp4 1.mp4", "cam_2 cam_1"),
        ("1 01 10", "01.mp4 1.mp4", "01 1"),
        ("1 2 3", "take3_cam2_0012.mp4 take3_cam1_0345.mp4", "2 1"),
        ("1 2 3", "s3_walk_02.mp4 s3_walk_01.mp4", "2 1"),
        ("00_03 03_00 00_30 50_03", "hd_00_30.mp4 hd_00_03.mp4", "00_30 00_03"),
        ("cam_0 cam_1", "Camera1/video.mp4 Camera0/video.mp4", "cam_1 cam_0"),
        ("1 2", "Cam2/media/walk/walk.mov Cam1/media/walk/walk.mov", "2 1"),
        ("cam1 cam2", "cam2/GOPR0001.mp4 cam1/GOPR0002.mp4", "cam2 cam1"),
        ("cam_0 cam_1", "Camera1/video.mp4", "cam_1"),
        ("26580 26585", "Walk1_Miqus_2_26585.avi Walk1_Miqus_1_26580.avi", "26585 26580"),
        ("2111270 2111275", "w01.2111275.20220711112818.avi", "2111275"),
        ("Camera Camera.001 Camera.002", "Camera.002 Camera.mp4 cam1.mp4", "Camera.002 Camera Camera.001"),
        ("left left_front back", "run-LEFT-front.mp4 run-left.mp4 back_01.mp4", "left_front left back"),
        ("s_2022-09_Cam1 s_2022-09_Cam2", "Cam2.mp4 s_2023-01_Cam1.mp4", "s_2022-09_Cam2 s_2022-09_Cam1"),
        ("côté 正面", "正面.mov co\u0302te\u0301.mov", "正面 côté"),
    ],
)
def test_real_layouts(names, footage, expected):
    assert match(names, footage) == expected


@pytest.mark.parametrize(
    ("names", "footage", "message"),
    [
        ("left right", "a.mp4 b.mp4", r"no camera for .*a\.mp4.*left, right"),
        ("0 1 2", "cam1.mp4 cam2.mp4 cam3.mp4", r"no camera for .*cam3\.mp4.*0, 1, 2"),
        ("1 2", "cam7.mp4", "no camera for"),
        ("Camera Camera.001", "Camera.001.mp4 Camera.004.mp4", r"no camera for .*004"),
        ("00_03 01_03 01_04", "3.mp4", "no camera for"),
        ("left1 right1", "1.mp4", "any of the cameras left1, right1"),
        ("1 2", "cam2/GOPR0001.mp4 cam1/GOPR0002.mp4", "any of the cameras"),
        ("cam1 cam2", "cam1.mp4 cam01_json", "are both camera cam1"),
        ("cam1 cam2", "cam1.mp4 cam1.mp4", "are both camera cam1"),
        ("cam1 cam2", "cam1.mp4 port_9.mp4", "camera cam9, which has no pose"),
    ],
)
def test_what_cannot_be_matched_is_named(names, footage, message):
    with pytest.raises(BodycastError, match=message):
        match(names, footage, unusable={"cam9": "has no pose"})


def test_a_second_name():
    assert match("2111270 2111275", "door.avi 2111270.avi", aliases={"2111275": "Door"}) == "2111275 2111270"


def test_placeholder_poses_are_refused():
    calibration = Calibration(Path("c.toml"), (CAMERA, replace(CAMERA, name="cam2")), "unknown")
    with pytest.raises(BodycastError, match="one place"):
        match_cameras(calibration, [Path("cam1"), Path("cam2")], [None, None])


@given(st.lists(st.integers(0, 120), min_size=1, max_size=6, unique=True), st.integers(1, 3))
def test_order_and_padding_never_matter(numbers, width):
    names = " ".join(f"cam_{number}" for number in range(121))
    footage = " ".join(f"take2_{number:0{width}}_view{number}.mp4" for number in numbers)
    assert match(names, footage).split() == [f"cam_{number}" for number in numbers]


@pytest.mark.parametrize(
    ("calibrated", "size", "scale"),
    [
        ((1920, 1080), (1920, 1088), 1),
        ((1920, 1088), (1920, 1080), 1),
        ((1919, 1079), (1920, 1080), 1),
        ((1920, 1080), (3840, 2160), 2),
        ((1920, 1088), (3840, 2160), 2),
        ((1920, 1088), (960, 540), 0.5),
        ((1920, 1080), (854, 480), (854 / 1920, 480 / 1080)),
        (None, (1920, 1080), 1),
    ],
)
def test_padding_and_scaling(calibrated, size, scale):
    camera = adapt(size, replace(CAMERA, size=calibrated))
    assert camera.size == size
    np.testing.assert_allclose(camera.project(POINTS), (PIXELS + 0.5) * scale - 0.5)


def test_only_sensors_are_cropped():
    np.testing.assert_allclose(adapt((1600, 1072), cropped=True).project(POINTS), PIXELS - (160, 4))
    with pytest.raises(BodycastError, match=r"cam1\.mp4 is 1600x1072.*1920x1080"):
        adapt((1600, 1072))


@pytest.mark.parametrize("size", [(960, 540), (3840, 2160), (1080, 1920)])
def test_an_unrecorded_size_must_be_plausible(size):
    with pytest.raises(BodycastError, match="centre at 950, 545"):
        adapt(size, replace(CAMERA, size=None))


@pytest.mark.parametrize("fisheye", [False, True])
@pytest.mark.parametrize("quarters", range(-1, 5))
def test_turned_cameras_follow_their_pictures(quarters, fisheye):
    camera = replace(CAMERA, fisheye=fisheye, distortion=CAMERA.distortion[: 4 if fisheye else 8])
    point = (np.append(camera.to_rays(np.array([1500.0, 200])), 1) - camera.translation) @ camera.rotation
    picture = np.zeros((1080, 1920), bool)
    picture[200, 1500] = True
    picture, camera = np.rot90(picture, -quarters), turned(camera, quarters)
    assert camera.size == picture.shape[::-1]
    np.testing.assert_allclose(camera.project(point), np.argwhere(picture)[0, ::-1], atol=1e-3)


def test_sideways_footage_is_turned_only_if_the_file_says_which_way(tmp_path):
    path = tmp_path / "camera_array.toml"
    path.write_text(
        "[cameras.1]\nrotation_count = -1\nsize = [1920, 1080]\n"
        f"matrix = {CAMERA.matrix.tolist()}\ndistortions = {CAMERA.distortion.tolist()}\n"
        f"rotation = {CAMERA.rotation.tolist()}\ntranslation = {CAMERA.translation.tolist()}"
    )
    upright, as_recorded = (
        match_cameras(read_calibration(path), [Path("port_1.mp4")], [size])[0]
        for size in ((1080, 1920), (1920, 1080))
    )
    np.testing.assert_allclose(upright.project(POINTS), np.c_[PIXELS[:, 1], 1919 - PIXELS[:, 0]])
    np.testing.assert_allclose(as_recorded.project(POINTS), PIXELS)
    undecided = adapt((540, 960))
    assert undecided.size == (960, 540)
    np.testing.assert_allclose(undecided.project(POINTS), PIXELS / 2 - 0.25)


@given(
    st.lists(
        st.from_regex(r"([ab]/){0,3}(cam|Cam_|Ü|)(1|01|2|a)\.(mp4|mov)", fullmatch=True),
        min_size=2,
        max_size=5,
        unique=True,
    )
)
def test_cameras_named_after_their_footage_are_found_again(footage):
    paths = [Path("/takes", name) for name in footage]
    names = camera_names(paths)
    cameras = tuple(replace(CAMERA, name=n, translation=CAMERA.translation + i) for i, n in enumerate(names))
    found = match_cameras(Calibration(Path("c.toml"), cameras, "metres"), paths[::-1], [None] * len(paths))
    assert [camera.name for camera in found] == names[::-1]
