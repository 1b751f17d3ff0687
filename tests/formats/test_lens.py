import pytest
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from bodycast.formats.pictures import read_photo

PHONE = {"FocalLengthIn35mmFilm": 26, "ExifImageWidth": 4032, "ExifImageHeight": 3024}
CANON = {
    "FocalLength": IFDRational(50),
    "FocalPlaneXResolution": IFDRational(6_000_000, 878),
    "FocalPlaneResolutionUnit": 2,
    "ExifImageWidth": 6000,
    "ExifImageHeight": 4000,
}


@pytest.fixture
def focal(tmp_path):
    def focal(size, tags, name="a.jpg", **options):
        exif = Image.Exif()
        for key, value in tags.items():
            table = exif if key in ("Make", "Orientation") else exif.get_ifd(ExifTags.IFD.Exif)
            table[ExifTags.Base[key]] = value
        Image.new("RGB", size).save(tmp_path / name, exif=exif.tobytes(), **options)
        return read_photo(tmp_path / name).focal

    return focal


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.avif", "a.heic"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_resized_phone_photo_keeps_its_angle_of_view(focal, name, orientation):
    diagonals = 26 / (36**2 + 24**2) ** 0.5
    assert focal((400, 300), PHONE | {"Orientation": orientation}, name) == pytest.approx(
        500 * diagonals, 1e-3
    )


def test_the_sensor_size_stands_in_for_a_missing_equivalent(focal):
    assert focal((400, 600), CANON) == pytest.approx(50 / 22.3 * 600, 1e-3)


def test_apple_counts_digital_zoom_into_the_equivalent(focal):
    zoomed = PHONE | {"Make": "Apple", "FocalLengthIn35mmFilm": 52, "DigitalZoomRatio": IFDRational(2)}
    assert focal((400, 300), zoomed) == 2 * focal((400, 300), PHONE)


@pytest.mark.parametrize(
    ("size", "tags"),
    [
        pytest.param((400, 300), {}, id="no EXIF"),
        pytest.param((400, 300), PHONE | {"FocalLengthIn35mmFilm": 0}, id="unknown"),
        pytest.param((400, 300), {"FocalLength": IFDRational(42, 10)}, id="no sensor size"),
        pytest.param((450, 300), PHONE, id="cropped"),
        pytest.param((300, 375), {"FocalLengthIn35mmFilm": 26}, id="cropped, with no stated size"),
        pytest.param((400, 300), PHONE | {"DigitalZoomRatio": IFDRational(2)}, id="zoomed"),
        pytest.param((600, 400), CANON | {"ExifImageWidth": 600, "ExifImageHeight": 400}, id="stale"),
        pytest.param((600, 400), CANON | {"FocalLength": IFDRational(0, 0)}, id="manual lens"),
    ],
)
def test_a_focal_length_that_cannot_be_trusted_is_left_out(focal, size, tags):
    assert focal(size, tags) is None


@pytest.mark.parametrize("name", ["a.jpg", "a.webp"])
def test_a_crop_that_lightroom_recorded_is_noticed(focal, name):
    assert focal((400, 300), PHONE, name, xmp=b'<rdf:Description crs:HasCrop="True"/>') is None
    assert focal((400, 300), PHONE, name, xmp=b'<rdf:Description crs:HasCrop="False"/>')
