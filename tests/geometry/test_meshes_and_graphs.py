"""Merging vertices, cutting seams, diffusing values and drawing triangles."""

import numpy as np
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from bodycast.geometry.graphs import averaging, diffused, edge_graph
from bodycast.geometry.merging import merged
from bodycast.geometry.raster import cover
from bodycast.geometry.surface import split

SEEDS = st.integers(0, 2**32 - 1)
BALL = trimesh.creation.icosphere(3)


def test_two_bands_round_a_ball_do_not_cut_it_in_two():
    heights, parents = BALL.vertices[:, 2], np.arange(len(BALL.vertices))
    for band in (heights >= 0) & (heights < 0.4), (heights < 0) & (heights > -0.4):
        parents[band] = band.argmax()
    numbers, faces, _ = merged(np.array(BALL.faces), parents)
    ball = trimesh.Trimesh(np.zeros((numbers.max() + 1, 3)), faces, process=False)
    assert ball.is_watertight and ball.body_count == 1


@settings(max_examples=20)
@given(SEEDS, st.sampled_from([1, 3]))
def test_corners_share_a_copy_just_where_they_share_a_vertex_and_a_group(seed, columns):
    groups = np.random.default_rng(seed).integers(-2, 2, (len(BALL.faces), columns)) << 40
    faces, sources, own = split(np.array(BALL.faces), groups)
    assert np.array_equal(sources[faces], BALL.faces) and (own[faces] == groups).all()
    assert len(set(zip(sources, own, strict=True))) == len(sources)


@settings(max_examples=20)
@given(SEEDS, st.integers(0, 150))
def test_diffusing_gives_what_all_the_rounds_would(seed, rounds):
    random, count = np.random.default_rng(seed), len(BALL.vertices)
    step = 0.999 * averaging(edge_graph(np.array(BALL.faces), count))
    values = expected = BALL.vertices + random.normal(0, 0.1, (count, 3))
    pull = random.normal(0, 0.01, (count, 3))
    for _ in range(rounds):
        expected = step @ expected + pull
    assert np.abs(diffused(step, values, rounds, pull) - expected).max() < 0.03


@settings(max_examples=20)
@given(SEEDS, st.booleans())
def test_triangles_that_tile_a_picture_cover_each_pixel_once(seed, whole):
    vertices, faces = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]]), [[0, 1, 2], [0, 2, 3]]
    for _ in range(6):
        vertices, faces = trimesh.remesh.subdivide(vertices, np.array(faces))
    points = 128 * vertices[:, :2] - 9 + np.random.default_rng(seed).uniform(-0.4, 0.4, (len(vertices), 2))
    points = points.round() if whole else points
    covered = cover(points[faces], (90, 110))
    assert np.array_equal(np.sort(covered.pixels), np.arange(90 * 110))
    assert np.allclose(covered.spread(points, faces), np.c_[np.divmod(covered.pixels, 110)[::-1]], atol=1e-4)
