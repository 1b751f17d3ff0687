"""Input past a limit is refused from its header or its names, by the command, before a model is loaded."""

import struct
import subprocess
import sys
import zlib
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from bodycast import limits
from bodycast.errors import BodycastError
from bodycast.formats.footage import open_footage
from bodycast.formats.openpose import read_openpose
from bodycast.formats.pictures import read_depth, read_mask, read_photo

SCRIPT = """
import sys
from bodycast.cli import main
for line in sys.argv[1:]:
    assert main(line.split()) == 1, line
assert "torch" not in sys.modules
"""


def claim(path, width, height):
    """A PNG that says it has this size, and so cannot be decoded."""
    Image.new("L", (1, 1)).save(path)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    return path


def film(path, width, ticks):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate=30, width=width, height=2)
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(np.zeros((2, width, 3), np.uint8), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def test_the_command_refuses_what_is_past_each_limit(tmp_path):
    claim(tmp_path / "huge.png", 16_000, 16_000)
    film(tmp_path / "wide.mkv", 32_002, [0])
    film(tmp_path / "long.mkv", 2, [0, 1, 2, 3, 1_000_010])
    refusals = {
        "reconstruct huge.png -o a.glb": "huge.png: it is too large: the limit is 250 megapixels",
        "reconstruct huge.png -o a.glb --resolution 1025": "between 32 and 1024",
        "fit wide.mkv -o a.npz": "wide.mkv: it is 32002x2, and the limit is",
        "fit long.mkv -o a.npz": "long.mkv: it has more than the limit of 1,000,000 frames",
        f"fit {'long.mkv ' * 65} -o a.npz": "1 to 64 cameras",
    }
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT, *refusals], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    for line, cause in zip(result.stderr.splitlines(), refusals.values(), strict=True):
        assert cause in line


@pytest.mark.parametrize("size", [(16_000, 16_000), (60_000, 60_000), (1, 32_001)])
def test_every_kind_of_picture_has_the_limit(tmp_path, size):
    path = claim(tmp_path / "huge.png", *size)
    for read in read_photo, open_footage, lambda p: read_mask(p, size), lambda p: read_depth(p, size):
        with pytest.raises(BodycastError, match=r"huge\.png.*250 megapixels and 32,000 pixels a side"):
            read(path)


def test_a_phones_200_megapixels_are_within_the_limit(tmp_path):
    with pytest.raises(BodycastError, match="cut short"):
        read_photo(claim(tmp_path / "a.png", 16_320, 12_240))


@pytest.mark.parametrize(("read", "suffix"), [(open_footage, "png"), (read_openpose, "json")])
def test_a_folder_of_too_many_frames_is_refused_by_their_names(tmp_path, monkeypatch, read, suffix):
    for module in "files", "footage":
        monkeypatch.setattr(f"bodycast.formats.{module}.MAX_FRAMES", 4)
    for number in range(5):
        (tmp_path / f"{number}.{suffix}").touch()
    with pytest.raises(BodycastError, match="limit of 4 frames"):
        read(tmp_path)


def test_the_manual_states_the_limits():
    manual = (Path(__file__).parents[2] / "docs" / "inputs.md").read_text("utf-8")
    low, high = limits.RESOLUTIONS
    for figure in (
        f"{limits.MAX_PIXELS // 10**6} megapixels",
        f"{limits.MAX_SIDE:,} pixels",
        f"{limits.MAX_FRAMES:,} frames",
        f"{limits.MAX_CAMERAS} cameras",
        f"{low} to {high}",
    ):
        assert figure in manual
