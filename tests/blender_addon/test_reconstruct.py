"""The installed add-on, through the real backend and the shipped weights."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import bodycast
from bodycast.demo import PHOTO
from bodycast.downloads import blazepose_folder, hub_folder

REOPEN = """
import sys, bpy, numpy
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
assert not hasattr(bpy.types, "BODYCAST_PT_panel") and not bpy.utils.blend_paths(packed=False)
person = bpy.context.view_layer.objects.active
nodes = person.active_material.node_tree.nodes
vertices = person.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices
width, height = nodes.active.image.size
pixels = numpy.empty((height, width, 4), numpy.float32)
nodes.active.image.pixels.foreach_get(pixels.ravel())
numpy.savez(
    sys.argv[2],
    world=[person.matrix_world @ vertex.co for vertex in vertices],
    rest=[vertex.co for vertex in person.data.vertices],
    faces=[face.vertices for face in person.data.polygons],
    color=(pixels[::-1, :, :3] * 255).round().astype(numpy.uint8),
    images=sum(node.image.size[0] > 0 for node in nodes if node.type == "TEX_IMAGE"),
    bones=len(person.find_armature().data.bones),
)
"""


def test_the_operator_agrees_with_the_api_in_a_blender_without_the_add_on(bpy, addon, tmp_path):
    pytest.importorskip("torch")
    photo = shutil.copy(PHOTO, tmp_path / "Zoë's $HOME; 写真.png")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    scene = bpy.context.scene
    scene.cursor.location, scene.cursor.rotation_euler = (1, 2, 3), (1, 0, 0)
    scene.unit_settings.scale_length = 0.01
    options = {"height": 1.6, "resolution": 64, "faces": 2000}

    assert bpy.ops.bodycast.reconstruct(filepath=f"//{photo.name}", **options) == {"FINISHED"}

    assert bpy.context.active_object.name == photo.stem
    assert addon.status.messages == [("INFO", f"Added {photo.stem}.")]
    assert not bpy.context.active_object.data.validate()
    bpy.ops.wm.save_mainfile()
    photo.unlink()
    command = [sys.executable, "-c", REOPEN, tmp_path / "scene.blend", tmp_path / "seen.npz"]
    profile = {"BLENDER_USER_RESOURCES": str(tmp_path / "another profile")}
    subprocess.run(command, env=os.environ | profile, check=True, timeout=120)
    seen, expected = dict(np.load(tmp_path / "seen.npz")), bodycast.reconstruct(PHOTO, rig=True, **options)
    metres = (seen["world"] - (1, 2, 3)) / 100
    np.testing.assert_allclose(seen["rest"] / 100, expected.rig.rest_vertices, atol=1e-4)
    # Round the joints, a clean rest pose does not return to exactly the photo's shape.
    assert np.quantile(np.linalg.norm(metres - expected.vertices, axis=1), 0.7) < 1e-3
    np.testing.assert_array_equal(seen["faces"], expected.faces)
    np.testing.assert_allclose(seen["color"], expected.texture.color.astype(int), atol=1)
    assert (seen["images"], seen["bones"]) == (2, 24) and len(seen["faces"]) <= 2000
    assert metres[:, 2].min() == pytest.approx(0, abs=0.01)
    assert metres[:, 2].max() == pytest.approx(1.6, abs=0.25)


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
        kinds = "objects", "meshes", "materials", "armatures", "images"
        return [getattr(bpy.data, kind).keys() for kind in kinds]

    before = contents()
    bpy.ops.bodycast.reconstruct("EXEC_DEFAULT", True, filepath=str(PHOTO), resolution=48)

    assert bpy.context.mode == "OBJECT"
    assert all(set(now) > set(earlier) for now, earlier in zip(contents(), before, strict=True))
    level, warning = addon.status.messages[0]
    assert level == "WARNING"
    assert warning.startswith("Without SAM")
    bpy.ops.ed.undo()
    assert contents() == before
    assert bpy.context.mode == "EDIT_MESH"
