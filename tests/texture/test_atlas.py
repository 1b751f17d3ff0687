"""The face budget, the UV layout and the maps."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from bodycast.errors import BodycastError
from bodycast.formats.meshes import write_mesh
from bodycast.geometry.raster import cover, sample, signed_areas
from bodycast.geometry.reduction import reduced, thinned
from bodycast.geometry.surface import Surface
from bodycast.mesh import Mesh, vertex_normals
from bodycast.photo.solid.surface import extract, is_closed
from bodycast.photo.solid.volume import Volume
from bodycast.rigging import Statue
from bodycast.texture import painted
from bodycast.texture.packing import packed

BUDGET = 3000


@pytest.fixture(scope="module")
def wrinkled(model):
    waves = 0.003 * np.sin(model.vertices @ [[90, 0], [0, 90], [60, -60]]).sum(1, keepdims=True)
    return replace(model, vertices=model.vertices + waves * vertex_normals(model.vertices, model.faces))


@pytest.fixture(scope="module")
def light(wrinkled):
    return painted(
        Statue.of(wrinkled.vertices, wrinkled.faces, wrinkled.body, BUDGET), [wrinkled.sight()], True
    )


@pytest.fixture(scope="module")
def dense(model):
    """With as many faces as a default grid gives."""
    vertices, faces = trimesh.remesh.subdivide(model.vertices, model.faces)
    return replace(model, vertices=vertices.astype(np.float32), faces=faces)


@pytest.fixture(scope="module")
def sharp(model):
    """A larger photo with a fine grain."""
    sight = model.sight(density=650)
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 40, sight.mask.shape), 0.8)
    return replace(sight, rgb=(sight.rgb + grain[..., None]).clip(0, 255).astype(np.uint8))


@pytest.fixture(scope="module")
def heavy(dense, sharp):
    statue = Statue.of(dense.vertices, dense.faces, dense.body)
    assert len(statue.working.light.faces) < len(dense.faces) / 5
    return painted(statue, [sharp], True)


@settings(max_examples=12)
@given(seed=st.integers(0, 2**32 - 1), share=st.floats(0.1, 0.9))
def test_a_sponge_stays_closed_within_any_budget(model, seed, share):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(14,) * 3), 1.2).astype(
        np.float32
    )
    full = Surface(*extract(Volume(noise / noise.std(), np.zeros(3), 0.02)))
    budget = max(int(share * len(full.faces)), 200)
    light = reduced(full, model.body, budget).light
    welded = trimesh.Trimesh(light.vertices, light.faces)
    assert (
        len(light.faces) <= budget
        and is_closed(light.faces)
        and welded.is_watertight
        and welded.body_count == 1
    )
    assert len(np.unique(light.faces)) == len(light.vertices)


@pytest.mark.parametrize("grain", [1.0, 2.5])
def test_a_dense_sponge_is_thinned_and_stays_closed(model, grain):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(int(42 * grain**0.4),) * 3), grain)
    full = Surface(*extract(Volume((noise / noise.std()).astype(np.float32), np.zeros(3), 0.01)))
    rough = thinned(full, model.body)
    assert len(rough.light.faces) < len(full.faces) / 2 and is_closed(rough.light.faces)
    assert trimesh.Trimesh(rough.light.vertices, rough.light.faces, process=False).body_count == 1
    assert np.median(np.linalg.norm(rough.spread(rough.light.vertices) - full.vertices, axis=1)) < 0.003


def test_a_budget_that_cannot_be_met_is_named(model):
    ring = trimesh.creation.torus(1, 0.3)
    with pytest.raises(BodycastError, match="only 8 faces"):
        reduced(Surface(np.array(ring.vertices), np.array(ring.faces)), model.body, 8)


def test_the_budget_is_used_and_favours_the_head(wrinkled, light):
    assert 0.95 * BUDGET < len(light.faces) <= BUDGET and is_closed(light.faces)
    assert np.quantile(KDTree(wrinkled.vertices).query(light.vertices)[0], 0.99) < 0.012
    assert np.mean(light.vertices[:, 2] > 1.48) > 1.3 * np.mean(wrinkled.vertices[:, 2] > 1.48)


@pytest.mark.parametrize("name", ["light", "heavy"])
def test_charts_are_large_the_right_way_up_and_apart(request, name):
    mesh = request.getfixturevalue(name)
    uv = mesh.texture.uv
    assert uv.min() >= 0 and uv.max() <= 1
    assert np.mean(signed_areas(uv) < 0) > 0.999
    layers = np.bincount(cover(uv * 1024, (1024, 1024)).pixels, minlength=1024**2).reshape(1024, 1024)
    assert np.mean(layers > 1) < 2e-4 and np.mean(layers > 0) > 0.45
    sizes = np.sort(np.bincount(ndimage.label(layers)[0].ravel())[1:])[::-1]
    assert sizes[:24].sum() > 0.98 * sizes.sum() and sizes[0] < 0.2 * sizes.sum()


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32 - 1), count=st.integers(1, 150))
def test_packed_triangles_keep_their_gutters(seed, count):
    random = np.random.default_rng(seed)
    flat = random.normal(size=(count, 3, 2)) @ [1, 1j] * random.lognormal(0, 2, (count, 1))
    uv = packed(flat, np.arange(count))
    assert uv.min() > 0 and uv.max() < 1
    rims = np.linspace(uv, np.roll(uv, 1, 1), 100).transpose(1, 0, 2, 3).reshape(-1, 2)
    pairs = KDTree(rims).query_pairs(0.002, output_type="ndarray") // 300
    assert np.array_equal(*pairs.T)
    assert np.bincount(cover(uv * 128, (128, 128)).pixels, minlength=1).max() <= 1


def test_the_texture_keeps_the_photos_grain_and_agrees_with_the_vertices(dense, sharp, heavy):
    model = dense
    assert np.array_equal(heavy.faces, model.faces) and heavy.texture.normal_map is None
    color, normals = heavy.texture.color, vertex_normals(model.vertices, model.faces)
    read = sample(color, heavy.texture.uv.reshape(-1, 2) * len(color) - 0.5).astype(float)
    corners = model.faces.ravel()
    assert np.quantile(np.abs(read - heavy.colors[corners]), 0.99) < 15
    thighs = (normals[corners, 1] < -0.8) & (np.abs(model.vertices[corners, 2] - 0.5) < 0.2)
    photo = sample(sharp.rgb, sharp.project(model.vertices[corners[thighs]])[:, :2])
    assert np.std(read[thighs] - photo) < 0.2 * np.std(photo[:, 0])


def test_blender_shades_the_light_mesh_like_the_full_one(wrinkled, light, tmp_path):
    bpy = pytest.importorskip("bpy", reason="needs Blender's module")

    def normals(mesh, name):
        write_mesh(mesh, tmp_path / name)
        bpy.ops.wm.read_factory_settings(use_empty=True)
        bpy.ops.import_scene.gltf(filepath=str(tmp_path / name))
        tree, scene = bpy.data.materials[0].node_tree, bpy.context.scene
        links = tree.nodes["Principled BSDF"].inputs["Normal"].links
        source = links[0].from_socket if links else tree.nodes.new("ShaderNodeNewGeometry").outputs["Normal"]
        tree.links.new(source, tree.nodes["Material Output"].inputs["Surface"])
        bpy.ops.object.camera_add(location=(0, 3, 1.2), rotation=(np.pi / 2, 0, np.pi))
        scene.camera, scene.render.engine = bpy.context.object, "CYCLES"
        scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 0.22
        scene.cycles.samples, scene.cycles.use_denoising = 1, False
        scene.render.resolution_x = scene.render.resolution_y = 48
        scene.render.image_settings.file_format, scene.render.filepath = (
            "OPEN_EXR",
            str(tmp_path / "normals.exr"),
        )
        bpy.ops.render.render(write_still=True)
        return np.array(bpy.data.images.load(scene.render.filepath).pixels).reshape(-1, 4)[:, :3].clip(0)

    full = normals(Mesh(wrinkled.vertices, wrinkled.faces, wrinkled.colors.astype(np.uint8)), "full.glb")
    lost = np.abs(normals(replace(light, texture=None), "plain.glb") - full).mean()
    assert np.abs(normals(light, "baked.glb") - full).mean() < 0.4 * lost
    bpy.ops.wm.read_factory_settings()
