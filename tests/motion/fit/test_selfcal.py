from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bodycast.detect.skeletons import SKELETONS, mirrored
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.formats.calibration import match_cameras, read_calibration, turned, write_calibration
from bodycast.formats.openpose import read_openpose
from bodycast.motion.multiview import fit_takes
from bodycast.motion.selfcal import calibrate
from bodycast.motion.smplify.state import Motion
from bodycast.motion.weights import load_learned
from bodycast_training.render.stage import looking_at

BODY, LEARNED = read_body(), load_learned()


def find(views, lenses=None, sizes=None, height=None):
    sizes, lenses = sizes or [view.size for view in views], lenses or [None] * len(views)
    return calibrate(views, sizes, 30, BODY, LEARNED, height, lenses)


def degrees_off(found, true):
    """The worst camera's rotation, once the worlds are aligned."""
    pairs = [(a, b) for a, b in zip(found, true, strict=True) if a]
    turns = Rotation.from_matrix([b.rotation.T @ a.rotation for a, b in pairs])
    return np.degrees((turns * turns.mean().inv()).magnitude()).max()


def metres_off(found, true):
    """Mean distance after one similarity transform."""
    a, b = (points.reshape(-1, 3) - points.mean((0, 1)) for points in (found, true))
    a = Rotation.align_vectors(b, a)[0].apply(a)
    return np.linalg.norm(a * (a * b).sum() / (a * a).sum() - b, axis=1).mean()


def ring(*degrees, focals=(1500,)):
    eyes = [
        np.array([4.5 * np.cos(a), 4.5 * np.sin(a), 1.6 + 0.3 * np.sin(3 * a)]) for a in np.radians(degrees)
    ]
    return [
        looking_at(f"cam{n}", eye, np.array([0.4, 0.2, 1]), focals[n % len(focals)], (1920, 1080))
        for n, eye in enumerate(eyes)
    ]


def elsewhere(scene, shift):
    """Somebody else, who does the same backwards."""
    motion = scene.motion[::-1]
    return replace(scene, motion=Motion(motion.pelvis + shift, motion.facing, motion.angles))


def together(*views):
    order = np.argsort(np.concatenate([view.frame for view in views]), kind="stable")
    names = "frame", "keypoints", "confidence"
    return replace(views[0], **{n: np.concatenate([getattr(v, n) for v in views])[order] for n in names})


def test_the_take_needs_no_calibration(act):
    scene = act()
    found = find(scene.views())
    assert degrees_off(found, scene.cameras) < 1.5
    assert metres_off(scene.fit(cameras=found, units="arbitrary").joints, scene.joints) < 0.015


@pytest.mark.parametrize("angles", [(0, 30), (0, 90), (0, 180), range(0, 360, 30)])
def test_any_layout(act, angles):
    scene = replace(act(), cameras=ring(*angles))
    found = find(scene.views(skeleton="coco17"))
    assert all(found) and degrees_off(found, scene.cameras) < 2.5


def test_each_camera_gets_its_own_lens_and_roll(act):
    cameras = ring(0, 100, 200, focals=(800, 1500, 2600))
    cameras = [turned(camera, quarters) for quarters, camera in enumerate(cameras)]
    found = find(replace(act(), cameras=cameras).views())
    assert degrees_off(found, cameras) < 2
    np.testing.assert_allclose([camera.matrix[0, 0] for camera in found], [800, 1500, 2600], rtol=0.15)


def test_two_stills(act):
    scene = replace(act(count=1), cameras=ring(-90, 0))
    assert degrees_off(find(scene.views()), scene.cameras) < 4


def test_people_are_matched_past_a_bystander_and_swaps(act):
    scene = replace(act(), cameras=ring(0, 100, 200))
    other = elsewhere(act(turns=-0.2, stride=0.25, shape=[1.5]), [-1, -0.8, 0])
    views = list(map(together, scene.views(), replace(other, cameras=scene.cameras).views()))
    near = replace(elsewhere(act(stride=0), [2, 0.5, 0]), cameras=scene.cameras).views()[0]
    views[0] = together(views[0], near)
    swapped = (views[1].frame % 10 < 2)[:, None, None]
    twins = views[1].keypoints[:, mirrored("halpe26")]
    views[1] = replace(views[1], keypoints=np.where(swapped, twins, views[1].keypoints))
    found = find(views)
    assert all(found) and degrees_off(found, scene.cameras) < 1.5


def test_a_view_whose_left_and_right_are_exchanged_throughout(act):
    scene = replace(act(), cameras=ring(0, 100, 200))
    views = scene.views()
    views[2] = replace(views[2], keypoints=views[2].keypoints[:, mirrored("halpe26")])
    found = find(views)
    assert all(found) and degrees_off(found, scene.cameras) < 1.5


def test_upper_bodies_on_one_spot(act):
    scene = replace(act(stride=0, turns=0), cameras=ring(-150, -90, -20))
    upper = [
        name.endswith(("nose", "eye", "ear", "shoulder", "elbow", "wrist")) for name in SKELETONS["halpe26"]
    ]
    found = find([replace(view, confidence=view.confidence * upper) for view in scene.views()])
    assert all(found) and degrees_off(found, scene.cameras) < 3


def test_times_say_which_frames_go_together(act):
    scene = replace(act(count=300, turns=2), cameras=ring(0, 100))
    slow, fast = scene.views()
    slow = replace(slow.only(slice(20, None, 2)), frame=np.arange(140), count=140, times=np.arange(140) / 15)
    fast = replace(fast, times=np.arange(-20, 280) / 30)
    found = calibrate([slow, fast], [slow.size] * 2, 15, BODY, LEARNED, None, [None] * 2)
    assert degrees_off(found, scene.cameras) < 1.5


def test_known_lenses_are_kept_and_height_sets_the_scale(act):
    scene = act()
    lenses = [scene.cameras[0], turned(scene.cameras[1], 1), None, scene.cameras[3]]
    height = np.ptp(BODY.template[:, 1])
    found = find(scene.views(), lenses, height=height / 2)
    assert degrees_off(found, scene.cameras) < 1
    for index in 0, 1, 3:
        np.testing.assert_allclose(found[index].matrix, scene.cameras[index].matrix)
        np.testing.assert_allclose(found[index].distortion, scene.cameras[index].distortion)
    spans = [np.linalg.norm(cameras[0].centre - cameras[3].centre) for cameras in (found, scene.cameras)]
    assert spans[0] == pytest.approx(spans[1] / 2, rel=0.04)


def test_views_of_another_event_or_of_nobody_are_left_out(act, caplog):
    scene = act()
    views = scene.views()
    views[0], views[3] = elsewhere(act(turns=-0.6), 0).views()[0], views[3].only(slice(0))
    found = find(views)
    assert [bool(camera) for camera in found] == [False, True, True, False]
    assert degrees_off(found, scene.cameras) < 3
    assert "cam1 was left out: nobody in it moves as in the other views" in caplog.text
    assert "cam4 was left out: it shows nobody" in caplog.text


def test_two_views_of_different_events_are_refused(act):
    with pytest.raises(BodycastError, match="no two of cam1, cam2 show the same person"):
        find([act().views()[0], elsewhere(act(turns=-0.6), 0).views()[1]])


def test_views_that_never_show_somebody_at_once_are_refused(act):
    first, second = act().views()[:2]
    with pytest.raises(BodycastError, match="no two of cam1, cam2 show the same person"):
        find([first.only(slice(20)), second.only(slice(20, None))])


def test_cameras_side_by_side_are_refused(act):
    with pytest.raises(BodycastError, match="cam0, cam1, cam2 are too close together"):
        find(replace(act(), cameras=ring(0, 4, 8)).views())
    with pytest.raises(BodycastError, match="too close together"):
        find(replace(act(), cameras=ring(0, 0)).views(noise=0))


def test_the_picture_size_is_guessed_only_when_one_fits(act, caplog):
    scene = replace(act(), cameras=ring(0, 100))
    views = scene.views()
    found = find(views, sizes=[None, None])
    assert "taken to be 1920x1080" in caplog.text
    assert found[0].size is None and degrees_off(found, scene.cameras) < 1.5
    with pytest.raises(BodycastError, match="cam0, cam1: give --image-size"):
        find(
            [replace(view, keypoints=np.add(view.keypoints, [900, 0])) for view in views], sizes=[None, None]
        )


def test_the_result_is_written_for_the_same_footage(act, tmp_path):
    paths = [Path("left/video.mp4"), Path("右/video.mp4")]
    views = [replace(view, path=path) for view, path in zip(act().views(), paths, strict=False)]
    found = find(views)
    write_calibration(found, tmp_path / "rig.toml")
    read = match_cameras(read_calibration(tmp_path / "rig.toml"), paths[::-1], [views[0].size] * 2)
    for before, after in zip(found[::-1], read, strict=True):
        np.testing.assert_allclose(
            after.project(np.array([0.1, 0.2, 3])), before.project(np.array([0.1, 0.2, 3]))
        )


def test_real_keypoints_give_the_measured_cameras(shared_data):
    folder = shared_data / "footage" / "balance"
    paths = sorted((folder / "openpose_body25b").iterdir())
    true = match_cameras(read_calibration(folder / "Calib_qualisys.toml"), paths, [None] * 4)
    views = [read_openpose(path, None, 0) for path in paths]
    found = find(views)
    assert degrees_off(found, true) < 3
    takes = [fit_takes(cameras, views, 60, BODY, LEARNED, "arbitrary")[0] for cameras in (found, true)]
    assert metres_off(takes[0].joints, takes[1].joints) < 0.025


def test_distortion_is_found_where_the_person_roams(act):
    cameras = [
        replace(camera, distortion=np.r_[-0.15, np.zeros(7)]) for camera in ring(0, 100, focals=[1100])
    ]
    scene, angle = replace(act(turns=1), cameras=cameras), np.linspace(0, 2 * np.pi, 40)
    scene.motion.pelvis[:, :2] = 1.8 * np.column_stack([np.cos(angle), np.sin(angle)])
    np.testing.assert_allclose([camera.distortion[0] for camera in find(scene.views())], -0.15, atol=0.04)


def test_a_view_that_sees_the_person_briefly_is_placed(act):
    scene = replace(act(count=900, turns=5), cameras=ring(0, 100, 200))
    views = scene.views()
    found = find([*views[:2], views[2].only(slice(400, 440))])
    assert all(found) and degrees_off(found, scene.cameras) < 1.5
