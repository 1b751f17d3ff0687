"""The installed add-on, through the real backend and the shipped weights."""

import shutil

import numpy as np
import pytest

import bodycast
from bodycast.demo import PHOTO
from bodycast.downloads import blazepose_folder, hub_folder


def values(collection, name, width):
    flat = np.empty(len(collection) * width, np.int32 if name == "vertices" else np.float32)
    collection.foreach_get(name, flat)
    return flat.reshape(-1, width)


def test_the_operator_agrees_with_the_api(bpy, addon, tmp_path):
    photo = shutil.copy(PHOTO, tmp_path / "Zoë's $HOME; 写真.png")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.context.scene.cursor.location = 1, 2, 3
    bpy.context.scene.cursor.rotation_euler = 1, 0, 0

    assert bpy.ops.bodycast.reconstruct(filepath=f"//{photo.name}", height=1.6, resolution=96) == {"FINISHED"}

    person = bpy.context.active_object
    assert person.name == photo.stem
    assert addon.status.messages == [("INFO", f"Added {photo.stem}.")]
    expected = bodycast.reconstruct(PHOTO, height=1.6, resolution=96)
    matrix = np.array(person.matrix_world)
    world = values(person.data.vertices, "co", 3) @ matrix[:3, :3].T + matrix[:3, 3]
    np.testing.assert_allclose(world - (1, 2, 3), expected.vertices, atol=1e-4)
    np.testing.assert_array_equal(values(person.data.polygons, "vertices", 3), expected.faces)
    colors = values(person.data.color_attributes.active_color.data, "color_srgb", 4)
    np.testing.assert_allclose(colors[:, :3] * 255, expected.colors, atol=1.01)
    assert world[:, 2].min() == pytest.approx(3, abs=0.01)
    assert person.dimensions.z == pytest.approx(1.6, abs=0.25)
    assert not person.data.validate()


def test_a_job_in_edit_mode_is_one_undo_step_and_shows_its_warnings(bpy, addon, tmp_path, monkeypatch):
    (tmp_path / "blazepose").symlink_to(blazepose_folder())
    (tmp_path / "dinov2-small").symlink_to(hub_folder("facebook/dinov2-small"))
    monkeypatch.setenv("BODYCAST_MODELS", str(tmp_path))
    bpy.context.preferences.system.use_online_access = False
    bpy.ops.ed.undo_push()
    bpy.data.objects["Cube"].name = "Earlier work"
    bpy.ops.ed.undo_push()
    bpy.ops.object.editmode_toggle("EXEC_DEFAULT", True)

    def contents():
        return [blocks.keys() for blocks in (bpy.data.objects, bpy.data.meshes, bpy.data.materials)]

    before = contents()
    bpy.ops.bodycast.reconstruct("EXEC_DEFAULT", True, filepath=str(PHOTO), resolution=48)

    assert bpy.context.mode == "OBJECT"
    assert contents() == [sorted([*names, PHOTO.stem], key=str.lower) for names in before]
    level, warning = addon.status.messages[0]
    assert level == "WARNING"
    assert warning.startswith("Without SAM")
    bpy.ops.ed.undo()
    assert contents() == before
    assert bpy.context.mode == "EDIT_MESH"
