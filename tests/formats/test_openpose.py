import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bodycast.detect.skeletons import SKELETONS
from bodycast.errors import BodycastError
from bodycast.formats.openpose import NAMES, first_number, is_openpose, read_openpose

MIDDLE = {"nose": (0, 160, 10), "head_top": (0, 175, 0), "neck": (0, 148, 0), "upper_neck": (0, 152, 0)}
MIDDLE |= {"mid_shoulder": (0, 143, 0), "mid_hip": (0, 92, 0)}
LEFT = {"eye": (3, 164, 8), "ear": (8, 162, 0), "shoulder": (18, 143, 0), "elbow": (22, 115, 0)}
LEFT |= {"wrist": (24, 92, 8), "hip": (10, 92, 0), "knee": (10, 50, 2), "ankle": (10, 8, 0)}
LEFT |= {"heel": (10, 3, -5), "big_toe": (9, 1, 18), "small_toe": (14, 1, 15)}
BODY = MIDDLE | {f"left_{part}": point for part, point in LEFT.items()}
BODY |= {f"right_{part}": (-x, y, z) for part, (x, y, z) in LEFT.items()}


def person(skeleton="coco17", angles=(0, 0, 0), above=0):
    """(K, 3) of a standing figure, without the keypoints below a height in centimetres."""
    points = np.array([BODY[name] for name in SKELETONS[skeleton]], float)
    pixels = Rotation.from_euler("yxz", angles, degrees=True).apply(points)[:, :2] * 3 + 700
    return np.c_[pixels, np.full(len(points), 0.8)] * (points[:, 1:2] > above)


def save(path, *people, key="pose_keypoints_2d"):
    path.write_text(json.dumps({"people": [{key: np.ravel(one).tolist()} for one in people]}))
    return path


@given(
    st.sampled_from(NAMES),
    st.tuples(st.integers(0, 359), st.integers(-45, 45), st.integers(0, 359)),
    st.sampled_from([0, 60, 100]),
)
def test_skeletons_are_told_apart_from_any_side(tmp_path_factory, skeleton, angles, above):
    expected = person(skeleton, angles, above)
    seen = read_openpose(save(tmp_path_factory.getbasetemp() / "still_7.json", expected))
    assert (seen.skeleton, seen.count, seen.size, seen.times) == (skeleton, 1, None, None)
    np.testing.assert_array_equal(np.c_[seen.keypoints[0], seen.confidence[0]], expected)


@pytest.mark.parametrize(
    ("real", "named"), [("body25", "body25b"), ("body25b", "body25"), ("coco17", "halpe26")]
)
def test_a_named_skeleton_must_fit(tmp_path, real, named):
    with pytest.raises(BodycastError, match=f"are {real}, not {named}"):
        read_openpose(save(tmp_path / "a.json", person(real)), named)


def test_too_few_keypoints_need_a_name(tmp_path):
    path = save(tmp_path / "a.json", person("body25b") * np.isin(np.arange(25), [7, 9])[:, None])
    with pytest.raises(BodycastError, match="--skeleton"):
        read_openpose(path)
    assert read_openpose(path, "body25b").skeleton == "body25b"


@pytest.mark.parametrize("pattern", ["cam01.{:04}.json", "t2_{}_c3.JSON", "c1_{:012}_keypoints.json"])
def test_frames_keep_their_numbers(tmp_path, pattern):
    for number, count in {2: 1, 9: 0, 10: 2, 100: 1, 101: 0}.items():
        save(tmp_path / pattern.format(number), *[person() + np.array([number, 0, 0])] * count)
    (tmp_path / "._hidden.json").write_bytes(b"\0\5")
    (tmp_path / "about.json").write_text('{"fps": 30}')
    assert is_openpose(tmp_path)
    seen = read_openpose(tmp_path)
    assert (seen.frame.tolist(), seen.count, first_number(tmp_path)) == ([2, 10, 10, 100], 102, 2)
    np.testing.assert_array_equal(seen.keypoints[:, 0, 0], 700 + seen.frame)
    later = read_openpose(tmp_path, start=10)
    assert (later.frame.tolist(), later.count) == ([0, 0, 90], 92)


@pytest.mark.parametrize(
    ("steps", "frames"), [((0, 1, 2, 5), [0, 1, 2, 5]), ((0, 33, 67, 100), [0, 1, 2, 3])]
)
def test_huge_counters_and_timestamps_start_at_zero(tmp_path, steps, frames):
    for step in steps:
        save(tmp_path / f"{1_700_000_000_000 + step}.json", person())
    assert read_openpose(tmp_path).frame.tolist() == frames


def test_what_detectors_write_for_nothing(tmp_path):
    values = person().astype(object)
    values[:5] = [[None] * 3, [5, np.nan, 0.9], [0, 0, 0.9], [-40, 9, 0.9], [9, 9, -1]]
    values[5, 2] = 1.2
    save(tmp_path / "0.json", [], np.full(51, np.nan), values, key="pose_keypoints")
    (tmp_path / "1.json").write_text('{"people": [{}]}\r\n', "utf-8-sig")
    seen = read_openpose(tmp_path)
    assert seen.confidence.tolist() == [[0] * 5 + [1] + [0.8] * 11]
    assert np.isfinite(seen.keypoints).all()
    assert read_openpose(tmp_path / "1.json", "halpe26").keypoints.shape == (0, 26, 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_and_numbered_without_padding(tmp_path, encoding):
    for number in 10, 9:
        path = save(tmp_path / f"Cam_{number}.JSON", person() + np.array([number, 0, 0]))
        path.write_text(path.read_text().replace(",", ",\n"), encoding, newline="\r\n")
    seen = read_openpose(tmp_path)
    assert seen.frame.tolist() == [9, 10]
    np.testing.assert_allclose(seen.keypoints[1], person()[:, :2] + (10, 0))


def test_scores_out_of_100_keep_their_proportions(tmp_path):
    values = person() * [1, 1, 100]
    values[0, 2] = 20
    assert read_openpose(save(tmp_path / "a.json", values)).confidence[0, :2].tolist() == [0.25, 1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no OpenPose JSON"),
        ({"0.json": person() / [1920, 1080, 1]}, "must be in pixels"),
        ({"0.json": np.ones((18, 3)) * 9}, "18 keypoints"),
        ({"0.json": np.ones(50)}, r"0\.json.*threes"),
        ({"0.json": person(), "1.json": person("halpe26")}, r"1\.json.*26 keypoints"),
        ({"0.json": person(), "1.json": '{"people": [{"pose'}, r"1\.json.*cut short"),
        ({"0.json": '{"people": [{"keypoints": [1, 2, 3]}]}'}, r"0\.json.*not OpenPose"),
        ({"0.json": person(), "1.json": ""}, r"1\.json.*empty"),
        ({"0.json": "[1]"}, r"0\.json.*not OpenPose"),
        (dict.fromkeys(["c1_0.json", "c1_1.json", "c2_0.json"], person()), "folder of its own"),
        (dict.fromkeys(["left_0.json", "right_0.json"], person()), "one series"),
        (dict.fromkeys(["0.json", "1.json", "2.json", "99999999.json"], person()), "limit"),
    ],
)
def test_faults_name_the_cause(tmp_path, files, message):
    for name, content in files.items():
        if isinstance(content, str):
            (tmp_path / name).write_text(content)
        else:
            save(tmp_path / name, content)
    with pytest.raises(BodycastError, match=message):
        read_openpose(tmp_path)


def test_frames_beside_other_json_are_not_keypoints(tmp_path):
    (tmp_path / "about.json").write_text('{"fps": 30}')
    (tmp_path / "0001.png").touch()
    assert not is_openpose(tmp_path)
    assert not is_openpose(tmp_path / "0001.png")


def test_real_files(shared_data):
    assert read_openpose(shared_data / "formats/openpose/body25_im1010.json").skeleton == "body25"
    seen = read_openpose(shared_data / "footage/two_people/openpose_body25b/cam03_json")
    assert (seen.skeleton, seen.count, len(seen.frame)) == ("body25b", 100, 200)
