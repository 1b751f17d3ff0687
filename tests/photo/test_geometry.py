import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from torch.nn import functional as F

from bodycast.photo import frustum, maps, placement
from bodycast.photo.crop import Crop
from bodycast.photo.relief import integrate
from bodycast.photo.scene import Scene
from bodycast.photo.solid.surface import extract, smooth_the_back
from bodycast.photo.solid.volume import Volume, refine_grid, without_flakes

seeds = st.integers(0, 2**32 - 1)


def balls(*spheres, size=64):
    index = np.moveaxis(np.indices((size,) * 3), 0, -1)
    return np.min([np.linalg.norm(index - centre, axis=-1) - radius for centre, radius in spheres], 0).astype(
        "f4"
    )


def solid(grid, cell=0.01):
    return trimesh.Trimesh(*extract(Volume(grid, np.zeros(3), cell)))


@given(seeds, st.floats(0, 0.6))
def test_the_frustum_can_be_undone(seed, perspective):
    points = np.random.default_rng(seed).uniform(-1, 1, (9, 3))
    np.testing.assert_allclose(
        frustum.from_frustum(frustum.to_frustum(points, perspective), perspective), points
    )


@given(st.integers(60, 1500), st.floats(0.2, 0.8), st.floats(0.2, 0.8))
def test_a_crop_puts_a_spot_where_it_says(size, x, y):
    mask, spot = np.zeros((size, size + 31), bool), np.zeros((size, size + 31), np.float32)
    mask[3:-5, 7:-9] = True
    column, row = int(x * size), int(y * size)
    spot[row, column] = 1
    crop = Crop.around(mask, (128, 96))
    found = ndimage.center_of_mass(crop.take(ndimage.gaussian_filter(spot, size / 40)))[::-1]
    expected = frustum.to_pixels((np.array([[column, row]]) - crop.centre) / crop.unit, crop.shape)[0]
    assert found == pytest.approx(expected, abs=0.1)


@given(seeds, st.floats(0, 1.5))
def test_any_grid_gives_one_closed_outward_solid(seed, smoothing):
    grid = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(14, 12, 10)), smoothing)
    mesh = solid(np.round(2 * (grid - np.median(grid)) / grid.std()).astype("f4") - (seed % 2) / 2)
    assert mesh.is_volume
    assert mesh.body_count == 1


def test_a_limb_is_joined_on_but_shards_and_cavities_go():
    body, limb, shard = ((20, 30, 30), 17), ((50, 30, 30), 7), ((56, 56, 56), 0.6)
    mesh = solid(np.maximum(balls(body, limb, shard), -balls(((20, 30, 30), 8))))
    assert mesh.body_count == 1
    np.testing.assert_allclose(mesh.bounds, [[0.13, 0.03, 0.13], [0.47, 0.57, 0.47]], atol=0.002)
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * (0.17**3 + 0.07**3), rel=0.01)


@given(seeds)
def test_the_sparse_grid_has_the_surface_of_the_dense_one(seed):
    rng = np.random.default_rng(seed)
    dense = torch.tensor(
        balls(*zip(rng.uniform(8, 40, (3, 3)), rng.uniform(1.5, 8, 3), strict=True), size=49)
    )
    asked = []

    def distance(index):
        asked.append(len(index))
        return dense[index.unbind(1)]

    sparse = refine_grid(distance, (dense < 2).any(2), 49, 2)
    assert torch.equal(sparse < 0, dense < 0)
    assert sum(asked) < dense.numel() / 5


def test_thin_layers_go_only_where_nobody_saw_them():
    grid = np.ones((1, 1, 60), np.float32)
    grid[..., 2:4] = grid[..., 15:40] = grid[..., 46:49] = -1
    kept = without_flakes(grid, np.array([[10]]), 6)
    assert np.flatnonzero(kept < 0).tolist() == [2, 3, *range(15, 40)]


def test_ripples_come_from_the_normals_and_steps_from_the_depth():
    x = torch.arange(96.0).expand(32, 96)
    step, ripples = 30.0 * (x > 47), 0.5 * torch.sin(x * 0.6)
    normals = torch.nn.functional.normalize(torch.stack([0.3 * torch.cos(x * 0.6), 0 * x, 0 * x - 1]), dim=0)
    assert (integrate(step, normals, torch.ones(32, 96)) - step - ripples).abs().mean() < 0.12


@given(st.floats(-30, 30), st.floats(-10, 10), st.floats(0, 0.4))
def test_a_tilted_camera_still_gives_an_upright_person(pitch, roll, perspective):
    world = np.array([[0, 0, 0], [0, 0, 1.8], [0.3, 0, 0.9], [-0.3, 0, 0.9]])
    level = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    camera = Rotation.from_euler("xz", [pitch, roll], degrees=True).as_matrix() @ level
    seen = frustum.to_frustum((world - [0, 0, 0.9]) @ camera.T, perspective)
    scene = Scene.from_vector(Scene(camera[:, 2], perspective, 1.8, 1).to_vector())
    np.testing.assert_allclose(placement.upright(seen, scene), world - [0, 0, 0.9], atol=1e-5)


def test_only_the_back_is_smoothed_and_it_does_not_shrink():
    bumps = 0.4 * np.sin(np.indices((64,) * 3)[:2]).sum(0, dtype="f4")
    points, faces = extract(Volume(balls(((32, 32, 32), 25)) + bumps, np.full(3, -32.0), 1))
    before, after = (np.linalg.norm(p, axis=1) for p in (points, smooth_the_back(points, faces, 6)))
    front, back = points[:, 2] < -20, points[:, 2] > 10
    np.testing.assert_array_equal(after[front], before[front])
    assert after[back].std() < before[back].std() / 3
    assert after[back].mean() == pytest.approx(25, abs=0.15)


def test_smoothing_keeps_the_vertices_of_a_thin_spike_apart():
    grid = balls(((32, 32, 20), 12))
    grid[32, 32, 20:60] = -0.2
    points, faces = extract(Volume(grid, np.zeros(3), 1 / 256))
    smooth = smooth_the_back(points, faces, 6)
    assert KDTree(smooth).query(smooth, 2)[0][:, 1].min() > 1e-5


@given(seeds, st.integers(0, 5))
def test_the_filters_equal_pooling(seed, reach):
    values, size = torch.randn(2, 3, 9, 14, generator=torch.Generator().manual_seed(seed)), 2 * reach + 1
    padded = F.pad(values, (reach,) * 4)
    torch.testing.assert_close(maps.box(values, size), F.avg_pool2d(padded, size, 1))
    torch.testing.assert_close(maps.grown(values, reach), F.max_pool2d(values, size, 1, reach))


@given(st.integers(1, 20), st.integers(0, 2))
def test_a_plane_is_exact_everywhere_in_a_refined_grid(rows, levels):
    shape, slope = (rows * 2**levels + 1, 9, 33), torch.tensor([0.1, -0.3, 0.9])
    grid = refine_grid(lambda cells: cells.float() @ slope - 9, torch.ones(shape[:2], dtype=bool), 33, levels)
    np.testing.assert_allclose(grid, np.moveaxis(np.indices(shape), 0, -1) @ slope.numpy() - 9, atol=1e-4)


@given(seeds)
def test_a_solid_that_reaches_the_grids_rim_is_closed(seed):
    centre = np.random.default_rng(seed).uniform(0, 15, 3)
    assert solid(balls((centre, 7), size=16)).is_volume
