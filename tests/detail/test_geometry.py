"""The maths of the detail, on shapes for which the truth is known."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from bodycast.detail.carving import carve
from bodycast.detail.close_ups import tiles
from bodycast.detail.grids import fronts, grown, lattice
from bodycast.detail.hand_shape import Hand
from bodycast.detail.hands import settle_hand, write_hand
from bodycast.detail.splitting import split
from bodycast.mesh import vertex_normals
from bodycast.photo import frustum
from bodycast.photo.solid.surface import extract, is_closed
from bodycast.photo.solid.volume import Volume

SEEDS = st.integers(0, 2**32 - 1)


def solid(distance, low, high, cell):
    shape = np.ceil(np.subtract(high, low) / cell).astype(int)[[1, 0, 2]]
    volume = Volume(np.zeros(shape, np.float32), np.array(low, float), cell)
    volume.distances[...] = distance(lattice(volume)) / cell
    return volume


def box(points, centre, half):
    return (np.abs(points - centre) - half).max(-1)


def distances_at(volume, points):
    x, y, z = np.rint((points - volume.origin) / volume.cell).astype(int).T
    return volume.distances[y, x, z]


@given(SEEDS, st.floats(0, 1), st.floats(0, 0.35))
def test_splitting_keeps_a_ball_closed_and_round(seed, share, shortest):
    ball = trimesh.creation.icosphere(2)
    chosen = np.random.default_rng(seed).random(len(ball.vertices)) < share
    points, faces = split(*[np.array(ball.vertices)] * 2, np.array(ball.faces), chosen, shortest)
    halved = chosen[ball.edges_unique].all(1) & (ball.edges_unique_length > shortest)
    assert len(points) == len(ball.vertices) + halved.sum()
    assert is_closed(faces)
    assert np.array_equal(points[: len(ball.vertices)], ball.vertices)
    assert np.allclose(np.linalg.norm(points, axis=1), 1, atol=0.002)
    assert trimesh.Trimesh(points, faces).volume >= ball.volume - 1e-9


@given(SEEDS, st.integers(1, 60), st.floats(0.2, 1.5))
def test_tiles_leave_no_point_out(seed, count, side):
    points = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    assert (sum(window.weights(points) for window in tiles(points, side)) > 0).all()


def lookup(points, normals):
    return lambda some, _: normals[KDTree(points).query(some)[1]]


@pytest.mark.parametrize("perspective", [0, 0.5])
def test_carving_recovers_ripples_and_moves_nothing_in_the_photo(perspective):
    points, faces = extract(
        solid(lambda p: box(p, [0, 0.8, 0], 0.1), [-0.12, 0.68, -0.12], [0.12, 0.92, 0.12], 0.004)
    )
    front = (points[:, 2] < -0.099) & (box(points, [0, 0.8, -0.1], 0.06) < 0)
    ripples = 0.003 * np.sin(points[:, 1] * 2 * np.pi / 0.04)
    rippled = points + np.outer(ripples * (points[:, 2] < -0.099), [0, 0, 1])
    wanted = vertex_normals(frustum.from_frustum(rippled, perspective), faces)
    carved = carve(points, faces, lookup(points, wanted), np.full(len(points), 0.025), perspective, 0.004, 1)
    assert np.abs(carved - rippled)[front].max() < 0.0008
    assert np.array_equal(carved[:, :2], points[:, :2])
    assert np.array_equal(carved[points[:, 2] > 0.099], points[points[:, 2] > 0.099])


def test_carving_does_not_push_a_sheet_through_its_back():
    sheet = solid(
        lambda p: box(p, 0, np.array([0.1, 0.1, 0.005])), [-0.12, -0.12, -0.022], [0.12, 0.12, 0.02], 0.004
    )
    points, faces = extract(sheet)
    slopes = 0.5 * np.sin(points[:, 0] * 2 * np.pi / 0.2)
    wanted = np.column_stack([slopes, 0 * slopes, 0 * slopes - 1]) / np.hypot(1, slopes)[:, None]
    carved = carve(points, faces, lookup(points, wanted), np.full(len(points), 0.1), 0, 0.004, 1)
    front = carved[(points[:, 2] < -0.004) & (box(points, 0, 0.09) < 0), 2]
    assert front.min() < -0.012
    assert front.max() < 0.005


def spread_hand():
    """Flat and pointing down, with its wrist at the origin."""
    joints = [[0, 0, 0], *(np.outer([0.035, 0.065, 0.095, 0.12], [-0.75, 0.66, 0]))]
    for angle in np.radians([-21, -7, 7, 21]):
        joints += list(np.outer([0.085, 0.12, 0.143, 0.162], [np.sin(angle), np.cos(angle), 0]))
    return Hand.of(np.array(joints, float), 1.7)


@pytest.mark.parametrize("rests", [False, True])
def test_a_mitten_becomes_five_fingers_clear_of_what_it_rests_on(rests):
    def mitten(p):
        arm = np.minimum(
            box(p, [0, -0.05, 0.3], [0.025, 0.08, 0.018]), box(p, [-0.01, 0.09, 0.3], [0.06, 0.07, 0.018])
        )
        return np.minimum(arm, box(p, [0, 0.13, 0.365], [0.16, 0.1, 0.05])) if rests else arm

    volume = solid(mitten, [-0.18, -0.15, 0.22], [0.18, 0.26, 0.44], 0.0035)
    hand = settle_hand(volume, spread_hand())
    write_hand(volume, hand)
    tips = hand.joints[8::4]
    assert np.abs(hand.joints[:, 2] - 0.297).max() < 0.008
    assert (distances_at(volume, hand.joints) < 0).all()
    assert (distances_at(volume, (tips[1:] + tips[:-1]) / 2) > 0).all()
    assert (fronts(volume, hand.joints[7::4])[1] < 0.025).all()
    assert distances_at(volume, np.array([[0, -0.1, 0.3]])) < 0
    assert (distances_at(volume, tips + np.array([0, 0, 0.05])) < 0).tolist() == [rests] * 4


def test_no_hand_is_put_where_there_is_no_solid():
    volume = solid(lambda p: box(p, [0.3, 0, 0], 0.05), [-0.2, -0.1, -0.1], [0.4, 0.2, 0.1], 0.01)
    assert settle_hand(volume, spread_hand()) is None


@given(SEEDS)
def test_a_grown_volume_holds_the_same_solid(seed):
    volume = solid(lambda p: box(p, 0, [0.3, 0.2, 0.1]), [-0.45] * 3, [0.5, 0.6, 0.7], 0.1)
    low, high = np.sort(np.random.default_rng(seed).uniform(-1, 1, (2, 3)), 0)
    larger = grown(volume, low, high)
    assert np.allclose(
        lattice(larger)[larger.distances < 0], lattice(volume)[volume.distances < 0], atol=1e-5
    )
    assert (larger.origin <= low + 1e-6).all()
    assert (lattice(larger)[-1, -1, -1] >= high - 1e-5).all()
