import io
import struct
import time
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from bodycast.errors import BodycastError
from bodycast.formats.pictures import read_mask, read_photo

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


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(6, 1), (3, 2), (8, 3)])
def test_exif_rotation_is_applied(save, name, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert error(read_photo(save(np.rot90(RGB, turns), name, exif=exif)), RGB) < 3


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(save):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_is_blue = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    assert error(read_photo(save(RGB[..., ::-1], "a.png", icc_profile=red_is_blue)), RGB) < 1
    assert error(read_photo(save(RGB, "a.png", icc_profile=srgb[:100])), RGB) == 0


def test_only_real_transparency_is_kept(save):
    alpha = MASK * np.uint8(255)
    assert np.array_equal(read_photo(save(np.dstack([RGB, alpha]), "a.png")).alpha, alpha)
    assert np.array_equal(read_photo(save(alpha, "keyed.png", transparency=0)).alpha, alpha)
    assert read_photo(save(np.dstack([RGB, alpha | 250]), "a.png")).alpha is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        ("folder", "is a folder"),
        (b"", "is empty"),
        (b"<html>Not found</html>", "not a picture"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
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


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(save, side):
    path = save(RGB, "huge.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    start = time.process_time()
    with pytest.raises(BodycastError, match="120 megapixels"):
        read_photo(path)
    assert time.process_time() - start < 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@given(place=st.integers(0, 200), byte=st.integers(0, 255), cut=st.integers(0, 50))
def test_damage_gives_a_picture_or_a_clear_error(tmp_path_factory, kind, place, byte, cut):
    Image.fromarray(RGB).save(stream := io.BytesIO(), kind)
    data = bytearray(stream.getvalue())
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
        ("cut-out.png", np.dstack([RGB, MASK * np.uint8(255)])),
    ],
)
def test_masks_in_every_style(save, name, pixels):
    assert np.array_equal(read_mask(save(pixels, name), RGB.shape), MASK)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [(MASK.T, "48x64, but the photo is 64x48"), (MASK & False, "empty"), (~MASK, "covers")],
)
def test_unusable_masks_are_refused(save, pixels, cause):
    with pytest.raises(BodycastError, match=cause):
        read_mask(save(pixels, "mask.png"), MASK.shape)
