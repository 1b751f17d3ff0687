"""Files as phones save them, and broken ones, through the operators and the real backend."""

from importlib.resources import files
from itertools import islice

import av
import numpy as np
import pytest
from PIL import Image

from bodycast.body.kinematics import JOINT
from bodycast.formats.footage import open_footage

DEMO = files("bodycast")


@pytest.fixture
def heic(tmp_path):
    """The demo photo, stored on its side in tiles."""
    exif, path = Image.Exif(), tmp_path / 'Zoë\'s "写真" 1.HEIC'
    exif[0x0112] = 6
    sideways = Image.open(DEMO / "demo.png").convert("RGB").transpose(Image.Transpose.ROTATE_90)
    sideways.save(path, exif=exif.tobytes(), tile_size=256, enc_params={"preset": "ultrafast"})
    return path


@pytest.fixture
def movie(tmp_path):
    """The start of a demo clip, stored on its side as 10-bit HEVC."""
    frames = [np.rot90(rgb).copy() for _, rgb in islice(open_footage(DEMO / "demo_front.mp4").frames(), 4)]
    path = tmp_path / "кам 1.MOV"
    with av.open(path, "w") as container:
        options = {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"}
        stream = container.add_stream("libx265", 30, options, pix_fmt="yuv420p10le")
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.set_display_rotation(-90)
        for rgb in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(stream.encode())
    return path


def fit(bpy, path):
    return bpy.ops.bodycast.fit(directory=str(path.parent), files=[{"name": path.name}])


@pytest.mark.any_blender
def test_a_phones_photo_and_video_give_upright_people(bpy, addon, heic, movie, posed):
    options = {"height": 1.6, "resolution": 48, "texture": False, "rig": False}
    assert bpy.ops.bodycast.reconstruct(filepath=str(heic), **options) == {"FINISHED"}
    assert bpy.data.objects[heic.stem].dimensions.z == pytest.approx(1.6, abs=0.15)

    assert fit(bpy, movie) == {"FINISHED"}
    joints = posed(bpy.context.active_object, 1)
    assert joints[JOINT["head"], 2] - joints[JOINT["left_ankle"], 2] > 1.1


def test_files_that_are_cut_short_or_empty_are_named_and_add_nothing(bpy, addon, heic, movie):
    before = bpy.data.objects.keys()
    for share, cause in (0.8, "cut short"), (0, "empty"):
        for path in heic, movie:
            path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        with pytest.raises(RuntimeError, match=f"{heic.name}: .*{cause}"):
            bpy.ops.bodycast.reconstruct(filepath=str(heic))
        with pytest.raises(RuntimeError, match=f"{movie.name}: .*{cause}"):
            fit(bpy, movie)
    assert bpy.data.objects.keys() == before
