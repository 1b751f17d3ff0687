import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bodycast.detect.video.snapshots import snapshots
from bodycast.errors import BodycastError
from bodycast.formats.footage import natural_order, open_footage

PICTURE = np.kron([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [25, 25, 25]]], np.ones((24, 32, 1)))
PICTURE = PICTURE.astype(np.uint8)


def add_sound(container, seconds):
    audio = container.add_stream("aac", rate=8000, layout="mono")
    samples = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), "fltp", "mono")
    samples.sample_rate, samples.pts = 8000, 0
    container.mux([*audio.encode(samples), *audio.encode()])


def write(path, pictures=(PICTURE,) * 5, codec="libx264", ticks=None, prepare=None, sound=0, **options):
    with path.open("wb") as file, av.open(file, "w", **options) as container:
        stream = container.add_stream(codec, rate=30)
        context = stream.codec_context
        context.height, context.width = pictures[0].shape[:2]
        if codec == "libx265":
            context.options = {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"}
        if prepare:
            prepare(stream)
        if sound:
            add_sound(container, sound)
        for tick, picture in zip(ticks or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
                format=context.pix_fmt or "yuv420p",
                dst_colorspace={1: "itu709", 9: "bt2020"}.get(context.colorspace, "itu601"),
                dst_color_range=context.color_range,
            )
            frame.color_primaries, frame.color_trc = context.color_primaries, context.color_trc
            frame.pts, frame.time_base = tick, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def noise(count):
    return np.random.default_rng(0).integers(0, 255, (count, 48, 64, 3), np.uint8)


def assert_shows(footage, picture, tolerance=4):
    rgb = next(footage.frames())[1]
    assert rgb.shape == picture.shape and rgb.dtype == np.uint8 and footage.size == picture.shape[1::-1]
    snapshot = next(snapshots(footage))[1]
    for shown in rgb, snapshot.sample(np.eye(2, 3), footage.size):
        assert np.percentile(np.abs(shown.astype(int) - picture), 80) <= tolerance


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("кам 1 %03d.MOV", "libx264"),
        ("a.mkv", "libx264"),
        ("a.webm", "libvpx"),
        ("a.avi", "mpeg4"),
        ("a.avi", "libx264"),
        ("a.mts", "libx264"),
        ("a.mpg", "mpeg2video"),
        ("a.flv", "libx264"),
        ("a.wmv", "wmv2"),
        ("a.h264", "libx264"),
    ],
)
def test_a_video_gives_its_frames_and_their_times(tmp_path, name, codec):
    footage = open_footage(write(tmp_path / name, [PICTURE] * 20, codec))
    assert_shows(footage, PICTURE)
    assert footage.fps == pytest.approx(30, rel=0.01)
    assert footage.count == 20 or name in ("a.mpg", "a.flv", "a.h264")
    assert [seconds for seconds, _ in footage.frames()] == pytest.approx(np.arange(20) / 30, abs=1e-3)


def test_times_follow_a_variable_rate_from_a_late_start(tmp_path):
    footage = open_footage(write(tmp_path / "a.mp4", ticks=[60, 61, 64, 65, 70]))
    assert [seconds for seconds, _ in footage.frames()] == pytest.approx(np.array([0, 1, 4, 5, 10]) / 30)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_may_outlast_the_pictures(tmp_path, name):
    assert len(list(open_footage(write(tmp_path / name, sound=2)).frames())) == 5


def test_a_title_in_an_old_encoding_does_no_harm(tmp_path):
    path = write(tmp_path / "a.avi", codec="mpeg4", prepare=lambda s: s.metadata.update(title="cafe"))
    assert b"cafe" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert_shows(open_footage(path), PICTURE)


@pytest.mark.parametrize("quarters", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_video_is_turned_as_its_flag_says(tmp_path, quarters, mirrored):
    path = write(tmp_path / "a.mp4", prepare=lambda s: s.set_display_rotation(90 * quarters, hflip=mirrored))
    assert_shows(open_footage(path), np.rot90(PICTURE, quarters)[:, :: -1 if mirrored else 1])


@pytest.mark.parametrize(
    ("settings", "stretch"),
    [
        ({"pix_fmt": "yuv420p10le"}, 1),
        ({"pix_fmt": "yuv420p10le", "color_range": 2}, 1),
        ({"color_range": 2}, 1),
        ({"colorspace": 1, "color_range": 1}, 1),
        ({"sample_aspect_ratio": Fraction(2)}, 2),
    ],
)
def test_depth_range_matrix_and_pixel_shape_are_honoured(tmp_path, settings, stretch):
    def prepare(stream):
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)

    assert_shows(open_footage(write(tmp_path / "a.mp4", prepare=prepare)), PICTURE.repeat(stretch, axis=1))


@pytest.mark.parametrize(
    ("codec", "pixels", "primaries", "transfer"),
    [
        ("libx265", "yuv420p10le", 1, 1),
        ("libx265", "yuv420p", 12, 1),
        ("libx265", "yuv420p10le", 9, 18),
        ("libx265", "yuv420p10le", 9, 16),
        ("prores_ks", "yuv422p10le", 9, 18),
    ],
)
def test_a_phones_upright_wide_gamut_or_hdr_video_looks_like_a_plain_one(
    tmp_path, coded, codec, pixels, primaries, transfer
):
    def prepare(stream):
        context = stream.codec_context
        context.pix_fmt, context.color_primaries, context.color_trc = pixels, primaries, transfer
        context.colorspace, context.color_range = 9 if primaries == 9 else 1, 1
        stream.set_display_rotation(-90)

    muted = PICTURE.repeat(2, 0).repeat(2, 1) // 2 + 70  # x265 crashes on a picture below 64 pixels
    stored = np.rot90(coded(muted, primaries, transfer) * 255).round().astype(np.uint8, order="C")
    assert_shows(
        open_footage(write(tmp_path / 'Zoë\'s "take".MOV', [stored] * 3, codec, prepare=prepare)), muted, 6
    )


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_video_that_is_cut_short_is_refused_on_opening(tmp_path, name, options):
    path = write(tmp_path / name, noise(60), options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(BodycastError, match=f"{name}: .*cut short"):
        open_footage(path)


def test_a_video_that_changes_size_is_refused_where_it_does(tmp_path):
    first, second = write(tmp_path / "a.ts"), write(tmp_path / "b.ts", [PICTURE[:32]] * 5, ticks=range(5, 10))
    first.write_bytes(first.read_bytes() + second.read_bytes())
    with pytest.raises(BodycastError, match="from 64x48 to 64x32 at frame"):
        list(open_footage(first).frames())


def test_what_is_not_footage_is_refused_by_name_and_cause(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "folder").mkdir()
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    with av.open(tmp_path / "sound.m4a", "w") as container:
        add_sound(container, 1)
    causes = {
        "missing.mp4": "does not exist",
        "empty.mp4": "is empty",
        "text.mp4": "not a video",
        "sound.wav": "not a video",
        "sound.m4a": "holds no video",
        "folder": "holds no frames",
    }
    for name, cause in causes.items():
        with pytest.raises(BodycastError, match=f"{name}: .*{cause}"):
            open_footage(tmp_path / name)


def test_a_path_only_ever_means_that_one_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    for name, cause in (("file:a.mp4", "does not exist"), ("list.mp4", "not a video")):
        with pytest.raises(BodycastError, match=cause):
            open_footage(name)


def test_a_folder_is_read_in_natural_order_without_its_other_files(tmp_path):
    for number, name in ((10, "f10.png"), (2, "F2.PNG"), (1, "f001.bmp")):
        Image.new("L", (8, 6), number).save(tmp_path / name)
    for name in ("._f1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_text("other")
    (tmp_path / "more.png").mkdir()
    footage = open_footage(tmp_path)
    assert (footage.size, footage.fps, footage.count) == ((8, 6), None, 3)
    assert [(seconds, rgb[0, 0, 0]) for seconds, rgb in footage.frames()] == [(None, n) for n in (1, 2, 10)]


@pytest.mark.parametrize("other", ["1_mask.png", "1 - Copy.png", "01.jpg"])
def test_masks_and_copies_are_not_played_between_the_frames(tmp_path, other):
    for name in "1.png", "2.png", other:
        Image.new("L", (8, 6)).save(tmp_path / name)
    with pytest.raises(BodycastError, match=f"{other}.* the same frame number"):
        open_footage(tmp_path)


def test_frames_may_be_of_any_kind_and_turned_by_exif(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in "9.heic", "10.webp":
        Image.fromarray(np.rot90(PICTURE)).save(tmp_path / name, exif=exif.tobytes(), quality=95)
    Image.fromarray(PICTURE).convert("CMYK").save(tmp_path / "11.tif")
    errors = [np.median(abs(rgb.astype(int) - PICTURE)) for _, rgb in open_footage(tmp_path).frames()]
    assert len(errors) == 3 and max(errors) <= 2


def test_a_frame_of_another_size_is_named(tmp_path):
    Image.new("L", (8, 6)).save(tmp_path / "1.png")
    Image.new("L", (6, 8)).save(tmp_path / "2.png")
    with pytest.raises(BodycastError, match=r"2\.png is 6x8, but 1\.png is 8x6"):
        list(open_footage(tmp_path).frames())


def test_a_still_is_one_frame(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.PNG")
    footage = open_footage(tmp_path / "a.PNG")
    assert_shows(footage, PICTURE)
    assert (footage.fps, footage.count) == (None, 1)


@given(st.text(), st.lists(st.integers(0, 10**6)))
def test_numbers_in_names_sort_by_value(stem, numbers):
    names = sorted((f"{stem}_{number}.png" for number in numbers), key=natural_order)
    assert names == [f"{stem}_{number}.png" for number in sorted(numbers)]
