from dataclasses import replace

import numpy as np
import pytest

from bodycast.body.kinematics import JOINT_NAMES, PARENTS


def settings(scene):
    return [
        (item.identifier, str(getattr(owner, item.identifier)))
        for owner in (scene, scene.render, scene.unit_settings, scene.view_settings)
        for item in owner.bl_rna.properties
        if item.type != "COLLECTION"
    ]


@pytest.mark.parametrize(("body", "unit", "fps_base"), [("open", 1, 1), ("official", 0.01, 1.001)])
def test_the_deformed_mesh_is_the_backends_at_real_speed(
    bpy, make_take, add_takes, posed, body, unit, fps_base
):
    scene, take = bpy.context.scene, make_take([3, 4, 5, 11, 12], body, fps=50.0)
    scene.render.fps, scene.render.fps_base, scene.frame_start = 30, fps_base, 101
    scene.unit_settings.scale_length = unit
    before = settings(scene)
    add_takes(take)
    assert settings(scene) == before

    rig = bpy.context.active_object
    (mesh,) = rig.children
    for index, frame in enumerate(101 + take.frames / 50 * 30 / fps_base):
        assert np.linalg.norm(posed(mesh, frame) * unit - take.vertices(index), axis=1).max() < 1e-4
        np.testing.assert_allclose(posed(rig, frame) * unit, take.joints[index], atol=1e-4)
    keys = mesh.data.shape_keys.key_blocks
    np.testing.assert_allclose([keys[f"Shape{n:03}"].value for n in range(16)], take.shape, atol=1e-6)
    assert len(keys) == 17 + 207 * (body == "official")
    assert all(face.use_smooth for face in mesh.data.polygons)


def test_a_shape_past_the_sliders_and_a_single_frame(bpy, make_take, add_takes, posed):
    take = replace(make_take([0]), shape=np.r_[0, 0, 12, np.zeros(13)])
    add_takes(take)
    np.testing.assert_allclose(posed(bpy.data.objects["Person Body"], 1), take.vertices(0), atol=1e-4)


def test_bones_follow_the_limbs_and_mirror_each_other(bpy, make_take, add_takes, posed):
    add_takes(make_take())
    rig = bpy.context.active_object
    bones, mirror = rig.data.bones, np.diag([-1, 1, 1])
    for name, parent in zip(JOINT_NAMES, PARENTS, strict=True):
        bone = bones[name]
        assert bone.parent == (bones[JOINT_NAMES[parent]] if parent >= 0 else None)
        assert 0.02 < bone.length < 0.6
        assert not bone.children or any((c.head_local - bone.tail_local).length < 1e-6 for c in bone.children)
        if name.startswith("left"):
            axes, twin = (
                np.array(bones[n].matrix_local)[:3, :3] for n in (name, name.replace("left", "right"))
            )
            np.testing.assert_allclose(mirror @ axes @ mirror, twin, atol=0.02)
    assert abs(bones["left_knee"].matrix_local[0][0]) == pytest.approx(1, abs=0.02)
    assert bones["left_foot"].tail_local.y < bones["left_foot"].head_local.y
    rig.data.pose_position = "REST"
    assert posed(rig.children[0], 1)[:, 2].min() == pytest.approx(0, abs=1e-5)


def test_no_joint_goes_the_long_way_round_between_keys(bpy, make_take, add_takes, posed):
    add_takes(make_take(range(0, 40, 2)))
    halves = make_take(range(1, 38, 2))
    for joints, frame in zip(halves.joints, halves.frames, strict=True):
        np.testing.assert_allclose(posed(bpy.context.active_object, 1 + frame / 2), joints, atol=0.06)


def test_fbx_export_and_import_keep_the_motion(bpy, make_take, add_takes, posed, tmp_path):
    take = make_take(range(0, 12, 2))
    bpy.context.scene.frame_end = 6
    add_takes(take)
    bpy.data.objects["Person Body"].select_set(True)
    bpy.ops.export_scene.fbx(
        filepath=str(tmp_path / "take.fbx"), use_selection=True, bake_anim_simplify_factor=0
    )
    bpy.ops.wm.read_homefile()
    bpy.ops.import_scene.fbx(filepath=str(tmp_path / "take.fbx"), anim_offset=1)
    for index in range(6):
        np.testing.assert_allclose(
            posed(bpy.data.objects["Person"], 1 + index), take.joints[index], atol=1e-3
        )
        np.testing.assert_allclose(
            posed(bpy.data.objects["Person Body"], 1 + index), take.vertices(index), atol=1e-3
        )


def test_everybody_shares_one_collection_and_the_artist_is_told(bpy, make_take, add_takes, posed):
    takes = make_take(), make_take([100, 600], seed=2)
    bpy.ops.object.editmode_toggle()
    messages = add_takes(*takes)
    residuals = "Median residuals:\ncam_01: 3.1 px\ncam_02: 8.0 px\ncam_03: not used"
    assert messages == [
        ("INFO", f"Added Person 1, frames 1 to 7.\n{residuals}"),
        ("INFO", f"Added Person 2, frames 51 to 301.\n{residuals}"),
        ("WARNING", "The take runs to frame 301, past the scene's end at 250."),
    ]
    assert len(bpy.data.collections["Dance"].objects) == 2 * 2 + 3
    np.testing.assert_allclose(posed(bpy.data.objects["Person 2 Body"], 51), takes[1].vertices(0), atol=1e-4)
