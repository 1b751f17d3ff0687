from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bodycast.motion.people.association import find_subjects
from bodycast.motion.people.flips import cheapest_flips

TIMES = np.arange(60) / 30
PARTS = ["", "knee ankle", "hip knee ankle", "elbow wrist", "shoulder elbow wrist"]


def wrong_share(stage, clean, views):
    """Of the keypoints that are not where they were, unless the twins nearly coincide."""
    (subject,) = find_subjects(stage.cameras, views, 30)
    return (abs(subject.keypoints - np.stack([view.keypoints for view in clean], 1)).max(-1) > 25).mean()


@pytest.mark.parametrize("cameras", [2, 4, 9])
def test_clean_keypoints_are_left_alone(ring, cameras):
    stage = ring(cameras)
    views = stage.film([stage.walker(TIMES, stride=0.8)])
    assert wrong_share(stage, views, views) == 0


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(
    ("cameras", "swapped"), [(2, [0]), (2, [1]), (4, [2]), (4, [0, 1]), (4, [0, 1, 2, 3])]
)
def test_a_stretch_is_mended(ring, cameras, swapped, part):
    stage = ring(cameras)
    clean = stage.film([stage.walker(TIMES, (-1, -1), (1, 1))], noise=0.01)
    views = [stage.swapped(v, range(21, 33), part) if i in swapped else v for i, v in enumerate(clean)]
    assert wrong_share(stage, clean, views) < 0.003


@pytest.mark.parametrize("frames", [1, 60])
def test_a_back_read_as_a_front_throughout(ring, frames):
    stage = ring()
    clean = stage.film([stage.walker(TIMES[:frames], (0, 0), (0.3, 1))], noise=0.005)
    views = [*clean[:2], stage.swapped(clean[2], range(frames)), clean[3]]
    (subject,) = find_subjects(stage.cameras, views, 30)
    assert np.array_equal(subject.keypoints[:, 2], clean[2].keypoints)
    assert np.array_equal(subject.confidence[:, 2], clean[2].confidence)


@given(st.integers(1, 7), st.integers(0, 2**32 - 1))
def test_flips_are_the_cheapest(count, seed):
    rng = np.random.default_rng(seed)
    costs, edges = rng.normal(size=count), rng.normal(size=count - 1)
    cheapest = min(product([False, True], repeat=count), key=lambda f: costs @ f + edges @ np.diff(f))
    assert tuple(cheapest_flips(costs[:, None], edges[:, None])[:, 0]) == cheapest
