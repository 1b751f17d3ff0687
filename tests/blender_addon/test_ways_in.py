"""The panel's fields, the preview, a painted mask and a dropped photo, through the real backend."""

import numpy as np
import pytest
from PIL import Image

from bodycast.demo import PHOTO
from bodycast.formats.pictures import read_mask, read_photo


@pytest.fixture
def requests(addon, monkeypatch):
    """The arguments of each job, as it is sent."""
    seen, send = [], addon.backend.Backend.send

    def watched(backend, request):
        seen.append(request["arguments"])
        send(backend, request)

    monkeypatch.setattr(addon.backend.Backend, "send", watched)
    return seen


def click(bpy, operator, **more):
    """As the panel's buttons call it."""
    known = operator.get_rna_type().properties.keys()
    fields = bpy.context.window_manager.bodycast.arguments()
    return operator(**{name: value for name, value in fields.items() if name in known} | more)


def mask_of(addon, name, shape):
    return read_mask(addon.pictures.chosen("mask", "", name).path, shape)


@pytest.mark.any_blender
def test_the_second_person_is_previewed_once_and_reconstructed(bpy, addon, requests, tmp_path):
    pair, large = Image.new("RGB", (896, 768), "grey"), Image.open(PHOTO)
    pair.paste(large)
    pair.paste(large.resize((384, 576)), (512, 192))
    pair.save(tmp_path / "pair.png")
    bpy.data.images.load(str(tmp_path / "pair.png")).pack()
    (tmp_path / "pair.png").unlink()

    bpy.ops.bodycast.preview(image="pair.png", person=2)

    options, previewed = bpy.context.window_manager.bodycast, addon.previewed
    assert addon.status.messages[-1] == ("INFO", "Found 2 people.")
    assert (options.photo_in_blend, options.image, options.person) == (True, "pair.png", 2)
    assert previewed.fields == options.subject()
    assert tuple(previewed.icons["picture"].image_size) == (256, 256)
    (tmp_path / "found.png").write_bytes(*previewed.masks.values())
    found = read_mask(tmp_path / "found.png", (768, 896))
    assert found[:, 512:].mean() > 0.05 and not found[:, :512].any()

    click(bpy, bpy.ops.bodycast.reconstruct, resolution=48, rig=False, texture=False)
    assert requests[-1]["mask"] and requests[-1]["person"] == 1
    assert bpy.context.active_object.name == "pair"

    click(bpy, bpy.ops.bodycast.paint_mask)
    np.testing.assert_array_equal(mask_of(addon, "pair Mask", found.shape), found)

    # Once the photo is painted over, the preview's mask no longer belongs to it.
    bpy.data.images["pair.png"].pixels[:4] = 1, 0, 1, 1
    with pytest.raises(RuntimeError, match="resolution"):
        bpy.ops.bodycast.reconstruct(image="pair.png", person=2, resolution=1)
    assert (requests[-1]["mask"], requests[-1]["person"]) == (None, 2)


def test_a_mask_is_painted_over_its_photo_and_saved_in_the_file(bpy, addon, tmp_path):
    mask = np.pad(np.ones((400, 100), bool), ((184, 184), (206, 206)))
    Image.fromarray(mask).save(tmp_path / "mask.png")
    bpy.ops.bodycast.paint_mask(filepath=str(PHOTO), mask=str(tmp_path / "mask.png"))

    options = bpy.context.window_manager.bodycast
    assert (options.subject()["mask"], options.subject()["mask_image"]) == ("", "demo Mask")
    image = bpy.data.images["demo Mask"]
    pixels = np.empty((768, 512, 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    upright, photo = pixels[::-1], read_photo(PHOTO).rgb
    assert np.corrcoef(upright[~mask, 0], photo[~mask, 0])[0, 1] > 0.99
    upright[200:300, :, :3], upright[600:650, 50:90, :3] = 0, 1
    mask[200:300], mask[600:650, 50:90] = False, True
    image.pixels.foreach_set(pixels.ravel())
    np.testing.assert_array_equal(mask_of(addon, image.name, mask.shape), mask)

    click(bpy, bpy.ops.bodycast.preview)
    assert addon.previewed.people == 0 and not addon.previewed.masks
    shown = np.reshape(addon.previewed.icons["picture"].image_pixels_float[:], (256, 234, 4))[::-1, :, :3]
    added, erased = shown[222, 32] * 255, shown[50, 117] * 255
    assert added == pytest.approx(photo[623, 71], abs=6) and erased[0] < 0.3 * 255 + 11

    image.pack()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "scene.blend"))
    assert addon.previewed.fields is None
    np.testing.assert_array_equal(mask_of(addon, "demo Mask", mask.shape), mask)


def test_a_drop_takes_the_panels_options_but_not_the_last_photos_mask(bpy, addon, requests, tmp_path):
    options = bpy.context.window_manager.bodycast
    options.mask, options.back, options.faces, options.rig, options.person = "m.png", "b.png", 0, False, 3
    for name in "first.HEIC", "second.jpg":
        with pytest.raises(RuntimeError, match=f"{name}: the file does not exist"):
            bpy.ops.bodycast.drop_photo(filepath=str(tmp_path / name))
    first, second = requests
    assert first["mask"].endswith("m.png") and first["back"].endswith("b.png") and first["person"] == 1
    assert (second["mask"], second["back"], second["person"]) == (None, None, 1)
    assert (second["faces"], second["rig"]) == (None, False)
    assert options.filepath == str(tmp_path / "second.jpg")

    with pytest.raises(RuntimeError):
        bpy.ops.bodycast.reconstruct(filepath="third.jpg")
    assert (requests[-1]["faces"], requests[-1]["rig"], requests[-1]["texture"]) == (50_000, True, True)
    assert options.filepath == str(tmp_path / "second.jpg")


def test_every_option_has_a_tooltip(bpy, addon):
    for operator in bpy.ops.bodycast.reconstruct, bpy.ops.bodycast.fit:
        options = [each for each in operator.get_rna_type().properties[1:] if not each.is_hidden]
        assert len(options) > 10 and [each.identifier for each in options if not each.description] == []
