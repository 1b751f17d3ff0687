import json
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from bodycast.errors import BodycastError
from bodycast.formats.takes.scene_cameras import SceneCamera, calibrated


def rendered(bpy, camera, size, points):
    """The pixels at which Blender would draw points, rendering at this size."""
    from bpy_extras.object_utils import world_to_camera_view
    from mathutils import Vector

    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y = size
    bpy.context.view_layer.update()
    shares = np.array([world_to_camera_view(scene, camera, Vector(point))[:2] for point in points])
    return (shares * (1, -1) + (0, 1)) * size - 0.5


@pytest.fixture
def from_scene(bpy, addon):
    def from_scene(footage):
        sent = json.loads(json.dumps(list(addon.calibration.read_cameras(bpy.context).values())))
        return calibrated([SceneCamera(**camera) for camera in sent], footage)

    return from_scene


def write_video(path, rate, count, rotation=0):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=rate, width=96, height=54)
        stream.set_display_rotation(rotation)
        for _ in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((54, 96, 3), np.uint8))))
        container.mux(stream.encode())
    return path


def write_frames(folder, names):
    folder.mkdir()
    for name in names:
        Image.new("RGB", (64, 48)).save(folder / name)
    return folder


def test_cameras_project_as_the_backends(bpy, make_take, add_takes):
    take, render = make_take(), bpy.context.scene.render
    bpy.context.scene.unit_settings.scale_length = 0.5
    add_takes(take)
    for camera in take.cameras:
        render.pixel_aspect_x = 1.002
        pixels = rendered(bpy, bpy.data.objects[camera.name], camera.size, take.joints[0] * 2)
        np.testing.assert_allclose(pixels, camera.project(take.joints[0]), atol=0.02)


def test_a_takes_cameras_read_back_the_same_even_after_a_second_take(bpy, make_take, add_takes, from_scene):
    take = make_take()
    first, second, third = take.cameras
    first.matrix[0, 1] = 2
    cameras = (
        replace(first, distortion=np.array([0.1, -0.2, 0.01, 0.02, 0.05, 0.1, 0, 0])),
        replace(second, distortion=np.array([0.1, 0.02, 0, 0.01]), fisheye=True),
        replace(third, size=None),
    )
    for _ in range(2):
        add_takes(replace(take, cameras=cameras))
    for read, camera in zip(from_scene(take.footage), cameras, strict=True):
        assert (read.name, read.size) == (camera.name, camera.size)
        np.testing.assert_allclose(read.project(take.joints), camera.project(take.joints), atol=0.01)

    bpy.data.objects["cam_02.001"].location.x += 1
    with pytest.raises(BodycastError, match=r"differs from cam_02\.001, so select"):
        from_scene(take.footage)
    for name in ("cam_01", "cam_02.001", "cam_03"):
        bpy.data.objects[name].select_set(True)
    assert from_scene(take.footage)[1].centre[0] == pytest.approx(second.centre[0] + 1)


@pytest.mark.parametrize("sensor_fit", ["AUTO", "HORIZONTAL", "VERTICAL"])
def test_the_artists_cameras_take_the_size_of_their_footage(bpy, from_scene, tmp_path, sensor_fit):
    bpy.context.scene.unit_settings.scale_length = 0.1
    parent, cameras = bpy.data.objects["Cube"], []
    parent.location, parent.rotation_euler, parent.scale = (1, 0, 2), (0.1, 0, 0.4), (2, 2, 2)
    for number in (1, 2, 3):
        camera = bpy.data.objects["Camera"].copy()
        bpy.context.scene.collection.objects.link(camera)
        camera.parent, camera.scale, camera.location.z = parent, (0.3, 0.3, 0.3), 3 + number
        camera.data.sensor_fit, camera.data.shift_x, camera.data.shift_y = sensor_fit, 0.07, -0.04
        cameras.append(camera)
    footage = [write_video(tmp_path / "cam1.mp4", 30, 2, 90), write_frames(tmp_path / "cam2", ["1.png"])]
    read = from_scene([*footage, tmp_path / "cam3.json"])
    assert [camera.size for camera in read] == [(54, 96), (64, 48), (1920, 1080)]
    points = np.random.default_rng(0).normal(size=(5, 3))
    for ours, theirs in zip(read, cameras, strict=True):
        np.testing.assert_allclose(
            ours.project(points * 0.1), rendered(bpy, theirs, ours.size, points), atol=0.01
        )

    cameras[0].scale.x = -1
    with pytest.raises(BodycastError, match="which has a negative scale in Blender's scene"):
        from_scene(footage)
    with pytest.raises(BodycastError, match="Blender's scene has no camera for"):
        from_scene([tmp_path / "left.json", tmp_path / "right.json"])


def shown_frames(bpy, name, frames):
    """Blender shows picture (frame - start + 1), up to the duration, plus the offset."""
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        data = bpy.data.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        user = data.background_images[0].image_user
        yield min(frame - user.frame_start + 1, user.frame_duration) + user.frame_offset


def test_footage_plays_at_the_speed_of_the_body(bpy, make_take, add_takes, tmp_path):
    footage = (
        write_video(tmp_path / "cam1.mp4", 60, 30, rotation=-90),
        write_frames(tmp_path / "cam2", [f"take3_{number}.png" for number in range(0, 60, 2)]),
        write_frames(tmp_path / "cam3", ["1.png", "2.png", "5.png"]),
    )
    bpy.context.scene.frame_start = 11
    messages = add_takes(replace(make_take(fps=60.0), footage=footage))
    assert messages[0] == ("WARNING", "cam3 is not shown behind cam_03: its frames are not evenly numbered.")
    assert list(shown_frames(bpy, "cam_01", [11, 13, 21, 99])) == [1, 6, 26, 30]
    assert list(shown_frames(bpy, "cam_02", [11, 13, 21])) == [0, 10, 50]
    assert all(
        curve.driver.is_simple_expression for curve in bpy.data.cameras["cam_01"].animation_data.drivers
    )

    background = bpy.data.cameras["cam_01"].background_images[0]
    stored_sideways = background.image.size[0] > background.image.size[1]
    assert background.rotation == pytest.approx(np.pi / 2 * stored_sideways)
    assert background.scale == pytest.approx(9 / 16 if stored_sideways else 1, abs=0.003)


def test_footage_that_started_late_or_early_is_shifted(bpy, make_take, add_takes, tmp_path):
    footage = tuple(write_video(tmp_path / f"cam{n}.mp4", 24, 30) for n in (1, 2, 3))
    add_takes(replace(make_take(fps=24.0), footage=footage, offsets=np.array([0, 0.5, -0.25])))
    assert list(shown_frames(bpy, "cam_02", [1, 13, 20, 42])) == [1, 1, 8, 30]
    assert list(shown_frames(bpy, "cam_03", [1, 20, 42])) == [7, 26, 30]


def test_a_fit_from_the_scenes_cameras_shows_its_footage_there(
    bpy, addon, make_take, add_takes, posed, tmp_path
):
    take = make_take(fps=24.0)
    add_takes(replace(take, footage=tuple(write_video(tmp_path / f"{n}.mp4", 24 + n, 3) for n in (1, 2, 3))))
    own = bpy.data.cameras["cam_03"].background_images[0].image = bpy.data.images.new("Own", 4, 4)
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.transform.translate(value=(1, 2, 3))
    footage = tuple(write_frames(tmp_path / f"cam{number}", ["1.png", "2.png"]) for number in (1, 2, 3))
    add_takes(replace(take, footage=footage), used=addon.calibration.read_cameras(bpy.context))

    assert bpy.data.cameras.keys() == ["cam_01", "cam_02", "cam_03", "Camera"]
    assert [shown.image.source for shown in bpy.data.cameras["cam_02"].background_images] == ["SEQUENCE"]
    assert list(shown_frames(bpy, "cam_02", [1, 2])) == [1, 2]
    assert [shown.image for shown in bpy.data.cameras["cam_03"].background_images] == [own]
    np.testing.assert_allclose(posed(bpy.context.active_object, 1), take.joints[0] + (1, 2, 3), atol=1e-4)


def test_a_still_is_turned_as_its_exif_says(bpy, make_take, add_takes, tmp_path):
    take, exif = make_take([0]), Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    Image.new("RGB", (192, 108)).save(tmp_path / "cam1.JPG", exif=exif)
    add_takes(replace(take, footage=(tmp_path / "cam1.JPG", *take.footage[1:])))
    (background,) = bpy.data.cameras["cam_01"].background_images
    assert background.image.source == "FILE"
    assert background.rotation == pytest.approx(1.5 * np.pi)
    assert not bpy.data.cameras["cam_02"].background_images


def test_a_still_that_blender_cannot_decode_is_named(bpy, addon, tmp_path):
    (tmp_path / "cam1.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(64))
    view = {"files": np.array(str(tmp_path / "cam1.heic")), "kinds": np.array("FILE")}
    why = addon.backgrounds.show_footage(bpy.context.scene, bpy.data.cameras[0], view)
    assert why == "Blender cannot show its format" and "cam1.heic" not in bpy.data.images
