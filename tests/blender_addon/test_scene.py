import numpy as np
import pytest
from PIL import Image

COLOR = 200, 90, 30


@pytest.fixture
def add_wall(bpy, addon):
    """Adds a 2 m square that faces -Y, as a person does."""
    vertices = np.array([[-1, 0, 0], [1, 0, 0], [1, 0, 2], [-1, 0, 2]], np.float32)
    faces, colors = np.array([[0, 1, 2], [0, 2, 3]], np.int32), np.full((4, 3), COLOR, np.uint8)
    return lambda: addon.scene.add_person(bpy.context, "Wall", vertices, faces, colors)


def test_it_is_smooth_and_the_only_selected_object(bpy, add_wall):
    assert bpy.context.selected_objects
    wall = add_wall()
    assert bpy.context.selected_objects == [wall]
    assert bpy.context.active_object == wall
    assert [face.use_smooth for face in wall.data.polygons] == [True, True]


@pytest.mark.parametrize(("system", "units"), [("METRIC", 200), ("IMPERIAL", 200), ("NONE", 2)])
def test_its_size_follows_the_unit_scale(bpy, add_wall, system, units):
    bpy.context.scene.unit_settings.scale_length = 0.01
    bpy.context.scene.unit_settings.system = system
    wall = add_wall()
    assert wall.dimensions.z == pytest.approx(units)
    assert tuple(wall.scale) == (1, 1, 1)


def test_it_does_not_vanish_into_a_hidden_collection(bpy, add_wall):
    bpy.context.layer_collection.hide_viewport = True
    assert add_wall().visible_get()


def test_under_white_light_it_renders_in_the_photos_colours(bpy, add_wall, tmp_path):
    scene = bpy.context.scene
    for name in ("Cube", "Light"):
        bpy.data.objects.remove(bpy.data.objects[name])
    add_wall()
    scene.camera.location, scene.camera.rotation_euler = (0, -1, 1), (np.pi / 2, 0, 0)
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = 1, 1, 1, 1
    scene.view_settings.view_transform = "Standard"
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 16, False
    scene.render.resolution_x = scene.render.resolution_y = 16
    scene.render.filepath = str(tmp_path / "wall.png")
    bpy.ops.render.render(write_still=True)
    with Image.open(scene.render.filepath) as picture:
        np.testing.assert_allclose(np.mean(picture.convert("RGB"), axis=(0, 1)), COLOR, atol=15)
