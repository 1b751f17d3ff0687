import numpy as np
import OpenEXR
import pytest
from PIL import Image

from bodycast.errors import BodycastError
from bodycast.formats.pictures import read_depth, read_exr

DEPTH = np.linspace(1, 4, 48 * 64, dtype=np.float32).reshape(48, 64)


def write(path, content):
    if isinstance(content, dict):
        OpenEXR.File({}, {name: np.ascontiguousarray(plane) for name, plane in content.items()}).write(
            str(path)
        )
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        Image.fromarray(content).save(path)
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.npy", DEPTH.astype(np.float64)),
        ("a.npy", DEPTH[..., None]),
        ("a.png", (DEPTH * 1000).round().astype(np.uint16)),
        ("a.tif", (DEPTH * 1000).round().astype(np.uint16)),
        ("a.TIFF", DEPTH),
        ("深さ.exr", {"Y": DEPTH}),
        ("a.exr", dict.fromkeys("RGB", DEPTH)),
        ("a.exr", {**dict.fromkeys("RGB", DEPTH / 9), "ViewLayer.Depth.Z": DEPTH}),
    ],
)
def test_depth_arrives_in_metres(tmp_path, name, content):
    depth = read_depth(write(tmp_path / name, content), DEPTH.shape)
    assert depth.dtype == np.float32
    np.testing.assert_allclose(depth, DEPTH, atol=0.0006)


def test_unknown_depth_is_zero(tmp_path):
    holes = DEPTH.copy()
    holes[0, :5] = np.nan, np.inf, -np.inf, -1, 1e10
    depth = read_depth(write(tmp_path / "a.npy", holes), DEPTH.shape)
    assert np.array_equal(np.flatnonzero(depth == 0), range(5))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", DEPTH.astype(np.uint8), "8-bit"),
        ("a.jpg", DEPTH.astype(np.uint8), "must be .npy"),
        ("a.npy", DEPTH.astype(object), "Python objects"),
        ("a.npy", DEPTH.astype(np.uint16), "floating-point metres"),
        ("a.npy", DEPTH.T, "48x64, but the photo is 64x48"),
        ("a.npy", np.dstack([DEPTH] * 3), "one value per pixel"),
        ("a.npy", DEPTH * 0, "no depth"),
        ("a.exr", {"R": DEPTH, "G": DEPTH / 2, "B": DEPTH}, "colour picture"),
    ],
)
def test_unusable_depth_is_refused(tmp_path, name, content, cause):
    with pytest.raises(BodycastError, match=cause):
        read_depth(write(tmp_path / name, content), DEPTH.shape)


@pytest.mark.parametrize(("name", "content"), [("a.npy", DEPTH), ("a.exr", {"Z": DEPTH})])
@pytest.mark.parametrize("kept", [20, -200])
def test_truncated_depth_is_refused_without_printing(tmp_path, capfd, name, content, kept):
    path = write(tmp_path / name, content)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(BodycastError, match="cut short"):
        read_depth(path, DEPTH.shape)
    assert capfd.readouterr().out == ""


def test_exr_colours_are_in_rgb_order(tmp_path):
    planes = {name: (DEPTH * (1 + index)).astype(np.float16) for index, name in enumerate("RGBA")}
    picture = read_exr(write(tmp_path / "a.exr", planes))
    assert picture.dtype == np.float32
    assert np.array_equal(picture, np.dstack([planes[name] for name in "RGB"]))
