"""Images of the .blend file reach the backend's reader as the artist sees them, and stay as they were."""

from pathlib import Path

import numpy as np
import OpenEXR
import pytest
from PIL import Image

from bodycast.formats.pictures import read_photo

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 4, 3), np.uint8)


@pytest.fixture
def sent(addon):
    return lambda image: read_photo(addon.pictures.chosen("photo", "", image.name).path)


@pytest.fixture
def phone_photo(tmp_path):
    """Stored on its side."""
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).save(path := tmp_path / "Zoë 写真.jpg", exif=exif)
    return path


def test_a_relative_image_and_a_packed_one_are_read_as_their_file(bpy, sent, phone_photo, tmp_path):
    expected = read_photo(phone_photo).rgb
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    image = bpy.data.images.load(f"//{phone_photo.name}")
    np.testing.assert_array_equal(sent(image).rgb, expected)
    image.pack()
    phone_photo.unlink()
    np.testing.assert_array_equal(sent(image).rgb, expected)


@pytest.mark.parametrize("packed", [False, True])
def test_a_painted_photo_stands_upright_and_stays_unsaved(bpy, sent, phone_photo, packed):
    expected, before = read_photo(phone_photo).rgb, phone_photo.read_bytes()
    image = bpy.data.images.load(str(phone_photo))
    if packed:
        image.pack()
    image.pixels[:4] = 1, 0, 1, 1
    expected[0, 0] = (
        255,
        0,
        255,
    )  # Blender's first pixel is at the bottom left, which the turn takes to the top.
    np.testing.assert_allclose(sent(image).rgb, expected, atol=2)
    assert image.is_dirty and image.filepath == str(phone_photo) and phone_photo.read_bytes() == before


@pytest.mark.parametrize("linear", [False, True])
def test_a_generated_image_keeps_its_colours_and_alpha(bpy, sent, linear):
    bpy.context.scene.view_settings.exposure = 3
    alpha = np.tile(np.uint8([255, 102]), (6, 2))[..., None]
    colors = PIXELS / 255
    if linear:
        colors = np.where(colors < 0.04045, colors / 12.92, ((colors + 0.055) / 1.055) ** 2.4) * alpha / 255
    image = bpy.data.images.new("Untitled", 4, 6, alpha=True, float_buffer=linear)
    image.pixels.foreach_set(np.dstack([colors, alpha / 255])[::-1].astype(np.float32).ravel())
    photo = sent(image)
    np.testing.assert_array_equal(np.dstack([photo.rgb, photo.alpha]), np.dstack([PIXELS, alpha]))


def test_an_exr_is_sent_as_blender_shows_it(bpy, sent, tmp_path):
    light = np.tile(np.float32([0.2159, 0.2159, 7]), (6, 4, 1))
    OpenEXR.File({}, {"RGB": light}).write(str(tmp_path / "grey.exr"))
    assert (sent(bpy.data.images.load(str(tmp_path / "grey.exr"))).rgb == (128, 128, 255)).all()


def test_mistakes_name_the_image(bpy, addon, phone_photo):
    bpy.data.images.new("Small", 5, 7)
    bpy.data.images.new("Lost", 1, 1).source = "MOVIE"
    for options, sentence in [
        ({"image": "Gone"}, 'The photo "Gone" is not among the images'),
        ({"image": "Lost"}, 'Blender gives no pixels for "Lost"'),
        ({"image": "Small", "filepath": "ada.jpg"}, "a file or an image as the photo, not both"),
        ({"filepath": str(phone_photo), "mask_image": "Small"}, 'The mask "Small" is 5x7'),
        ({"image": "Small", "back_image": "Gone"}, 'The back photo "Gone" is not'),
        ({"image": "Small", "back_image": "Small", "mask_image": "Gone"}, 'The mask "Gone" is not'),
    ]:
        with pytest.raises(RuntimeError, match=sentence):
            bpy.ops.bodycast.reconstruct(**options)
    assert not list(Path(bpy.app.tempdir).glob("bodycast *"))
