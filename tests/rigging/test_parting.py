from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from bodycast.body.kinematics import JOINT
from bodycast.photo.solid.lattice import Lattice
from bodycast.photo.solid.parting import part_limbs
from bodycast.photo.solid.surface import bridge, extract, is_closed
from bodycast.photo.solid.volume import Volume
from bodycast.rigging.healing import heal
from bodycast.rigging.parts import _minimum_cut


def cell_of(volume, point):
    return ((point - volume.origin) / volume.cell)[[1, 0, 2]].round().astype(int)


def pieces_at(volume, y):
    """In a level slice."""
    row = volume.distances[cell_of(volume, np.array([0, y, 0]))[0]]
    return ndimage.label(row < 0, np.ones((3, 3)))[1]


def change_from_the_camera(before, after):
    """The share of the person's columns whose front moved by more than two cells."""
    old, new = (volume.distances < 0 for volume in (before, after))
    moved = (np.abs(old.argmax(2) - new.argmax(2)) > 2) | (old.any(2) != new.any(2))
    return moved.sum() / old.any(2).sum()


@pytest.mark.parametrize(("skirt", "legs"), [(False, 2), (True, 1)])
def test_arms_and_trouser_legs_come_apart_but_a_skirt_stays_whole(dolls, skirt, legs):
    body = dolls.at_attention
    solid = dolls.solid(body, skirt)
    parted = part_limbs(deepcopy(solid), body, 0)
    elbows, knees = body.bones[1][[JOINT["left_elbow"], JOINT["left_knee"]], 1]
    assert [pieces_at(solid, y) for y in (elbows, knees - 0.15)] == [1, 1]
    assert [pieces_at(parted, y) for y in (elbows, knees - 0.15)] == [3, legs]
    assert change_from_the_camera(solid, parted) < 0.08


def test_a_loose_forearm_is_joined_to_its_own_arm_and_a_thread_is_cut(dolls):
    body = dolls.body(collar=(0, 0, -0.3), shoulder=(0, 0, -1.1))
    solid, joints = dolls.solid(body), body.bones[1]
    elbow, wrist, hip = (cell_of(solid, joints[JOINT[f"left_{name}"]]) for name in ("elbow", "wrist", "hip"))
    solid.distances[elbow[0] : elbow[0] + 9, elbow[1] - 6 :] = 2
    bridge(solid.distances, wrist.astype(float), hip.astype(float), 1)
    parted = part_limbs(deepcopy(solid), body, 0)

    assert ndimage.label(parted.distances < 0)[0][*wrist] == ndimage.label(parted.distances < 0)[0][*hip]
    below = ndimage.label(parted.distances[elbow[0] - 5 :] < 0, np.ones((3, 3, 3)))[0]
    assert below[wrist[0] - elbow[0] + 5, *wrist[1:]] == below[0, *elbow[1:]] > 0
    assert below[wrist[0] - elbow[0] + 5, *wrist[1:]] != below[hip[0] - elbow[0] + 5, *hip[1:]]


@pytest.mark.parametrize(("stride", "seed"), [(2, 0), (3, 0), (5, 0), (5, 1)])
def test_a_ragged_cut_leaves_no_thread(stride, seed):
    volume = Volume(np.full((16 * stride,) * 3, 3, np.float32), np.zeros(3), 0.012 / stride)
    volume.distances[(slice(2 * stride, -2 * stride),) * 3] = -9
    lattice = Lattice(volume, 0, 1, stride)
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=lattice.distances.shape), 1)
    sides, count = np.sign(lattice.cells.sum(1) - 25 + 40 * noise[*lattice.cells.T]), len(lattice.cells)
    lattice.cut(sides, np.full(count, -lattice.step), np.full(count, 0.001))
    pieces = ndimage.label(volume.distances < 0, np.ones((3, 3, 3)))[0]
    assert 0 < pieces[(3 * stride,) * 3] != pieces[(-3 * stride,) * 3] > 0


def test_legs_that_pass_through_each_other_both_stay_whole(dolls):
    body = dolls.body(left_hip=(0.02, 0, -0.24), right_hip=(0, 0, 0.24))
    parted = part_limbs(dolls.solid(body), body, 0)
    knees, ankles = body.bones[1][[JOINT["left_knee"], JOINT["left_ankle"]], 1]
    top, bottom = (cell_of(parted, np.array([0, y, 0]))[0] for y in (knees, ankles))
    legs, count = ndimage.label(parted.distances[top:bottom] < 0, np.ones((3, 3, 3)))
    assert count == 2
    assert min((legs == leg).sum((1, 2)).min() for leg in (1, 2)) * parted.cell**2 > 0.002


def test_an_arm_that_was_fitted_through_the_chest_is_not_carved_out_of_it(dolls):
    solid = dolls.solid(dolls.body())
    wrong = dolls.body(left_collar=(0, 0, -0.3), left_shoulder=(0, -0.1, -1.8), left_elbow=(0, 0, 0.4))
    waist = cell_of(solid, wrong.bones[1][JOINT["left_wrist"]])[0]
    rows = slice(waist - 15, waist)
    np.testing.assert_array_equal(
        part_limbs(deepcopy(solid), wrong, 0).distances[rows] < 0, solid.distances[rows] < 0
    )


@pytest.mark.parametrize(("resolution", "shift"), [(32, 0), (112, 0.1), (112, 3)])
def test_a_coarse_grid_or_a_body_that_is_far_off_still_gives_the_solid(dolls, resolution, shift):
    body = dolls.at_attention
    solid, wrong = dolls.solid(body, resolution=resolution), replace(body, pelvis=body.pelvis + shift)
    parted = part_limbs(deepcopy(solid), wrong, 0.2)
    assert (parted.distances < 0).sum() > 0.8 * (solid.distances < 0).sum()
    points, faces = extract(parted)
    assert is_closed(faces)
    assert np.percentile(np.abs(heal(points, faces, wrong, 0.2) - points), 90) < 0.02


def test_the_ghost_of_an_arm_is_smoothed_off_the_back_and_nothing_else_is(dolls):
    body = dolls.body(left_shoulder=(0, -1.2, -0.7), left_elbow=(0, -1.7, 0))
    solid, (x, y, z) = dolls.solid(body), body.bones[1][JOINT["left_wrist"]]
    assert abs(x) < 0.1 and z < -0.17
    tips = []
    for row in y, y + 0.2:
        at = cell_of(solid, np.array([x, row, 0]))
        at[2] = np.flatnonzero(solid.distances[at[0], at[1]] < 0).max()
        bridge(solid.distances, at.astype(float), at + np.array([0, 0, 1.0]), 1.5)
        tips.append(solid.origin + (at[[1, 0, 2]] + (0, 0, 2.5)) * solid.cell)
    points, faces = extract(solid)
    shifts = points - heal(points, faces, body, 0)
    ghost, button = (shifts[np.linalg.norm(points - tip, axis=1).argmin(), 2] for tip in tips)
    assert ghost > 0.008 and abs(button) < 1e-6


@settings(max_examples=20)
@given(st.integers(0, 999))
def test_no_choice_beats_the_minimum_cut(seed):
    random = np.random.default_rng(seed)
    pairs = np.array(np.triu_indices(7, 1))[:, random.random(21) < 0.4]
    costs, gains = random.random(pairs.shape[1]), random.normal(size=7)

    def worth(chosen):
        return gains @ chosen - costs @ (chosen[pairs[0]] != chosen[pairs[1]])

    best = max(worth(np.array(chosen)) for chosen in np.ndindex((2,) * 7))
    assert worth(_minimum_cut(pairs, costs, gains)) == pytest.approx(best, abs=1e-3)
