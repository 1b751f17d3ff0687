import io
import tracemalloc
from functools import cache

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from bodycast.errors import BodycastError
from bodycast.formats.pictures import read_mask, read_photo
from bodycast.formats.tones import to_srgb

ROWS, COLUMNS = np.mgrid[:48, :64]
RGB = np.stack([ROWS * 5, COLUMNS * 4, 200 - ROWS - COLUMNS], axis=2).astype(np.uint8)
GREY = RGB[..., 1]
MASK = (abs(ROWS - 24) < 16) & (abs(COLUMNS - 20) < 9)


@pytest.fixture
def save(tmp_path):
    def save(picture, name, **options):
        image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        image.save(tmp_path / name, **options)
        return tmp_path / name

    return save


def error(photo, expected):
    assert photo.rgb.dtype == np.uint8
    return np.abs(photo.rgb.astype(int) - expected).mean()


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ('it\'s "写真" é.png', "RGB", 0),
        ("a.png", "RGBA", 0),
        ("a.png", "P", 17),
        ("a.jpg", "RGB", 2),
        ("a.jpg", "CMYK", 2),
        ("a.tif", "CMYK", 0),
        ("a.tif", "LAB", 2),
        ("a.webp", "RGB", 2),
        ("a.avif", "RGB", 2),
        ("a.bmp", "RGB", 0),
        ("a.HEIC", "RGB", 3),
        ("a.heic", "RGBA", 3),
        ("a.tif", "RGBA", 0),
        ("a.webp", "RGBA", 2),
    ],
)
def test_colour_files_match_the_clean_picture(save, name, mode, tolerance):
    photo = read_photo(save(Image.fromarray(RGB).convert(mode), name))
    assert error(photo, RGB) <= tolerance
    assert photo.alpha is None


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", GREY),
        ("a.png", GREY * np.uint16(257)),
        ("a.tif", (GREY * np.uint16(257)).astype(">u2")),
        ("a.tif", GREY / np.float32(255)),
    ],
)
def test_grey_files_keep_their_tones(save, name, pixels):
    assert error(read_photo(save(pixels, name)), GREY[..., None]) == 0


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.heic"])
@pytest.mark.parametrize(("orientation", "turns"), [(6, 1), (3, 2), (8, 3)])
def test_exif_rotation_is_applied(save, name, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert error(read_photo(save(np.rot90(RGB, turns), name, exif=exif.tobytes())), RGB) < 3


def test_50_megapixels_are_read_whole_without_spare_copies(save):
    path = save(Image.fromarray(RGB).resize((8192, 6144), Image.Resampling.NEAREST), "a.jpg")
    tracemalloc.start()
    rgb = read_photo(path).rgb
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.abs(rgb[64::128, 64::128].astype(int) - RGB).max() <= 3
    assert peak < 1.2 * rgb.nbytes


def test_broken_exif_does_not_cost_the_photo(save):
    assert error(read_photo(save(RGB, "a.png", exif=b"Exif\0\0not a TIFF header")), RGB) == 0


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("opaque", [False, True])
def test_16_bit_colour_keeps_its_tones(tmp_path, name, opaque):
    channels = [RGB[..., ::-1], np.full_like(GREY, 255)][: 1 + opaque]
    cv2.imwrite(str(tmp_path / name), np.dstack(channels) * np.uint16(257))
    photo = read_photo(tmp_path / name)
    assert error(photo, RGB) == 0 and photo.alpha is None


def test_a_heic_of_tiles_is_put_together_and_turned(save):
    exif, large = Image.Exif(), RGB.repeat(4, 0).repeat(4, 1)[:-2, :-6]
    exif[0x0112] = 6
    path = save(np.rot90(large), "a.heic", tile_size=64, exif=exif.tobytes(), quality=90)
    assert b"grid" in path.read_bytes() and error(read_photo(path), large) < 2


@pytest.mark.parametrize(("primaries", "transfer"), [(1, 13), (12, 13), (9, 16), (9, 18)])
def test_a_10_bit_heic_in_any_colour_space_matches_the_clean_picture(tmp_path, coded, primaries, transfer):
    muted = RGB // 2 + 60
    levels = (coded(muted, primaries, transfer) * 65535).round().astype(np.uint16)
    pillow_heif.from_bytes("RGB;16", (64, 48), levels.tobytes()).save(
        tmp_path / "a.hif", quality=90, color_primaries=primaries, transfer_characteristics=transfer
    )
    assert error(read_photo(tmp_path / "a.hif"), muted) < 3


def test_hdr_highlights_stay_apart_and_white_stays_bright():
    levels = np.arange(256, dtype=np.uint8).repeat(3).reshape(1, -1, 3)
    shown = to_srgb(levels, 9, 18)[0, :, 1].astype(int)
    assert (np.diff(shown) >= 0).all() and 240 < shown[191] < shown[215] < shown[255]


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.png", "RGB", 1),
        ("a.png", "P", 17),
        ("a.tif", "RGBA", 1),
        ("a.jpg", "RGB", 2),
        ("a.heic", "RGB", 3),
    ],
)
def test_a_colour_profile_is_applied_and_a_broken_one_ignored(save, name, mode, tolerance):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_is_blue = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    for pixels, profile in (RGB[..., ::-1], red_is_blue), (RGB, srgb[:100]):
        path = save(Image.fromarray(pixels).convert(mode), name, icc_profile=profile)
        assert error(read_photo(path), RGB) < tolerance


def test_only_real_transparency_is_kept(save):
    alpha = MASK * np.uint8(255)
    assert np.array_equal(read_photo(save(np.dstack([RGB, alpha]), "a.png")).alpha, alpha)
    assert np.array_equal(read_photo(save(alpha, "keyed.png", transparency=0)).alpha, alpha)
    assert np.array_equal(read_photo(save(np.dstack([RGB, alpha]), "a.heic")).alpha > 127, MASK)
    assert read_photo(save(np.dstack([RGB, alpha | 250]), "a.png")).alpha is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        ("folder", "is a folder"),
        (b"", "is empty"),
        (b"<html>Not found</html>", "not a picture"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "cut short"),
        ("truncated", "cut short"),
    ],
)
def test_bad_files_name_the_file_and_the_cause(tmp_path, save, content, cause):
    path = tmp_path / "bad.jpg"
    if content == "folder":
        path.mkdir()
    elif content == "truncated":
        path.write_bytes(save(RGB, "good.jpg").read_bytes()[:-100])
    elif content is not None:
        path.write_bytes(content)
    with pytest.raises(BodycastError, match=f"bad.jpg.*{cause}"):
        read_photo(path)


@pytest.mark.parametrize("suffix", ["heic", "png", "webp", "tif", "avif", "bmp"])
def test_a_picture_that_lacks_its_end_is_refused(save, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8)
    path = save(noise, f"cut.{suffix}", **({"tile_size": 64} if suffix == "heic" else {}))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(BodycastError, match=f"cut.{suffix}.*cut short"):
        read_photo(path)


def test_the_preview_in_a_raw_file_is_not_taken_for_the_photo(save):
    with pytest.raises(BodycastError, match=r"a\.nef.*raw"):
        read_photo(save(RGB, "a.nef", format="TIFF", tiffinfo={254: 1}))


@cache
def encoded(kind):
    Image.fromarray(RGB).save(stream := io.BytesIO(), kind)
    return stream.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@given(place=st.integers(0, 500), byte=st.integers(0, 255), cut=st.integers(0, 50))
def test_damage_gives_a_picture_or_a_clear_error(tmp_path_factory, kind, place, byte, cut):
    data = bytearray(encoded(kind))
    data[place % len(data)] = byte
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data[: len(data) - cut])
    try:
        assert read_photo(path).rgb.shape[2] == 3
    except BodycastError as refusal:
        assert str(path) in str(refusal)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("bits.png", MASK),
        ("white.jpg", MASK * np.uint8(255)),
        ("label.png", MASK.astype(np.uint8)),
        ("parts.png", (MASK * (1 + ROWS // 3)).astype(np.uint8)),
        ("wide.png", MASK.astype(np.uint16)),
        ("red.png", MASK[..., None] * np.array([128, 0, 0], np.uint8)),
        ("opaque.png", np.dstack([MASK] * 3 + [MASK | True]) * np.uint8(255)),
        ("print.tif", Image.fromarray(MASK).convert("RGB").convert("CMYK")),
        ("palette.png", Image.fromarray(MASK).convert("RGB").quantize()),
        ("float.tif", MASK.astype(np.float32)),
        ("маска 'a'.webp", MASK * np.uint8(255)),
        ("white.heic", MASK * np.uint8(255)),
        ("cut-out.png", np.dstack([RGB, MASK * np.uint8(255)])),
    ],
)
def test_masks_in_every_style(save, name, pixels):
    assert np.array_equal(read_mask(save(pixels, name), RGB.shape), MASK)


def test_a_mask_is_turned_by_its_exif(save):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(read_mask(save(np.rot90(MASK), "a.png", exif=exif), RGB.shape), MASK)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [(MASK.T, "48x64, but the photo is 64x48"), (MASK & False, "empty"), (~MASK, "covers")],
)
def test_unusable_masks_are_refused(save, pixels, cause):
    with pytest.raises(BodycastError, match=cause):
        read_mask(save(pixels, "mask.png"), MASK.shape)
