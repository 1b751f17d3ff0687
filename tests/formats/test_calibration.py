import json
import struct
import tomllib
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bodycast.errors import BodycastError
from bodycast.formats.calibration import match_cameras, read_calibration, write_calibration
from bodycast.motion.cameras import Camera

TURN = Rotation.from_rotvec([1.6, 0.4, -0.3])
R, T = TURN.as_matrix(), np.array([0.2, 0.9, 3.0])
K = np.array([[1000.0, 0, 950], [0, 1010, 545], [0, 0, 1]])
LENS = np.array([-0.1, 0.05, 0.002, -0.001, 0.01])
CAMERA = Camera("a", (1920, 1080), K, np.pad(LENS, (0, 3)), R, T)
POINTS = np.random.default_rng(0).uniform(-0.8, 0.8, (30, 3))


def assert_sees(camera, distortion=LENS, matrix=K, fisheye=False):
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    pixels = project(POINTS[None], TURN.as_rotvec(), T, matrix, np.array(distortion, float))[0]
    np.testing.assert_allclose(camera.project(POINTS), pixels.reshape(-1, 2), atol=1e-4)


def spaced(values):
    return " ".join(map(str, np.ravel(values).tolist()))


def table(header, **changes):
    values = {"size": [1920.0, 1080.0], "matrix": K.tolist(), "distortions": LENS.tolist()}
    values |= {"rotation": TURN.as_rotvec().tolist(), "translation": T.tolist()} | changes
    lines = [f"{key} = {json.dumps(value)}" for key, value in values.items() if value is not None]
    return "\n".join([f"[{header}]", *lines, ""]).replace("NaN", "nan")


def opencv_yaml(**values):
    def entry(value):
        rows, columns = np.atleast_2d(value).shape
        matrix = (
            f"!!opencv-matrix\n  rows: {rows}\n  cols: {columns}\n  dt: d\n  data: {np.ravel(value).tolist()}"
        )
        return matrix if np.ndim(value) else value

    return "%YAML:1.0\n---\n" + "".join(f"{key}: {entry(value)}\n" for key, value in values.items())


def qualisys(attributes='model="Miqus Video"'):
    flipped = np.diag([1, -1, -1]) @ R
    pose = {f"r{i + 1}{j + 1}": flipped[i, j] for i, j in np.ndindex(3, 3)}
    pose |= dict(zip("xyz", CAMERA.centre * 1000, strict=True))
    return f"""<?xml version="1.0"?><calibration><cameras>
    <camera active="1" serial="20001" model="Miqus M3"/>
    <camera active="0" serial="20002" model="Miqus Video"/>
    <camera active="1" serial="26580" {attributes}><fov_video left="16" top="4" right="1935" bottom="1083"/>
    <transform {" ".join(f'{key}="{value}"' for key, value in pose.items())}/>
    <intrinsic focalLengthU="64000" focalLengthV="64640" centerPointU="{966 * 64}" centerPointV="{549 * 64}"
     radialDistortion1="-0.1" radialDistortion2="0.05" radialDistortion3="0.01"
     tangentalDistortion1="0.002" tangentalDistortion2="-0.001"/></camera></cameras></calibration>"""


def vicon(lens='VICON_RADIAL="0 0"'):
    return f"""<Cameras><Camera DEVICEID="2100001" SYSTEM="MX" ISDV="0"/>
    <Camera DEVICEID="2111270" NAME="door" SYSTEM="DV" SENSOR_SIZE="1920 1080"
     PIXEL_ASPECT_RATIO="{100 / 101}">
    <KeyFrames><KeyFrame FOCAL_LENGTH="1000" PRINCIPAL_POINT="950 545" ORIENTATION="{spaced(TURN.as_quat())}"
     POSITION="{spaced(CAMERA.centre * 1000)}" {lens}/></KeyFrames></Camera></Cameras>"""


def colmap(names=("a.png",), lens="FULL_OPENCV 1920 1080 1000 1010 950.5 545.5 -.1 .05 .002 -.001 .01 0 0 0"):
    quaternion = spaced(np.roll(TURN.as_quat(), 1))
    images = [
        f"{9 - i} {quaternion} {spaced(T + i // 2)} 7 {name}\n{'1.5 2.5 -1 ' * 4 * (i % 2)}\n"
        for i, name in enumerate(names)
    ]
    return {"cameras.txt": f"# A comment\n7 {lens}\n", "images.txt": "# Another\n" + "".join(images)}


PANOPTIC = {"name": "00_03", "resolution": [1920, 1080], "K": K.tolist(), "distCoef": LENS.tolist()}
PANOPTIC |= {"R": R.tolist(), "t": (100 * T[:, None]).tolist()}
EASYMOCAP = {
    "intri.yml": opencv_yaml(K_10=2 * K, dist_10=LENS, K_2=K, D_2=LENS[:, None], H_2=1080, W_2=1920),
    "extri.yml": opencv_yaml(R_2=TURN.as_rotvec(), Rot_2=R, T_2=T[:, None], Rot_3=R, T_3=T),
}
FORMATS = {
    "anipose": ({"c.toml": table("cam_0", name="côté") + "[metadata]\n"}, "côté", "unknown", []),
    "caliscope": (
        {
            "camera_array.toml": table("cameras.1", rotation=R.tolist())
            + table("cameras.2", ignore=True)
            + table("cameras.3", rotation=None, translation=None, matrix=None),
            "camera_array_aniposelib.toml": table("cam_1"),
        },
        "cam_1",
        "metres",
        ["cam_2", "cam_3"],
    ),
    "old caliscope": (
        {
            "config.toml": table("cam_4", rotation_count=0)
            + table("cam_5", rotation="null", translation="null")
            + table("stereo_4_5", matrix=None)
        },
        "cam_4",
        "metres",
        ["cam_5"],
    ),
    "easymocap": (EASYMOCAP, "2", "metres", ["10", "3"]),
    "colmap": (colmap(["left side.png"]), "left side", "arbitrary", []),
    "qualisys": ({"c.qca.txt": qualisys()}, "26580", "metres", ["20001", "20002"]),
    "vicon": ({"c.xcp": vicon()}, "2111270", "metres", ["2100001"]),
    "panoptic": ({"c.json": json.dumps({"cameras": [PANOPTIC]})}, "00_03", "metres", []),
}


def save(folder, files, windows=None):
    """`windows` is an encoding."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        encoding, newline = (windows, "\r\n") if windows else ("utf-8", "\n")
        (folder / (name.upper() if windows else name)).write_text(text, encoding, newline=newline)
    return folder / next(iter(files))


@pytest.mark.parametrize("windows", [None, "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_camera(tmp_path, kind, windows):
    files, name, units, unusable = FORMATS[kind]
    folder = tmp_path / "校准"
    save(folder, files | {"._c.toml": table("cam_9"), "notes.txt": "hello", "other.toml": "a = 1"}, windows)
    calibration = read_calibration(folder)
    (camera,) = calibration.cameras
    assert (camera.name, camera.size) == (name, (1920, 1080))
    assert (calibration.units, list(calibration.unusable)) == (units, unusable)
    assert_sees(camera, np.zeros(4) if kind == "vicon" else LENS)


def test_a_comment_in_a_windows_code_page_does_no_harm(tmp_path):
    save(tmp_path, {"c.toml": "# étalonnage\n" + table("cam_1")}, "cp1252")
    assert_sees(read_calibration(tmp_path).cameras[0])


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("share", [0, 0.3])
def test_an_empty_or_truncated_calibration_is_named(tmp_path, kind, share):
    path = save(tmp_path, FORMATS[kind][0])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(BodycastError, match=f"Cannot read .*{path.name}: .*{'' if share else 'empty'}"):
        read_calibration(path)


@pytest.mark.parametrize("files", [EASYMOCAP, colmap()])
def test_a_pair_of_files_opens_from_either_and_poses_need_lenses(tmp_path, files):
    first, second = files
    save(tmp_path, files)
    assert_sees(read_calibration(tmp_path / second).cameras[0])
    assert read_calibration(tmp_path / first).posed
    (tmp_path / first).unlink()
    with pytest.raises(BodycastError, match=f"needs {first}"):
        read_calibration(tmp_path / second)


@pytest.mark.parametrize(
    "files",
    [
        {"c.toml": "".join(table(f"cam_{n}", rotation=[0, 0, 0], translation=[0, 0, 0]) for n in (1, 2))},
        {"c.toml": "".join(table(f"cam_{n}", rotation="null", translation="null") for n in (1, 2))},
        {
            "c.toml": "".join(table(f"cameras.{n}", rotation=None, translation=None) for n in (1, 2))
            + table("cameras.3", rotation=None, translation=None, matrix=None)
        },
        {"intri.yml": opencv_yaml(K_1=K, dist_1=LENS, K_2=K, dist_2=LENS)},
    ],
)
@pytest.mark.parametrize("windows", [None, "utf-8-sig"])
def test_intrinsics_alone_are_a_calibration_without_poses(tmp_path, files, windows):
    save(tmp_path, files, windows)
    calibration = read_calibration(tmp_path)
    assert not calibration.posed
    for camera in match_cameras(calibration, [tmp_path / "2.mp4", tmp_path / "1.mp4"], [(1920, 1080)] * 2):
        assert_sees(replace(camera, rotation=R, translation=T))


@pytest.mark.parametrize("fisheye", [False, True])
def test_four_coefficients_are_what_the_flag_says(tmp_path, fisheye):
    path = save(tmp_path, {"c.toml": table("cam_0", distortions=[0.1, 0.02, 0.01, 0.003], fisheye=fisheye)})
    assert_sees(read_calibration(path).cameras[0], [0.1, 0.02, 0.01, 0.003], fisheye=fisheye)


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("SIMPLE_PINHOLE", []),
        ("SIMPLE_RADIAL", [0.1]),
        ("RADIAL", [0.1, 0.2]),
        ("RADIAL_FISHEYE", [0.1, 0.2]),
    ],
)
def test_colmap_models_with_one_focal_length(tmp_path, model, distortion):
    path = save(tmp_path, colmap(lens=f"{model} 1920 1080 1000 950.5 545.5 {spaced(distortion)}"))
    matrix = np.array([[1000.0, 0, 950], [0, 1000, 545], [0, 0, 1]])
    assert_sees(read_calibration(path).cameras[0], [*distortion, 0, 0, 0, 0][:4], matrix, "FISHEYE" in model)


@pytest.mark.parametrize(
    ("images", "names"),
    [
        (["cam01/0001.jpg", "cam01/0002.jpg", "cam02/0001.jpg"], ["cam01", "cam02"]),
        (["images/b.JPG", "images/a.1.png", "images/c.png"], ["a.1", "b", "c"]),
        (["x/1.png", "y/1.png", "x/2.png"], ["x/1", "x/2", "y"]),
    ],
)
def test_colmap_names(tmp_path, images, names):
    save(tmp_path / "sparse" / "0", colmap(images))
    assert [camera.name for camera in read_calibration(tmp_path).cameras] == names


def test_colmap_binary(tmp_path):
    lens = struct.pack("<QIiQQ12d", 1, 7, 6, 1920, 1080, 1000, 1010, 950.5, 545.5, *CAMERA.distortion)
    pose = struct.pack("<I7dI", 1, *np.roll(TURN.as_quat(), 1), *T, 7)
    images = b"".join(pose + name + struct.pack("<xQ48x", 2) for name in (b"a.png", b"b.png"))
    (tmp_path / "cameras.bin").write_bytes(lens)
    (tmp_path / "images.bin").write_bytes(struct.pack("<Q", 2) + images)
    assert_sees(read_calibration(tmp_path).cameras[1])
    (tmp_path / "images.bin").write_bytes(struct.pack("<Q", 2) + images[:150])
    with pytest.raises(BodycastError, match=r"images\.bin.*cut short"):
        read_calibration(tmp_path)


def test_qualisys_binning(tmp_path):
    path = save(tmp_path, {"c.qca.txt": qualisys('model="Miqus Video" video_resolution="540p"')})
    (camera,) = read_calibration(path).cameras
    assert camera.size == (960, 540)
    np.testing.assert_allclose(camera.project(POINTS), CAMERA.project(POINTS) / 2 - 0.25)


@pytest.mark.parametrize("radial", [(2.7e-7, 7e-14, 8e-20), (4e-8, -6e-15, 5e-22), (-5e-8, 1e-14)])
def test_vicon_lens_takes_seen_pixels_to_ideal_ones(tmp_path, radial):
    key = 'VICON_RADIAL2="Vicon3Parameter 950 545 ' if len(radial) == 3 else 'VICON_RADIAL="'
    (camera,) = read_calibration(save(tmp_path, {"c.xcp": vicon(f'{key}{spaced(radial)}"')})).cameras
    seen = np.random.default_rng(0).uniform(0, (1920, 1080), (500, 2))
    rays = (seen - (950, 545)) / (1000, 1010)
    rays *= np.polyval([*radial[::-1], 1], 1e6 * (rays**2).sum(1))[:, None]
    np.testing.assert_allclose(camera.to_pixels(rays), seen, atol=0.5)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"c.toml": table("cam_1", translation=[0, float("nan"), 0])}, "cam_1, the translation.*not finite"),
        ({"c.toml": table("cam_1", translation=[0, 1])}, "cam_1, the translation has 2 numbers"),
        ({"c.toml": table("cam_1", translation=None)}, "cam_1 has no translation"),
        ({"c.toml": table("cam_1", rotation=(-R).tolist())}, "cam_1.*not a rotation"),
        ({"c.toml": table("cam_1", rotation=(2 * R).tolist())}, "cam_1.*not a rotation"),
        ({"c.toml": table("cam_1", matrix=(K * [-1, 1, 1]).tolist())}, "cam_1, the focal length"),
        ({"c.toml": table("cam_1", matrix=K.T.tolist())}, "cam_1, the last row"),
        ({"c.toml": table("cam_1", matrix=[[1, 2], "x"])}, "cam_1, the matrix is not made of numbers"),
        ({"c.toml": table("cam_1", size=[0, 0])}, "cam_1, the size"),
        ({"c.toml": table("cam_1", fisheye=True)}, "cam_1.*a fisheye has 4"),
        ({"c.toml": table("cam_1", fisheye="false")}, "cam_1, fisheye is"),
        ({"c.toml": table("cam_1", name="a") + table("cam_2", name="a")}, "2 cameras are named a"),
        ({"c.toml": table("cam_1", ignore=True)}, "no usable camera"),
        ({"c.toml": "[project]\n"}, "no cameras"),
        ({"c.toml": "[cam"}, "not valid TOML"),
        ({"c.toml": ""}, "empty"),
        ({"c.mp4": "x"}, "a calibration is"),
        ({"c.xcp": vicon()[:99]}, "not valid XML"),
        ({"c.xcp": vicon('VICON_RADIAL="-1e-5 0"')}, "2111270, the distortion"),
        ({"c.txt": qualisys().replace("fov_video", "fov")}, "26580 has no fov_video"),
        ({"c.json": '{"people": []}'}, "not a Panoptic"),
        ({"intri.yml": "K_1: [1, {", "extri.yml": "x"}, "not YAML"),
        (colmap(lens="FOV 1920 1080 1 1 1 1 1"), r"a\.png, the model FOV is not supported"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, files, message):
    path = save(tmp_path, files)
    with pytest.raises(BodycastError, match=f"{path.name}.*{message}"):
        read_calibration(path)


def test_a_folder_must_hold_exactly_one(tmp_path):
    with pytest.raises(BodycastError, match="no calibration"):
        read_calibration(tmp_path)
    save(tmp_path, {"a.toml": table("cam_1"), "b.xcp": vicon()})
    with pytest.raises(BodycastError, match=r"a\.toml, b\.xcp"):
        read_calibration(tmp_path)


@given(
    st.text(st.characters(codec="utf-8") | st.sampled_from('"\\\n\x7f'), min_size=1),
    st.sampled_from([[0, 0, 0], [np.pi, 0, 0], [0, 2.2214, -2.2214], [1.6, 0.4, -0.3]]),
    st.sampled_from([[0.1, 0.2, 0.01, 0.02], [*LENS, 0, 0, 0], [*LENS, 0.3, 0.2, 0.1]]),
    st.sampled_from([None, (1920, 1080)]),
)
def test_written_cameras_come_back(tmp_path_factory, name, rotvec, distortion, size):
    path = tmp_path_factory.getbasetemp() / "written.toml"
    rotation = Rotation.from_rotvec(rotvec).as_matrix()
    camera = Camera(name, size, K, np.array(distortion), rotation, T, fisheye=len(distortion) == 4)
    write_calibration([camera], path)
    calibration = read_calibration(path)
    (back,) = calibration.cameras
    assert (back.name, back.size, calibration.units) == (name, size, "metres")
    np.testing.assert_allclose(back.project(POINTS), camera.project(POINTS), atol=1e-8)


def test_a_camera_that_a_fit_left_out_is_written_and_explained(tmp_path):
    write_calibration([replace(CAMERA, name="front")], tmp_path / "c.toml", left_out=["side"])
    with pytest.raises(BodycastError, match=r"side\.mp4 is camera side, which was left out of the fit"):
        match_cameras(read_calibration(tmp_path), [tmp_path / "side.mp4"], [None])


def test_written_tables_keep_their_order_when_sorted_as_text(tmp_path):
    write_calibration([replace(CAMERA, name=str(number)) for number in range(120)], tmp_path / "c.toml")
    keys = list(tomllib.loads((tmp_path / "c.toml").read_text()))
    assert keys == sorted(keys)


@pytest.mark.parametrize(
    ("sample", "count", "units"),
    [
        ("anipose", 4, "unknown"),
        ("caliscope/camera_array.toml", 4, "metres"),
        ("caliscope/config_legacy.toml", 4, "metres"),
        ("colmap", 4, "arbitrary"),
        ("easymocap", 11, "metres"),
        ("freemocap/fisheye_calibration.toml", 2, "unknown"),
        ("freemocap/freemocap_test_data_camera_calibration.toml", 3, "unknown"),
        ("panoptic", 520, "metres"),
        ("vicon", 5, "metres"),
    ],
)
def test_real_files(shared_data, sample, count, units):
    calibration = read_calibration(shared_data / "formats" / sample)
    assert (len(calibration.cameras), calibration.units) == (count, units)
    if units == "metres":
        assert all(0.5 < camera.translation[2] < 10 for camera in calibration.cameras)


def test_real_qualisys_agrees_with_its_conversion_by_pose2sim(shared_data):
    ours, theirs = (read_calibration(shared_data / "formats" / name) for name in ("qualisys", "pose2sim"))
    for one, other in zip(ours.cameras, theirs.cameras, strict=True):
        assert one.size == other.size
        for part in "matrix", "rotation", "translation":
            np.testing.assert_allclose(getattr(one, part), getattr(other, part), atol=1e-5)
