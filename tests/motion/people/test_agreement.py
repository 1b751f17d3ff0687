import numpy as np
import pytest

from bodycast.formats.calibration import match_cameras, read_calibration
from bodycast.formats.openpose import read_openpose
from bodycast.motion.people.agreement import AGREEING, disagreeing, mismatch
from bodycast.motion.people.association import find_subjects
from bodycast.motion.people.matching import across_views
from bodycast.motion.timeline import sample_figures

TIMES = np.arange(90) / 30


@pytest.mark.parametrize("degrees", [(3, 0, 0), (0, 3, 0), (20, 20, 0), (0, 0, 90), (0, 170, 0)])
@pytest.mark.parametrize("cameras", [4, 12])
def test_a_turned_camera_is_named(ring, cameras, degrees):
    stage = ring(cameras)
    views = stage.film([stage.walker(TIMES), stage.walker(TIMES, (1, 1), (1, 1.2), 0.9, 2)], noise=0.02)
    assert disagreeing(stage.cameras, views, 30) == []
    for index in (0, 3):
        assert disagreeing(stage.turned(index, degrees), views, 30) == [index]


@pytest.mark.parametrize("frames", [1, 90])
def test_exchanged_files_are_named(ring, frames):
    stage = ring(5)
    views = stage.film([stage.walker(TIMES[:frames], (-0.6, 0.3))])
    views[1], views[2] = views[2], views[1]
    assert disagreeing(stage.cameras, views, 30) == [1, 2]


@pytest.mark.parametrize("bystander", [False, True])
def test_a_camera_that_misses_the_subject_is_not_blamed(ring, bystander):
    stage = ring()
    shown = np.zeros((2, 90, 4), bool)
    shown[0, :, :3], shown[1, :, 3] = True, bystander
    views = stage.film([stage.walker(TIMES), stage.walker(TIMES, (1, 1), (1, 1.2), phase=2)], shown=shown)
    assert disagreeing(stage.cameras, views, 30) == []


@pytest.mark.parametrize("cameras", [2, 4])
def test_mismatch_finds_the_right_turn(ring, cameras):
    stage = ring(cameras)
    views = stage.film([stage.walker(TIMES)], noise=0.02)
    right, *wrong = (mismatch(stage.turned(1, (0, 0, 90 * turns)), views) for turns in range(4))
    assert right < AGREEING < min(wrong)


def test_nobody_is_no_evidence(ring):
    stage = ring()
    views = stage.film([stage.walker(TIMES)], shown=np.zeros((1, 90, 4), bool))
    assert disagreeing(stage.cameras, views, 30) == []
    assert mismatch(stage.cameras, views) > AGREEING


@pytest.mark.parametrize(("take", "seen"), [("balance", [4, 2]), ("two_people", [4, 4, 2])])
def test_real_footage(shared_data, take, seen):
    folder = shared_data / "footage" / take
    paths = sorted((folder / "openpose_body25b").iterdir())
    cameras = match_cameras(read_calibration(folder / "Calib_qualisys.toml"), paths, [None] * 4)
    views = [read_openpose(path, "body25b") for path in paths]
    subjects = find_subjects(cameras, views, 60)
    assert [(subject.rows >= 0).sum() / 100 for subject in subjects] == pytest.approx(seen, abs=0.03)
    assert disagreeing(cameras, views, 60) == []
    assert disagreeing(cameras, [*views[:2], views[3], views[2]], 60) == [2, 3]


@pytest.mark.parametrize(("count", "least", "most"), [(4, 3, 3), (16, 15, 15), (64, 14, 18)])
def test_a_view_is_compared_with_all_others_or_in_a_large_rig_with_a_fixed_number(ring, count, least, most):
    stage = ring(count)
    figures = sample_figures(stage.cameras, stage.film([stage.walker(np.arange(3) / 30)]), 3)
    a, b = across_views(figures, count, np.full(len(figures), count))
    assert (a.frame == b.frame).all() and (a.view < b.view).all()
    assert len({*zip(a.frame, a.view, b.view, strict=True)}) == len(a)
    assert least <= 2 * len(a) / len(figures) <= most
