"""Fit from Footage, through the real backend, on the keypoints of a known take."""

import json

import numpy as np
import pytest

from bodycast.body.kinematics import JOINT
from bodycast.detect.skeletons import LIMBS, indices
from bodycast.formats.calibration import write_calibration


@pytest.fixture
def take(make_take, tmp_path):
    """With `shoot` holding a folder of OpenPose JSON for each camera, a calibration, and clutter."""
    take = make_take(range(8), flail=0.05)
    limbs = take.joints[:, [JOINT[name] for name in LIMBS]]
    for number, camera in enumerate(take.cameras, 1):
        (folder := tmp_path / "Zoë's shoot" / f"cam{number}_json").mkdir(parents=True)
        for frame, pixels in enumerate(camera.project(limbs)):
            keypoints = np.zeros((17, 3))
            keypoints[indices("coco17", LIMBS)] = np.c_[pixels, np.ones(12)]
            people = [{"pose_keypoints_2d": keypoints.ravel().tolist()}]
            (folder / f"{frame:04}.json").write_text(json.dumps({"people": people}))
    write_calibration(take.cameras, folder.parent / "calibration" / "rig.toml")
    (folder.parent / "._cam1.mp4").touch()
    (folder.parent / "notes.txt").touch()
    return take


def test_a_fit_from_a_file_and_a_refit_from_its_cameras(bpy, addon, take, posed, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.ed.undo_push()

    def contents():
        return [getattr(bpy.data, kind).keys() for kind in ("objects", "collections", "actions", "cameras")]

    before, options = contents(), {"directory": "//Zoë's shoot", "fps": 48}
    result = bpy.ops.bodycast.fit(
        "EXEC_DEFAULT", True, calibration="//Zoë's shoot/calibration/rig.toml", **options
    )
    assert result == {"FINISHED"}
    assert len(bpy.data.collections["Zoë's shoot"].objects) == 5
    assert "cam_03: " in addon.status.messages[-1][1]
    first = posed(bpy.context.active_object, 4)
    assert np.linalg.norm(first - take.joints[6], axis=1).mean() < 0.06

    files = [{"name": f"cam{number}_json"} for number in (1, 2, 3)]
    bpy.ops.bodycast.fit("EXEC_DEFAULT", True, scene_cameras=True, everybody=True, files=files, **options)
    assert bpy.context.active_object.name == "Person.001"
    np.testing.assert_allclose(posed(bpy.context.active_object, 4), first, atol=1e-3)
    assert len(bpy.data.cameras) == 4

    for _ in range(2):
        bpy.ops.ed.undo()
    assert contents() == before


def test_mistakes_are_sentences_and_add_nothing(bpy, addon, take, tmp_path):
    shoot = tmp_path / "Zoë's shoot"
    good = {"directory": str(shoot), "calibration": str(shoot / "calibration/rig.toml")}
    for mistake, sentence in [
        ({"first_frame": 5, "last_frame": 2}, "The frame range"),
        ({"image_size": (640, 0)}, "The image size must be positive"),
        ({"directory": ""}, "Choose the footage"),
        ({"directory": str(tmp_path / "gone")}, "Cannot read .*gone: No such file"),
        ({"directory": str(shoot / "cam1_json")}, "holds no videos, stills or folders"),
        ({"scene_cameras": True}, "The scene needs a camera for each"),
        ({"body": str(tmp_path / "smpl.pkl")}, r"Cannot read .*smpl\.pkl"),
    ]:
        with pytest.raises(RuntimeError, match=sentence):
            bpy.ops.bodycast.fit(**good | mistake)
        assert bpy.data.collections.keys() == ["Collection"]
