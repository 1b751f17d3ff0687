from dataclasses import replace

import numpy as np
import pytest

from bodycast.motion.people.association import find_subjects

FPS = 30
TIMES = np.arange(90) / FPS


def only(view, rows):
    return replace(
        view, frame=view.frame[rows], keypoints=view.keypoints[rows], confidence=view.confidence[rows]
    )


def everywhere(people, times=TIMES, views=4):
    return np.ones((people, len(times), views), bool)


@pytest.mark.parametrize("cameras", [2, 3, 4, 32])
@pytest.mark.parametrize("frames", [1, 40])
def test_three_people_are_told_apart(ring, cameras, frames):
    stage, times = ring(cameras), TIMES[:frames]
    ways = ((-1.5, 0), (1.5, 0.2)), ((1.2, -0.7), (-1.2, -0.4)), ((0.3, 1.5), (0.2, -1))
    people = [stage.walker(times, *way, size=1.1 - 0.15 * i, phase=2 * i) for i, way in enumerate(ways)]
    subjects = find_subjects(stage.cameras, stage.film(people), FPS)
    who = [stage.identities(subject) for subject in subjects]
    assert sorted(ids.max() for ids in who) == [0, 1, 2]
    for ids in who:
        assert len(ids) == frames
        assert (ids == ids.max()).mean() > 0.97


def test_identity_survives_hidden_crossings(ring):
    stage = ring()
    people = [stage.walker(TIMES, (-2, 0.2), (2, 0.2)), stage.walker(TIMES, (2, -0.2), (-2, -0.2), phase=1)]
    shown = stage.rng.random((2, 90, 4)) > 0.1
    shown[:, 38:52] = False
    subjects = find_subjects(stage.cameras, stage.film(people, shown=shown), FPS)
    assert sorted(np.unique(stage.identities(subject)).tolist() for subject in subjects) == [[-1, 0], [-1, 1]]
    assert [len(subject.frames) for subject in subjects] == [90, 90]


def test_bystanders_come_later_or_not_at_all(ring):
    stage = ring()
    near, brief, lone = (0.7 * stage.cameras[0].centre[::2], (0, -1.5), (-1.5, 1.5))
    others = [stage.walker(TIMES, at, np.add(at, 0.1), phase=2, stride=0.1) for at in (near, brief, lone)]
    shown = everywhere(4)
    shown[1, :, [1, 3]] = shown[2, 20:] = shown[3, :, 1:] = False
    subjects = find_subjects(stage.cameras, stage.film([stage.walker(TIMES), *others], shown=shown), FPS)
    assert [stage.identities(subject).max() for subject in subjects] == [0, 2, 1]


def test_a_large_bystander_in_two_views_comes_after_a_child_in_all(ring):
    stage = ring()
    corner = 0.4 * (stage.cameras[0].centre + stage.cameras[1].centre)[::2]
    shown = everywhere(2)
    shown[1, :, 2:] = shown[0, 75:] = False
    people = stage.walker(TIMES, size=0.6), stage.walker(TIMES, corner / 2, corner / 2 + 0.1, phase=2)
    subjects = find_subjects(stage.cameras, stage.film(people, 0.005, shown), FPS)
    assert [stage.identities(subject).max() for subject in subjects] == [0, 1]


def test_unit_origin_and_axes_do_not_matter(ring):
    stage = ring()
    views = stage.film([stage.walker(TIMES), stage.walker(TIMES, (1, 1), (-1, 1), 0.8, 2)])
    moved = [
        replace(c, rotation=c.rotation[:, [1, 2, 0]], translation=1000 * c.to_local(np.array([90, 0, 700])))
        for c in stage.cameras
    ]
    for one, other in zip(*(find_subjects(rig, views, FPS) for rig in (stage.cameras, moved)), strict=True):
        assert np.array_equal(one.keypoints, other.keypoints)


def test_gaps_absences_and_frames_with_one_view(ring):
    stage, times = ring(), np.arange(240) / FPS
    shown = everywhere(1, times)
    shown[0, :10] = shown[0, 40:65] = shown[0, 100:170] = shown[0, 230:] = shown[0, 200:, 1:] = False
    (subject,) = find_subjects(stage.cameras, stage.film([stage.walker(times)], shown=shown), FPS)
    assert subject.frames.tolist() == [*range(10, 100), *range(170, 230)]
    assert np.array_equal(subject.rows >= 0, shown[0, subject.frames])
    assert np.array_equal(subject.confidence.any(-1), shown[0, subject.frames])


def test_whoever_returns_is_known_by_their_build(ring):
    stage, times = ring(), np.arange(200) / FPS
    people = [stage.walker(times), stage.walker(times, (-1.5, 0.1), (1.5, 0.1), size=0.88)]
    shown = everywhere(2, times)
    shown[0, 60:140] = shown[1, :75] = shown[1, 125:] = False
    subjects = find_subjects(stage.cameras, stage.film(people, shown=shown), FPS)
    assert [len(subject.frames) for subject in subjects] == [120, 50]


def test_duplicates_fragments_and_upper_bodies(ring):
    stage = ring()
    views = stage.film([stage.walker(TIMES)])
    for index in (0, 1):
        views[index] = twice = only(views[index], np.repeat(np.arange(90), 2))
        twice.keypoints[::2] += stage.rng.normal(0, 4, (90, 17, 2))
        twice.confidence[::2, stage.rng.integers(5, 17) :] = 0
    views[2].confidence[:, 11:] = views[3].confidence[:, 9:] = 0
    (subject,) = find_subjects(stage.cameras, views, FPS)
    assert np.array_equal(subject.rows, np.arange(90)[:, None] * [2, 2, 1, 1] + [1, 1, 0, 0])


@pytest.mark.parametrize("shift", [0, -0.51, 0.51])
def test_other_frame_rates_are_brought_to_the_first_camera(ring, shift):
    stage, fine = ring(), np.arange(-200, 1200) / 300
    walker = stage.walker(fine)
    ticks = 200 + round(300 * shift) + np.delete(np.arange(0, 800, 12), 30)
    views = [replace(view, times=TIMES) for view in stage.film([walker[200:1100:10]], noise=0)]
    truth = views[1].keypoints
    slow = stage.swapped(stage.film([walker[ticks]], noise=0)[1], [20])
    views[1] = replace(slow, times=fine[ticks])
    (subject,) = find_subjects(stage.cameras, views, FPS)
    during = (fine[ticks[0]] <= TIMES) & (fine[ticks[-1]] >= TIMES)
    assert abs(subject.keypoints[during, 1] - truth[during]).max() < 4
    assert (subject.rows[:, 1] >= 0).sum() <= during.sum() + 2


def test_views_of_different_lengths(ring):
    stage = ring()
    views = stage.film([stage.walker(TIMES)])
    views[0], views[1] = (replace(only(views[v], slice(n)), count=n) for v, n in ((0, 60), (1, 20)))
    (subject,) = find_subjects(stage.cameras, views, FPS)
    assert (subject.rows >= 0).sum(0).tolist() == [60, 20, 60, 60]


def test_nobody(ring):
    stage = ring()
    views = stage.film([stage.walker(TIMES)])
    empty = [only(view, slice(0)) for view in views]
    specks = [replace(view, keypoints=0 * view.keypoints) for view in views]
    noise = [replace(view, keypoints=stage.rng.uniform(0, 1000, view.keypoints.shape)) for view in views]
    for seen in (empty, [views[0], *empty[1:]], specks, noise):
        assert find_subjects(stage.cameras, seen, FPS) == []


def test_a_wrong_camera_does_not_spoil_the_others(ring):
    stage = ring()
    views = stage.film([stage.walker(TIMES), stage.walker(TIMES, (1, 1), (-1, 1), 0.8, 2)])
    subjects = find_subjects(stage.turned(0, (0, 6, 0)), views, FPS)
    assert len(subjects) == 2
    for person, subject in enumerate(subjects):
        assert (stage.identities(subject)[:, 1:] == person).mean() > 0.98
