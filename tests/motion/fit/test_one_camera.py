"""A fit from one camera or one still."""

from dataclasses import replace

import numpy as np
import pytest

from bodycast.body.kinematics import JOINT
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.motion.monocular import fit_single
from bodycast.motion.people.company import follow_people
from bodycast.motion.weights import load_learned
from bodycast.motion.world import moved

BODY, LEARNED = read_body(), load_learned()


def fit(view, camera, body=BODY, learned=LEARNED, **options):
    return fit_single(view, camera, 30, body, learned, **options)


def pose_error(act, take):
    """Metres about the pelvis, in the camera's axes."""
    misses = take.cameras[0].to_local(take.joints) - act.cameras[0].to_local(act.joints[take.frames])
    return np.linalg.norm(misses - misses[:, :1], axis=2).mean()


def together(*views):
    order = np.argsort(np.concatenate([view.frame for view in views]), kind="stable")
    names = "frame", "keypoints", "confidence"
    return replace(views[0], **{n: np.concatenate([vars(view)[n] for view in views])[order] for n in names})


def test_a_calibrated_camera_keeps_its_world_and_the_distance_is_steady(act):
    act = act(45, turns=0.6, stride=0.3)
    (take,) = fit(act.views()[0], act.cameras[0], height=float(np.ptp(BODY.template[:, 1])))
    np.testing.assert_allclose(take.cameras[0].centre, act.cameras[0].centre, atol=1e-9)
    assert pose_error(act, take) < 0.06 and take.residuals[0] < 6
    astray = take.joints[:, 0] - act.motion.pelvis
    assert abs(astray).mean(0).max() < 0.1 and abs(np.diff(astray, 2, axis=0)).mean() < 0.004


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("world", ["none", "millimetres"])
def test_otherwise_the_person_is_stood_on_the_floor_however_the_camera_is_rolled(act, count, world):
    act = act(count, stride=0.05)
    view = act.views()[0]
    rolled = replace(view, keypoints=view.keypoints[..., ::-1] * [-1, 1] + [1080, 0], size=(1080, 1920))
    inputs = (
        (rolled, None) if world == "none" else (view, moved(act.cameras, 1000, np.eye(3), np.zeros(3))[0])
    )
    (take,) = fit(*inputs, height=1.9)
    assert take.height == pytest.approx(1.9, abs=0.01) and len(take.frames) == count
    assert abs(take.vertices(0)[:, 2].min()) < 0.05
    rise = take.joints[:, JOINT["neck"]] - take.joints[:, [JOINT["left_ankle"], JOINT["right_ankle"]]].mean(1)
    assert (rise[:, 2] / np.linalg.norm(rise, axis=1)).min() > np.cos(np.radians(8))


def test_another_body_takes_the_pose_and_has_its_shape_fitted_afresh(act):
    act = act(12)
    other = replace(
        BODY, name="smpl", shape_dirs=-BODY.shape_dirs[..., 2::-1], joint_dirs=-BODY.joint_dirs[..., 2::-1]
    )
    (take,) = fit(act.views()[0], act.cameras[0], other)
    assert take.shape.shape == (3,) and pose_error(act, take) < 0.07


def test_people_are_followed_through_gaps_and_numbered_by_size(act):
    act = act(60)
    near = act.views()[0]
    far = replace(near, keypoints=0.5 * near.keypoints[::-1])
    view = together(near.only((near.frame < 20) | (near.frame > 32)), far)
    first, second = follow_people(act.cameras[0], view, 30)
    assert (first.rows >= 0).sum() == 47 and len(first.frames) == len(second.frames) == 60
    np.testing.assert_array_equal(second.keypoints[:, 0], far.keypoints)
    takes = fit(view, None, person=None)
    assert len(takes) == 2 and max(take.residuals[0] for take in takes) < 8
    with pytest.raises(BodycastError, match="no person 3: the camera saw 2"):
        fit(view, None, person=3)


def test_the_floor_tells_a_small_person_from_a_distant_one(act):
    tall, small = act(8, stride=0), act(8, stride=0, shape=[1.3])
    small.motion.pelvis[:] += [0, 1.3, 0]
    for each in tall, small:
        each.motion.pelvis[:, 2] = (
            BODY.rest_joints(each.shape)[0, 1] - BODY.rest_vertices(each.shape)[:, 1].min()
        )
    takes = fit(together(tall.views()[0], small.views()[0]), tall.cameras[0], person=None)
    for take, each in zip(takes, (tall, small), strict=True):
        assert take.height == pytest.approx(np.ptp(BODY.rest_vertices(each.shape)[:, 1]), abs=0.06)
        assert abs(take.vertices(0)[:, 2].min()) < 0.05


def test_legs_out_of_the_picture_stay_calm(act):
    view = act(20, turns=0.05, stride=0).views()[0]
    waist = np.median(view.keypoints[:, 11, 1]) - 40
    (take,) = fit(replace(view, confidence=view.confidence * (view.keypoints[..., 1] < waist)), None)
    assert abs(take.poses[:, [JOINT["left_knee"], JOINT["right_hip"]]]).max() < 0.15 and take.residuals[0] < 8


def test_what_cannot_be_fitted_is_refused(act):
    view = act(3).views()[0]
    with pytest.raises(BodycastError, match=r"needs regressor\.safetensors"):
        fit(view, None, learned=replace(LEARNED, regressor=None))
    for little in view.only(slice(0, 0)), replace(view, confidence=view.confidence * (np.arange(26) < 5)):
        with pytest.raises(BodycastError, match="too little of anybody"):
            fit(little, None)
