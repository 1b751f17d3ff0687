from dataclasses import replace

import numpy as np
import pytest

from bodycast.errors import BodycastError
from bodycast.formats.calibration import match_cameras, read_calibration
from bodycast.formats.openpose import read_openpose
from bodycast.motion.sync import synchronise

calibrated_or_not = pytest.mark.parametrize("calibrated", [True, False])


def offsets(views, cameras=None, fps=30):
    return synchronise(views, [], fps, cameras or None).offsets


@calibrated_or_not
@pytest.mark.parametrize(
    ("starts", "seconds", "people"),
    [((0.5, 0, 0.21, 0.37), 1.5, 1), ((20, 0.01), 30, 1), ((1, 0, 2.52), 5, 3), ((0.07, 0, 0, 0), 2, 1)],
)
def test_offsets_are_found_to_a_fraction_of_a_frame(ring, shoot, calibrated, starts, seconds, people):
    stage = ring(len(starts))
    stage.cameras = stage.turned(1, (0, 0, 90))
    views, truth = shoot(stage, starts, seconds, [30, 25, 60, 24][: len(starts)], people)
    assert offsets(views, calibrated and stage.cameras) == pytest.approx(truth, abs=0.4 / 30)


def test_a_large_rig_needs_only_some_of_its_pairs(ring, shoot):
    stage = ring(11)
    views, truth = shoot(stage, stage.rng.uniform(0, 1, 11), 3)
    assert offsets(views, stage.cameras) == pytest.approx(truth, abs=0.3 / 30)


def test_cameras_that_face_each_other(ring, shoot):
    views, truth = shoot(ring(), (0.6, 0, 0), 3)
    assert offsets(views[::2]) == pytest.approx(truth[::2], abs=0.5 / 30)


@calibrated_or_not
@pytest.mark.parametrize("pace", [None, 1, 0])
@pytest.mark.parametrize(("cameras", "seconds", "noise"), [(2, 4, 0.02), (4, 2, 0.005), (3, 1 / 30, 0.01)])
def test_clips_in_sync_stay_exactly_so(ring, shoot, calibrated, pace, cameras, seconds, noise):
    stage = ring(cameras)
    views = shoot(stage, [0] * cameras, seconds, pace=pace, noise=noise)[0]
    timing = synchronise(
        [replace(v, times=None) for v in views], [], 30, stage.cameras if calibrated else None
    )
    assert timing.offsets == [0] * cameras
    assert all(new.keypoints is old.keypoints for new, old in zip(timing.views, views, strict=True))


def test_only_the_late_camera_moves_and_a_second_pass_keeps_it_there(ring, shoot):
    stage = ring()
    views, truth = shoot(stage, (0, 0, 0.45, 0), 3)
    views[3] = views[3].only(slice(0))
    first = synchronise(views, [], 30)
    for found in first.offsets, offsets(first.views, stage.cameras):
        assert found == [0, 0, pytest.approx(truth[2], abs=0.3 / 30), 0]


def test_a_wrong_calibration_is_not_taken_for_a_wrong_time(ring, shoot):
    stage = ring()
    views, truth = shoot(stage, (0, 0.4, 0, 0.8), 3)
    assert offsets(views, stage.turned(1, (8, 0, 0))) == pytest.approx(truth, abs=0.5 / 30)


@calibrated_or_not
@pytest.mark.parametrize("stranger", [0, 2])
def test_a_clip_of_another_event_is_named(ring, shoot, caplog, calibrated, stranger):
    stage = ring(3)
    views, truth = shoot(stage, (0, 0.3, 0.9), 4)
    views[stranger] = shoot(stage, (0, 0, 0), 4, pace=1.7)[0][stranger]
    timing = synchronise(views, [], 30, stage.cameras if calibrated else None)
    assert timing.kept == [view for view in range(3) if view != stranger]
    assert timing.offsets == pytest.approx(truth[timing.kept] - truth[timing.kept[0]], abs=0.5 / 30)
    (warning,) = caplog.messages
    assert warning.startswith(f"cam{stranger} ") and "another event" in warning
    with pytest.raises(BodycastError, match=r"cam2 cannot be synchronised with cam0: .*another event"):
        synchronise(views[::2], [], 30)


def test_calibrated_views_that_share_only_a_part_of_the_action_are_kept(ring, shoot):
    stage = ring(2)
    (first, second), other = shoot(stage, (0, 0), 6)[0], shoot(stage, (0, 0), 6, pace=1.7)[0][1]
    keypoints = np.where(second.frame[:, None, None] < 45, second.keypoints, other.keypoints)
    assert offsets([first, replace(second, keypoints=keypoints)], stage.cameras) == [0, 0]


def test_one_view_is_only_evenly_spaced(ring, shoot):
    (view,) = synchronise(shoot(ring(1), [0], 2, [20])[0], [], 30).views
    assert view.times == pytest.approx(np.arange(view.count) / 30) and view.count in (59, 60)


def test_motion_that_repeats_exactly_is_not_guessed_at(ring, shoot):
    views = shoot(ring(2), (0, 1.3), 12, pace=1)[0]
    with pytest.raises(BodycastError, match="several offsets"):
        synchronise(views, [], 30)


@pytest.mark.parametrize("take", ["balance", "two_people"])
@calibrated_or_not
def test_real_footage(shared_data, take, calibrated):
    folder = shared_data / "footage" / take
    paths = sorted((folder / "openpose_body25b").iterdir())
    cameras = calibrated and match_cameras(
        read_calibration(folder / "Calib_qualisys.toml"), paths, [None] * 4
    )
    views = [read_openpose(path, "body25b") for path in paths]
    assert offsets(views, cameras, 60) == [0] * 4
    starts = np.array([10, 0, 21, 6])
    views = [view.only(view.frame >= start) for view, start in zip(views, starts, strict=True)]
    views = [replace(v, frame=v.frame - n, count=100 - n) for v, n in zip(views, starts, strict=True)]
    assert offsets(views, cameras, 60) == pytest.approx((starts - 10) / 60, abs=1 / 60)
