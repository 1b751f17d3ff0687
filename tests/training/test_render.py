import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bodycast.photo import frustum
from bodycast.photo.scene import Scene
from bodycast.vectors import dot, unit
from bodycast_training.people.figure import Material, merge, part
from bodycast_training.people.library import Library
from bodycast_training.photo import metrics
from bodycast_training.photo.generate import person_samples
from bodycast_training.render.camera import aim
from bodycast_training.render.raster import Rasteriser
from bodycast_training.render.samples import Sample
from bodycast_training.render.solid import Solid
from bodycast_training.render.studio import Shoot, Studio
from bodycast_training.rotations import tilt

SHAPE = 256, 192


def ball(radius):
    sphere = trimesh.creation.icosphere(4, radius)
    return part(sphere.vertices, sphere.faces, Material("scan"))


@pytest.fixture(scope="module")
def studio(assets):
    return Studio(Library([assets]))


def test_signed_distance_ignores_a_hidden_inner_layer():
    solid = Solid(Rasteriser(merge([ball(0.3), ball(0.26)], None)))
    points = solid.training_points(np.random.default_rng(0), 3000)
    expected = (np.linalg.norm(points, axis=1) - 0.3).clip(-0.08, 0.08)
    error = np.abs(solid.signed_distance(points) - expected)
    assert error.mean() < 0.001
    assert error.max() < 0.01


def test_transparent_texels_are_holes():
    texture = np.full((8, 8, 4), 255, np.uint8)
    texture[:, 4:, 3] = 0
    corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    card = part(corners, np.array([[0, 1, 2], [0, 2, 3]]), Material("hair", texture), uv=corners[:, :2])
    hit = Rasteriser(card).draw(corners * 40, (40, 40))[1]
    assert (hit[:, :19] >= 0).all()
    assert (hit[:, 22:] < 0).all()


@given(st.floats(-180, 180), st.floats(-30, 30), st.floats(2, 50))
def test_the_camera_frames_its_subject_and_knows_which_way_is_up(yaw, pitch, distance):
    subject = np.random.default_rng(0).uniform([-0.3, 0, -0.2], [0.3, 1.8, 0.2], (300, 3))
    camera = aim(subject, SHAPE, yaw, pitch, distance=distance)
    y = camera.project(subject)[:, 1]
    assert [y.min(), y.max()] == pytest.approx([-frustum.FILL, frustum.FILL], abs=0.01)
    assert camera.rotation[1:, 1] == pytest.approx(
        -np.array([np.cos(np.radians(pitch)), np.sin(np.radians(pitch))])
    )


def test_the_labels_of_a_sample_agree_with_each_other(studio):
    rng = np.random.default_rng(1)
    shoot = Shoot(studio, studio.cast(rng, held_out=True), rng, everyday=True)
    sample = shoot.photograph(aim(shoot.solid.points, SHAPE, 30), SHAPE, rng)
    depths = sample.dense(sample.depths).astype(float)
    down, across = np.gradient(depths[..., 0] * SHAPE[0] / 2)
    from_depth = unit(np.dstack([across, down, -np.ones(SHAPE)]))
    inner = ndimage.binary_erosion(sample.mask, iterations=2)
    assert np.median(dot(from_depth, sample.dense(sample.normals) / 127)[inner]) > 0.95

    points = sample.points.astype(float)
    solid = points[points[:, 3] < -0.01]
    columns, rows = frustum.to_pixels(solid, SHAPE).round().astype(int).T
    front, back = depths[rows, columns].T
    assert ((front < solid[:, 2]) & (solid[:, 2] < back)).mean() > 0.99
    assert Scene.from_vector(sample.scene).height == pytest.approx(shoot.height, rel=1e-4)


def test_a_seed_fixes_the_samples_and_a_file_keeps_them(studio, tmp_path):
    first, again, other = (next(person_samples(studio, SHAPE, seed, 0, True)) for seed in (3, 3, 4))
    first.save(tmp_path / "0.safetensors")
    for name, values in vars(Sample.load(tmp_path / "0.safetensors")).items():
        np.testing.assert_array_equal(values, getattr(again, name))
    assert not np.array_equal(first.mask, other.mask)


def test_chamfer_is_the_gap_between_nested_spheres():
    rng = np.random.default_rng(0)
    inner, outer = (metrics.sample_surface(b.vertices, b.faces, rng) for b in (ball(0.3), ball(0.31)))
    assert metrics.chamfer(inner, outer) == pytest.approx(0.01, rel=0.04)


def test_alignment_undoes_a_rigid_motion():
    fixed = np.random.default_rng(0).normal(size=(2000, 3)) * [0.2, 0.5, 0.1]
    moving = fixed @ tilt(5, -8, 4).T + [1, 2, 3]
    rotation, shift = metrics.align(moving, fixed)
    np.testing.assert_allclose(moving @ rotation.T + shift, fixed, atol=1e-6)
