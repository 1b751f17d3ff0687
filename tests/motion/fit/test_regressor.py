"""The regressor, and the start that it gives a fit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bodycast.body.kinematics import to_matrices
from bodycast.body.landmarks import bind
from bodycast.detect.skeletons import SKELETONS, indices
from bodycast.detect.video import cache
from bodycast.detect.video.watch import watch
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.formats.footage import open_footage
from bodycast.motion import regressor
from bodycast.motion.recording import Recording
from bodycast.motion.regressor import CAMERA, NUMBERS, Regressor
from bodycast.motion.smplify.fusion import answer_axes, fuse, locate
from bodycast.motion.subject import Subject
from bodycast.motion.weights import REGRESSOR, load_learned, save_learned, save_regressor
from bodycast.progress import silent

BODY, LEARNED = read_body(), load_learned()
REGRESS = LEARNED.regressor


def regressed(view):
    return replace(view, regressed=REGRESS(view.skeleton, view.keypoints, view.confidence))


def subject_of(views):
    rows = np.stack([view.frame for view in views], 1)
    return Subject(
        rows[:, 0],
        *(np.stack([vars(v)[name] for v in views], 1) for name in ("keypoints", "confidence")),
        rows,
    )


def degrees_between(first, second):
    return np.degrees(np.arccos(((first * second).sum((1, 2)) - 1).clip(-2, 2) / 2))


@given(st.floats(-3.1, 3.1), st.floats(0.05, 20), st.floats(-5000, 5000))
def test_the_answer_follows_a_picture_that_is_rolled_scaled_and_shifted(roll, scale, shift):
    keypoints, confidence = np.random.default_rng(0).normal(0, 99, (1, 17, 2)), np.ones((1, 17))
    turn = to_matrices(np.array([0, 0, roll]))
    before = REGRESS("coco17", keypoints, confidence)[0]
    after = REGRESS("coco17", scale * keypoints @ turn[:2, :2].T + shift, confidence)[0]
    np.testing.assert_allclose(after[3:82], before[3:82], atol=0.03)
    np.testing.assert_allclose(to_matrices(after[:3]), turn @ to_matrices(before[:3]), atol=0.03)
    wanted = [scale * before[CAMERA][0], *(scale * turn[:2, :2] @ before[CAMERA][1:] + shift)]
    np.testing.assert_allclose(after[CAMERA], wanted, atol=3 * scale)


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_keypoints_of_any_skeleton_give_the_pose_and_the_camera(act, skeleton):
    act = act(10, turns=0.9)
    views = [regressed(view) for view in act.views(skeleton=skeleton)]
    motion = fuse(act.cameras, subject_of(views), np.stack([view.regressed for view in views], 1))
    joints = motion.pose(BODY.joint_template)[1] + act.motion.pelvis[:, None]
    assert np.linalg.norm(joints - act.joints, axis=2).mean() < 0.06
    camera, answers = act.cameras[0], views[0].regressed[:, CAMERA]
    assert np.linalg.norm(answers[:, 1:] - camera.project(act.motion.pelvis), axis=1).mean() < 15
    np.testing.assert_allclose(1100 / answers[:, 0], camera.to_local(act.motion.pelvis)[:, 2], rtol=0.2)


def test_too_few_keypoints_or_nobody_give_finite_answers():
    confidence = np.tri(4, 17, -1)
    assert np.isfinite(REGRESS("coco17", np.ones((4, 17, 2)), confidence)).all()
    assert REGRESS("coco17", np.ones((0, 17, 2)), confidence[:0]).shape == (0, NUMBERS)


def test_a_view_that_has_the_person_backwards_is_outvoted(act):
    act = act(6)
    views = act.views()
    subject, answers = subject_of(views), np.stack([regressed(view).regressed for view in views], 1)
    answers[:, 0, :3] = answers[:, 2, :3]
    assert degrees_between(fuse(act.cameras, subject, answers).facing, act.motion.facing).max() < 15


def test_answers_are_about_the_line_of_sight(act):
    camera, pixels = act(1).cameras[1], np.array([[100.0, 900]])
    axes = answer_axes(camera, pixels)[0]
    np.testing.assert_allclose(camera.project(camera.centre + axes[:, 2][None]), pixels, atol=0.01)
    assert np.linalg.det(axes) == pytest.approx(1) and axes[:, 0] @ camera.rotation[0] > 0.7


@pytest.mark.parametrize("count", [1, 4])
def test_a_known_pose_is_located_from_one_view_or_more(act, count):
    act, landmarks = act(3), bind(BODY, "halpe26", LEARNED.offsets, BODY)
    points = landmarks.place(act.shape, *act.motion.pose(BODY.joint_template)) - act.motion.pelvis[:, None]
    subject = subject_of(act.views(noise=0)[:count])
    subject.confidence[2] = 0
    found = locate(act.cameras[:count], subject, landmarks.columns, points)
    np.testing.assert_allclose(found[:2], act.motion.pelvis[:2], atol=1e-4)
    assert np.isnan(found[2]).all()


def test_it_carries_a_fit_through_a_stretch_that_one_camera_sees(act):
    act = act(45, turns=0.8)
    first, *others = act.views()
    views = [first, *(view.only(view.frame < 15) for view in others)]
    alone, helped = (act.errors(act.fit(each))[25:].mean() for each in (views, [*map(regressed, views)]))
    assert helped < min(0.12, 0.6 * alone)


def test_keypoint_files_are_regressed_as_they_are_read(act, tmp_path):
    paths = act(2).write(tmp_path)[0]
    (view,) = Recording.open(paths[:1]).sightings(None, LEARNED.reader, silent, REGRESS)
    np.testing.assert_array_equal(view.regressed, regressed(view).regressed)


def test_the_tracker_regresses_from_the_picture_and_the_cache_keeps_that(monkeypatch):
    from bodycast.demo import __file__ as beside

    still = open_footage(beside.replace(".py", ".png"))
    (view,) = watch([still], LEARNED.reader, silent, REGRESS)
    hips = view.keypoints[0, indices("blazepose", ["left_hip", "right_hip"])].mean(0)
    scale, *pelvis = view.regressed[0, CAMERA]
    assert np.linalg.norm(hips - pelvis) / scale < 0.12
    assert abs(view.regressed - regressed(view).regressed)[0, :72].max() > 0.01
    monkeypatch.delattr(regressor, "perceive")
    np.testing.assert_array_equal(
        watch([still], LEARNED.reader, silent, REGRESS)[0].regressed, view.regressed
    )
    other = Regressor(REGRESS.layers | {"last": 2 * REGRESS.layers["last"]}, REGRESS.body)
    assert len({cache.entry_for([b""], LEARNED.reader, each) for each in (None, REGRESS, other)}) == 3


def test_a_weights_folder_may_lack_the_regressor_but_not_hold_a_damaged_one(tmp_path):
    save_learned(LEARNED, tmp_path)
    assert load_learned(tmp_path).regressor is None
    save_regressor(REGRESS, tmp_path)
    assert load_learned(tmp_path).regressor.fingerprint == REGRESS.fingerprint
    (tmp_path / REGRESSOR).write_bytes((tmp_path / REGRESSOR).read_bytes()[:-9])
    with pytest.raises(BodycastError, match=r"regressor\.safetensors is damaged"):
        load_learned(tmp_path)
