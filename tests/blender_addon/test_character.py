from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from bodycast.body.kinematics import UPRIGHT, forward, skin
from bodycast.formats.meshes import write_mesh
from bodycast.formats.takes import write_take
from bodycast.formats.takes.reading import read_motion
from bodycast.mesh import Mesh, Rig, Texture
from bodycast.rigging.retarget import retarget
from bodycast.worker import flatten

COLOR = 200, 90, 30


@pytest.fixture
def add(bpy, addon):
    return lambda mesh, name="Ada": addon.character.add_character(bpy.context, name, flatten(mesh))


@pytest.fixture
def wall():
    """A 2 m square that faces -Y, as a person does."""
    vertices = np.array([[-1, 0, 0], [1, 0, 0], [1, 0, 2], [-1, 0, 2]], np.float32)
    return Mesh(vertices, np.array([[0, 1, 2], [0, 2, 3]], np.int32), np.full((4, 3), COLOR, np.uint8))


@pytest.fixture
def child(bodies, make_take):
    """The open body at two thirds of its size, in a contorted pose."""
    body = bodies["open"]
    sole = np.array([0, body.template[:, 1].min(), 0])
    vertices, joints = ((points - sole) @ UPRIGHT.T / 1.5 for points in (body.template, body.joint_template))
    rig = Rig(vertices, joints, body.weights, make_take(seed=5).poses[2], np.array([0.1, 0.2, 0.7]))
    return Mesh(skinned(rig, rig.pose, rig.pelvis), body.faces, np.zeros(vertices.shape, np.uint8), rig=rig)


def skinned(rig, pose, pelvis):
    joints = rig.rest_joints @ UPRIGHT
    bones = forward(joints, pose[None], pelvis[None] - joints[0])
    return skin(rig.rest_vertices @ UPRIGHT, rig.weights, joints, *bones)[0]


def expected(rig, path):
    """The vertices in each frame of a take's file."""
    shoes = rig.rest_vertices[rig.weights[:, [7, 8, 10, 11]].sum(1) > 0.5]
    poses, pelvis = retarget(read_motion(path), rig.rest_joints @ UPRIGHT, shoes @ UPRIGHT)
    return [skinned(rig, *frame) for frame in zip(poses, pelvis, strict=True)]


def apart(first, second):
    return max(KDTree(first).query(second)[0].max(), KDTree(second).query(first)[0].max())


def render(bpy, path):
    """The middle of the wall, under white light."""
    scene = bpy.context.scene
    for name in ("Cube", "Light"):
        bpy.data.objects.remove(bpy.data.objects[name])
    scene.camera.location, scene.camera.rotation_euler = (0, -2, 1), (np.pi / 2, 0, 0)
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = 1, 1, 1, 1
    scene.view_settings.view_transform = "Standard"
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 16, False
    scene.render.resolution_x = scene.render.resolution_y = 16
    scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
    with Image.open(path) as picture:
        return np.array(picture.convert("RGB"))


def test_it_is_smooth_and_the_only_selected_object(bpy, add, wall):
    assert bpy.context.selected_objects
    person = add(wall)
    assert bpy.context.selected_objects == [person]
    assert bpy.context.active_object == person
    assert [face.use_smooth for face in person.data.polygons] == [True, True]


@pytest.mark.parametrize(("system", "units"), [("METRIC", 200), ("IMPERIAL", 200), ("NONE", 2)])
def test_its_size_follows_the_unit_scale(bpy, add, wall, system, units):
    bpy.context.scene.unit_settings.scale_length = 0.01
    bpy.context.scene.unit_settings.system = system
    person = add(wall)
    assert person.dimensions.z == pytest.approx(units)
    assert tuple(person.scale) == (1, 1, 1)


def test_it_does_not_vanish_into_a_hidden_collection(bpy, add, child):
    bpy.context.view_layer.active_layer_collection.hide_viewport = True
    person = add(child)
    assert person.visible_get() and person.parent.visible_get()


def test_under_white_light_it_renders_in_the_photos_colours(bpy, add, wall, tmp_path):
    add(wall)
    np.testing.assert_allclose(render(bpy, tmp_path / "wall.png").mean((0, 1)), COLOR, atol=15)


def test_the_textures_survive_reopening_and_export(bpy, add, wall, tmp_path):
    corners = np.array([[COLOR, (30, 160, 60)], [(40, 60, 210), (128, 128, 128)]], np.uint8)
    uv = (wall.vertices[wall.faces][..., [0, 2]] * (1, -1) + (1, 2)) / 2
    flat = np.full((8, 8, 3), (128, 128, 255), np.uint8)
    add(replace(wall, texture=Texture(uv, corners.repeat(32, 0).repeat(16, 1), flat)))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "wall.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "wall.blend"))

    quarters = render(bpy, tmp_path / "wall.png").reshape(2, 8, 2, 8, 3)
    np.testing.assert_allclose(np.median(quarters, (1, 3)), corners, atol=15)
    normals = bpy.data.materials["Ada"].node_tree.nodes["Normal Map"]
    image = normals.inputs["Color"].links[0].from_node.image
    assert normals.outputs[0].is_linked and image.colorspace_settings.is_data
    np.testing.assert_allclose(image.pixels[:3], flat[0, 0] / 255, atol=1e-6)

    bpy.ops.export_scene.fbx(filepath=str(tmp_path / "wall.fbx"), path_mode="COPY", embed_textures=True)
    assert (tmp_path / "wall.fbx").read_bytes().count(b"\x89PNG") == 2


def test_it_stands_on_the_cursor_as_in_the_photo_and_rests_in_a_t_pose(bpy, add, child, posed):
    bpy.context.scene.unit_settings.scale_length, bpy.context.scene.cursor.location = 0.1, (10, 20, 30)
    person = add(child)
    assert bpy.context.active_object == person
    assert set(bpy.context.selected_objects) == {person, person.parent}
    np.testing.assert_allclose(posed(person, 1) / 10 - (1, 2, 3), child.vertices, atol=1e-4)
    person.parent.data.pose_position = "REST"
    np.testing.assert_allclose(posed(person, 1) / 10 - (1, 2, 3), child.rig.rest_vertices, atol=1e-4)


def test_the_backends_glb_has_the_same_two_poses(bpy, addon, child, posed, tmp_path):
    write_mesh(child, tmp_path / "ada.glb")
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "ada.glb"))
    person = bpy.data.objects["Person"]
    assert apart(posed(person, 1), child.vertices) < 1e-4
    person.find_armature().data.pose_position = "REST"
    assert apart(posed(person, 1), child.rig.rest_vertices) < 1e-4


def test_motion_from_a_file_then_from_the_scene_after_reopening(
    bpy, add, child, make_take, add_takes, posed, tmp_path
):
    scene = bpy.context.scene
    scene.frame_start, scene.cursor.location = 11, (1, 2, 3)
    takes = {"first": make_take(range(7, 19), fps=48), "second": make_take(range(5), fps=24, seed=2)}
    for name, take in takes.items():
        write_take(take, tmp_path / f"{name}.npz")
    add_takes(takes["second"])
    person = add(child)
    assert bpy.ops.bodycast.apply_motion(filepath=str(tmp_path / "first.npz")) == {"FINISHED"}
    for index, vertices in enumerate(expected(child.rig, tmp_path / "first.npz")):
        np.testing.assert_allclose(posed(person, 11 + index / 2) - (1, 2, 3), vertices, atol=1e-3)

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "ada.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "ada.blend"))
    bpy.data.objects["Person"].hide_viewport = True
    before = [len(blocks) for blocks in (bpy.data.scenes, bpy.data.objects, bpy.data.armatures)]
    assert bpy.ops.bodycast.apply_motion(take="Person") == {"FINISHED"}
    assert [len(blocks) for blocks in (bpy.data.scenes, bpy.data.objects, bpy.data.armatures)] == before
    for index, vertices in enumerate(expected(child.rig, tmp_path / "second.npz")):
        np.testing.assert_allclose(
            posed(bpy.data.objects["Ada"], 11 + index) - (1, 2, 3), vertices, atol=1e-3
        )
    assert bpy.data.actions["first"].use_fake_user


@pytest.mark.parametrize("kind", ["gltf", "fbx"])
def test_the_moving_character_exports(bpy, add, child, make_take, posed, tmp_path, kind):
    write_take(make_take(range(3), fps=24), tmp_path / "take.npz")
    bpy.context.scene.frame_end, bpy.context.scene.cursor.location = 3, (1, 2, 3)
    person = add(child)
    bpy.ops.bodycast.apply_motion(filepath=str(tmp_path / "take.npz"))
    frames = [posed(person, frame) for frame in (1, 2, 3)]
    path = str(tmp_path / {"gltf": "ada.glb", "fbx": "ada.fbx"}[kind])
    getattr(bpy.ops.export_scene, kind)(filepath=path, use_selection=True)
    bpy.ops.wm.read_homefile()
    getattr(bpy.ops.import_scene, kind)(filepath=path)
    start = bpy.data.objects["Ada Rig"].animation_data.action.frame_range[0]
    for index, vertices in enumerate(frames):
        assert apart(posed(bpy.data.objects["Ada"], start + index), vertices) < 1e-3


def test_a_bad_source_leaves_the_character_as_it_was(bpy, add, child, posed, tmp_path):
    assert not bpy.ops.bodycast.apply_motion.poll()
    person = add(child)
    np.savez(tmp_path / "shape.npz", betas=np.zeros(16))
    with pytest.raises(RuntimeError, match="it has no poses"):
        bpy.ops.bodycast.apply_motion(filepath=str(tmp_path / "shape.npz"))
    with pytest.raises(RuntimeError, match="Cube is not another animated armature"):
        bpy.ops.bodycast.apply_motion(take="Cube")
    np.testing.assert_allclose(posed(person, 1), child.vertices, atol=1e-4)
