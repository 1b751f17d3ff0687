from dataclasses import replace

import numpy as np
import pytest

from bodycast.motion.subject import Subject
from bodycast.motion.triangulation import centres_of, directions, intersect, robust_triangulation

TIMES = np.arange(40) / 30


def filmed(stage, noise):
    truth = stage.walker(TIMES)
    views = stage.film([truth], noise)
    columns = zip(*((view.keypoints, view.confidence, view.frame) for view in views), strict=True)
    return truth, Subject(np.arange(len(truth)), *(np.stack(column, 1) for column in columns))


@pytest.mark.parametrize(("cameras", "wrong"), [(3, 1), (4, 1), (5, 2), (12, 2)])
def test_wrong_views_are_outvoted(ring, cameras, wrong):
    stage = ring(cameras)
    truth, subject = filmed(stage, 0.005)
    bad = stage.rng.random(subject.confidence.shape).argsort(1) < wrong
    angle = stage.rng.uniform(0, 2 * np.pi, bad.sum())
    subject.keypoints[bad] += 150 * np.c_[np.cos(angle), np.sin(angle)]
    points, inliers = robust_triangulation(stage.cameras, subject)
    assert np.percentile(np.linalg.norm(points - truth, axis=-1), 90) < 0.04
    assert (inliers == ~bad).mean() > 0.95


def test_clean_keypoints_lose_nothing_in_any_unit(ring):
    stage = ring()
    truth, subject = filmed(stage, 0.015)
    rays = np.stack(
        [directions(camera, subject.keypoints[:, v]) for v, camera in enumerate(stage.cameras)], 2
    )
    plain = intersect(centres_of(stage.cameras), rays, subject.confidence.swapaxes(1, 2))
    in_millimetres = [replace(camera, translation=1000 * camera.translation) for camera in stage.cameras]
    points, inliers = robust_triangulation(in_millimetres, subject)
    errors = [np.linalg.norm(found - truth, axis=-1).mean() for found in (points / 1000, plain)]
    assert errors[0] < 1.05 * errors[1]
    assert inliers.mean() > 0.99


def test_a_point_is_unknown_unless_two_views_agree(ring):
    stage = ring(2)
    _, subject = filmed(stage, 0.005)
    subject.confidence[0] = subject.confidence[1, 0] = 0
    subject.keypoints[2, 0, :, 1] += 200
    points, inliers = robust_triangulation(stage.cameras, subject)
    assert np.isnan(points[:3]).all() and not inliers[:3].any()
    assert np.isfinite(points[3:]).all() and inliers[3:].all()
