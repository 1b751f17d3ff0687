"""Known motions through the whole fit."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from bodycast.body.kinematics import JOINT, UPRIGHT, to_matrices
from bodycast.detect.crops import Region
from bodycast.detect.sightings import Silhouette
from bodycast.detect.skeletons import SKELETONS, mirrored
from bodycast.errors import BodycastError
from bodycast.formats.calibration import turned
from bodycast.formats.calibration.sizes import scaled
from bodycast.motion.arranging import Shot, turn_to_fit
from bodycast.motion.overlay import draw
from bodycast.motion.world import moved


def largest_turn(take):
    """Radians from one frame to the next, over all joints."""
    rotations = to_matrices(take.poses)
    return np.arccos(((rotations[1:] * rotations[:-1]).sum((2, 3)).min() - 1) / 2)


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_every_skeleton_gives_the_motion_and_the_height(act, skeleton):
    known = act(20, shape=[1, -1, 0.5])
    take = known.fit(known.views(skeleton=skeleton))
    assert known.errors(take).mean() < 0.012
    assert take.height == pytest.approx(np.ptp(take.body.rest_vertices(known.shape)[:, 1]), abs=0.03)
    assert (take.residuals < 4).all()


def test_a_long_spin_has_no_seam_between_turns_or_windows(act):
    known = act(300, turns=5)
    take = known.fit()
    assert known.errors(take).mean(1).max() < 0.025
    assert largest_turn(take) < 0.3


def test_swaps_a_bad_view_outliers_and_a_gap_change_little(act):
    known, rng = act(60), np.random.default_rng(1)
    views = known.views()
    views[0].keypoints[10:25] = views[0].keypoints[10:25, mirrored("halpe26")]
    views[1].keypoints[:] += rng.normal(0, 20, views[1].keypoints.shape)
    wild = rng.random(views[2].confidence.shape) < 0.05
    views[2].keypoints[wild] = rng.uniform(0, 1000, (wild.sum(), 2))
    kept = abs(np.arange(60) - 40) > 2
    views = [
        replace(v, frame=v.frame[kept], keypoints=v.keypoints[kept], confidence=v.confidence[kept])
        for v in views
    ]
    take = known.fit(views)
    assert take.frames.tolist() == list(range(60))
    assert known.errors(take).mean() < 0.016 and known.errors(take).max() < 0.08
    assert take.residuals.argmax() == 1


@pytest.mark.parametrize("hidden", ["knee ankle toe heel", "hip knee ankle toe heel"])
def test_unseen_legs_stand_still(act, hidden):
    known = act(40)
    views = known.views()
    for view in views:
        view.confidence[:, [name.endswith(tuple(hidden.split())) for name in SKELETONS["halpe26"]]] = 0
    take = known.fit(views)
    legs = take.poses[:, [JOINT[name] for name in ("left_hip", "right_hip", "left_knee", "right_knee")]]
    assert abs(legs).max() < 0.1
    assert known.errors(take)[:, :6].mean() < 0.02


def test_feet_stay_on_a_platform_and_leave_it_for_a_jump(act):
    known, time = act(70, turns=0, stride=0), np.arange(70) / 30
    known.motion.pelvis[:, 2] += 0.3 + np.maximum(0.3 - 4.9 * (time - 1.2) ** 2, 0)
    take = known.fit(known.views(noise=5))
    ankle, true = take.joints[:, JOINT["left_ankle"]], known.joints[:, JOINT["left_ankle"]]
    assert np.ptp(ankle[:25], axis=0).max() < 0.003 and np.ptp(ankle[-22:], axis=0).max() < 0.003
    np.testing.assert_allclose([ankle[0, 2], ankle[:, 2].max()], [true[0, 2], true[:, 2].max()], atol=0.02)


@pytest.mark.parametrize("girth", [-0.015, 0.035])
def test_silhouettes_give_the_girth(act, girth):
    import trimesh

    known = act(3)
    plain = known.fit()
    mesh = trimesh.Trimesh(plain.vertices(1), plain.body.faces, process=False)
    dressed, views = mesh.vertices + girth * mesh.vertex_normals, known.views()
    for view, camera in zip(views, known.cameras, strict=True):
        small = scaled(camera, (640, 360), 1 / 3)
        picture = draw(np.zeros((360, 640, 3), np.uint8), small, [(dressed, mesh.faces, np.full(3, 255))])
        mask = cv2.morphologyEx(picture[:, 140:500, 0], cv2.MORPH_CLOSE, np.ones((3, 3))) > 0
        view.silhouettes[1] = Silhouette(Region(959.5, 539.5, 1080), mask)
    volume = trimesh.Trimesh(known.fit(views).vertices(1), mesh.faces).volume
    assert (volume / mesh.volume - 1) * np.sign(girth) > 0.15


def test_one_still_for_each_camera_is_enough(act):
    known = act(1)
    assert known.errors(known.fit()).mean() < 0.015


@pytest.mark.parametrize(("scale", "turn"), [(1000, np.eye(3)), (100, UPRIGHT), (1, UPRIGHT.T)])
def test_metric_worlds_keep_their_origin_and_get_z_up(act, scale, turn):
    known = act(10)
    take = known.fit(cameras=moved(known.cameras, scale, turn, np.zeros(3)), units="unknown")
    assert known.errors(take).mean() < 0.012
    np.testing.assert_allclose(take.cameras[0].centre, known.cameras[0].centre, atol=1e-6)


def test_somebody_lying_down_does_not_tip_the_world(act):
    known = act(10, turns=0, stride=0)
    known.motion.facing[:], known.motion.pelvis[:, 2] = np.eye(3), 0.12
    assert known.errors(known.fit()).mean() < 0.02


def test_an_arbitrary_world_is_scaled_by_the_height_and_stood_on_the_floor(act):
    known = act(20, stride=0, shape=[1])
    true = np.ptp(known.fit().body.rest_vertices(known.shape)[:, 1])
    cameras = moved(known.cameras, 7.3, to_matrices(np.array([1, 2, 0.3])), np.array([5, 1, 2]))
    take = known.fit(cameras=cameras, units="arbitrary", height=true)
    assert take.height == pytest.approx(true, abs=0.005)
    assert take.vertices(0)[:, 2].min() == pytest.approx(0, abs=0.02)
    assert take.vertices(0)[:, 2].max() == pytest.approx(true, abs=0.04)
    apart = [np.linalg.norm(rig[0].centre - rig[2].centre) for rig in (take.cameras, known.cameras)]
    assert apart[0] == pytest.approx(apart[1], rel=0.02)


def test_a_camera_that_was_knocked_is_named_and_left_out(act, caplog):
    known, knock = act(30), to_matrices(np.array([0.08, 0.03, 0]))
    cameras = [*known.cameras]
    cameras[2] = replace(
        cameras[2], rotation=knock @ cameras[2].rotation, translation=knock @ cameras[2].translation
    )
    take = known.fit(cameras=cameras)
    assert "calibration of cam3 disagrees" in caplog.text
    assert known.errors(take).mean() < 0.012 and take.residuals[2] > 50
    with pytest.raises(BodycastError, match="do not show the same person"):
        known.fit(known.views()[1:3], cameras[1:3])


def test_sideways_footage_turns_its_camera_the_right_way(act):
    known = act(5)
    stated = known.cameras
    known.cameras = [
        turned(camera, quarters) for camera, quarters in zip(stated, (1, 0, -1, -1), strict=True)
    ]
    found = turn_to_fit(
        [Shot(v, None, v.size, camera) for v, camera in zip(known.views(), stated, strict=True)]
    )
    np.testing.assert_allclose([c.rotation for c in found], [c.rotation for c in known.cameras])


def test_somebody_beside_the_camera_is_not_folded_into_its_overlay(act):
    known = act(1)
    take, camera = known.fit(), scaled(known.cameras[0], (640, 360), 1 / 3)
    vertices, empty = take.vertices(0), np.zeros((360, 640, 3), np.uint8)
    beside = vertices + 8 * camera.rotation[0]
    assert (abs(camera.project(beside) - (320, 180)) < (320, 180)).all(1).any()
    drawn = [draw(empty, camera, [(each, take.body.faces, np.full(3, 255))]) for each in (vertices, beside)]
    assert drawn[0].any() and not drawn[1].any()


def test_a_calibration_that_is_off_for_every_camera_is_not_taken_in_silence(act, caplog):
    known = act(20)

    def knocked(size):
        turns = to_matrices(size * np.array([[1, 0, 0], [-1, 0, 0], [0.3, 0, 0], [-0.3, 0, 0]]))
        return [
            replace(c, rotation=t @ c.rotation, translation=t @ c.translation)
            for c, t in zip(known.cameras, turns, strict=True)
        ]

    known.fit()
    assert not caplog.text
    known.fit(cameras=knocked(0.022))
    assert "The views miss each other" in caplog.text
    with pytest.raises(BodycastError, match="do not show the same person"):
        known.fit(cameras=knocked(0.25))
