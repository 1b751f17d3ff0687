"""Blender's importers as independent readers of the files that a fit writes."""

import numpy as np
import pytest

from bodycast.formats.takes import write_take


@pytest.mark.parametrize(("body", "frames"), [("open", [0, 2, 10]), ("official", [4, 6, 12]), ("open", [0])])
def test_the_glb_moves_as_the_take_does(bpy, addon, make_take, posed, tmp_path, body, frames):
    take = make_take(frames, body)
    write_take(take, tmp_path / "take.glb")
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "take.glb"))
    (mesh,) = (thing for thing in bpy.data.objects if thing.find_armature())
    assert all(face.use_smooth for face in mesh.data.polygons)
    for index, frame in enumerate(take.frames * 24 / take.fps):
        np.testing.assert_allclose(posed(mesh, frame), take.vertices(index), atol=1e-4)
        np.testing.assert_allclose(posed(mesh.find_armature(), frame), take.joints[index], atol=1e-4)


@pytest.mark.parametrize("frames", [[4, 5, 6, 12, 13, 30], [7]])
def test_the_bvh_moves_as_the_take_does(bpy, addon, make_take, posed, tmp_path, frames):
    take = make_take(frames)
    write_take(take, tmp_path / "take.bvh")
    bpy.ops.import_anim.bvh(filepath=str(tmp_path / "take.bvh"), global_scale=0.01, update_scene_fps=True)
    rig = bpy.context.active_object
    assert bpy.context.scene.render.fps == take.fps
    for joints, frame in zip(take.joints, take.frames, strict=True):
        np.testing.assert_allclose(posed(rig, 1 + frame - frames[0]), joints, atol=1e-4)
    bones = rig.data.bones
    assert (bones["left_wrist"].head_local - bones["left_shoulder"].head_local).normalized().x > 0.95
    assert bones["head"].vector.length > 0.1 and bones["head"].tail_local.z > bones["head"].head_local.z
