"""The product from end to end, with the shipped weights."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from scipy.spatial import KDTree

import bodycast
from bodycast.cli import main, output_paths
from bodycast.demo import PHOTO
from bodycast.detect.masks.people import person_mask
from bodycast.formats.pictures import read_photo
from bodycast.photo import pipeline
from bodycast.preview import render


@pytest.fixture(scope="module")
def mask(tmp_path_factory):
    path = tmp_path_factory.mktemp("mask") / "mask.png"
    Image.fromarray(person_mask(read_photo(PHOTO), 1, torch.device("cpu"))).save(path)
    return path


def load_solid(path):
    loaded = trimesh.load_mesh(path)
    mesh = trimesh.Trimesh(loaded.vertices, loaded.faces)  # welds by position
    assert mesh.is_volume
    assert mesh.body_count == 1
    return mesh


def test_the_demo_makes_a_person_and_a_preview(demo_files):
    mesh_path, preview = demo_files[:2]
    mesh = load_solid(mesh_path)
    height = mesh.extents[1]
    width, _, depth = np.ptp(mesh.vertices[np.abs(mesh.vertices[:, 1] - 0.79 * height) < 0.02], axis=0)
    assert mesh.bounds[0, 1] == pytest.approx(0, abs=1e-5)
    assert 1.55 < height < 1.95
    assert 0.15 < depth < width < 0.6  # across the shoulders
    assert 0.045 < mesh.volume < 0.13
    toes, shins = (mesh.vertices[np.abs(mesh.vertices[:, 1] - y) < 0.03, 2].max() for y in (0.03, 0.25))
    assert toes > shins + 0.03
    assert np.asarray(Image.open(preview)).std() > 20
    span, standing, _ = trimesh.load_mesh(demo_files[-1]).extents  # the rigged one rests in a T-pose
    assert (span, standing) == pytest.approx((height, height), rel=0.1)


@pytest.mark.parametrize("suffix", ["obj", "stl"])
def test_height_mask_and_resolution_are_obeyed(mask, tmp_path, suffix):
    output = tmp_path / f"a person.{suffix}"
    options = ["--mask", str(mask), "--height", "1.2", "--resolution", "128"]
    assert main(["reconstruct", str(PHOTO), "-o", str(output), *options]) == 0
    mesh = load_solid(output)
    assert mesh.extents[1] == pytest.approx(1.2, rel=0.02)
    assert mesh.edges_unique_length.mean() == pytest.approx(1.2 / 128, rel=0.25)


def test_the_front_has_the_photos_colours(mask):
    mesh = bodycast.reconstruct(PHOTO, mask=mask, resolution=128)
    photo, inside = read_photo(PHOTO).rgb, np.asarray(Image.open(mask))
    rows, heights = np.nonzero(inside)[0], mesh.vertices[:, 2] / mesh.vertices[:, 2].max()
    for level in 0.3, 0.7:
        in_photo = photo[inside][np.abs((rows.max() - rows) / np.ptp(rows) - level) < 0.04]
        on_mesh = mesh.colors[np.abs(heights - level) < 0.04]
        assert np.median(on_mesh, 0) == pytest.approx(np.median(in_photo, 0), abs=25)


def test_a_given_depth_becomes_the_front_surface(mask, tmp_path):
    inside = np.asarray(Image.open(mask))
    rows = np.nonzero(inside)[0]
    level = (rows.max() - np.arange(len(inside)))[:, None] / np.ptp(rows)
    fronts = []
    for lean in 0, 0.3:
        np.save(tmp_path / "depth.npy", np.where(inside, 3 + lean * level, 9))
        points = bodycast.reconstruct(
            PHOTO, mask=mask, depth=tmp_path / "depth.npy", height=1.7, resolution=128
        ).vertices
        knee, chest = (points[np.abs(points[:, 2] - 1.7 * at) < 0.02, 1].min() for at in (0.25, 0.75))
        fronts.append(chest - knee)
    assert fronts[1] - fronts[0] == pytest.approx(0.15, abs=0.02)


def test_a_larger_copy_of_the_photo_gives_the_same_person(mask, tmp_path):
    for source, name in (PHOTO, "photo.jpg"), (mask, "mask.png"):
        picture = Image.open(source).convert("RGB")
        picture.resize((picture.width * 4, picture.height * 4), Image.Resampling.BICUBIC).save(
            tmp_path / name, quality=95
        )
    small, large = (
        bodycast.reconstruct(photo, mask=outline, height=1.7, resolution=192).vertices
        for photo, outline in [(PHOTO, mask), (tmp_path / "photo.jpg", tmp_path / "mask.png")]
    )
    assert KDTree(small).query(large)[0].mean() < 0.008


def test_legs_below_the_frame_are_completed_at_the_right_scale(mask, tmp_path):
    inside = np.asarray(Image.open(mask))
    rows = np.nonzero(inside)[0]
    box = 0, 0, inside.shape[1], int(rows.min() + 0.68 * np.ptp(rows))
    for source, name in (PHOTO, "photo.png"), (mask, "mask.png"):
        Image.open(source).crop(box).save(tmp_path / name)
    whole, cut = (
        bodycast.reconstruct(photo, mask=outline, height=1.8, resolution=96, texture=False).vertices
        for photo, outline in [(PHOTO, mask), (tmp_path / "photo.png", tmp_path / "mask.png")]
    )
    assert cut[:, 2].max() == pytest.approx(1.8, abs=0.04)
    shoulders = [np.ptp(points[np.abs(points[:, 2] - 1.38) < 0.03, 0]) for points in (whole, cut)]
    assert shoulders[1] == pytest.approx(shoulders[0], rel=0.1)
    shins = cut[np.abs(cut[:, 2] - 0.25) < 0.02, 0]
    assert 0.18 < np.ptp(shins) < 0.45  # two of them


def test_a_back_photo_colours_the_back_and_a_second_front_is_refused(mask, tmp_path):
    options = {"mask": mask, "resolution": 96, "height": 1.8}
    behind = render(bodycast.reconstruct(PHOTO, **options), 180)
    opaque = (behind != behind[0, 0]).any(2)
    middle = int(np.nonzero(opaque[170])[0].mean())
    behind[150:200, middle - 20 : middle + 20] = 200, 20, 20
    Image.fromarray(np.dstack([behind, opaque * np.uint8(255)])).save(tmp_path / "back.png")
    mesh = bodycast.reconstruct(PHOTO, back=tmp_path / "back.png", **options)
    red = mesh.vertices[(mesh.colors[:, 0] > 140) & (mesh.colors[:, 1] < 60)]
    chest = mesh.vertices[np.abs(mesh.vertices[:, 2] - red[:, 2].mean()) < 0.02]
    assert red[:, 2].mean() == pytest.approx(1.33, abs=0.06)
    assert red[:, 1].min() > np.median(chest[:, 1])
    Image.fromarray(np.dstack([read_photo(PHOTO).rgb, np.asarray(Image.open(mask).convert("L"))])).save(
        tmp_path / "front.png"
    )
    with pytest.raises(bodycast.BodycastError, match="opposite"):
        bodycast.reconstruct(PHOTO, back=tmp_path / "front.png", **options)


def test_the_exif_focal_length_sets_the_cameras_distance(mask, tmp_path, monkeypatch):
    exif, sights = Image.Exif(), []
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    Image.open(PHOTO).convert("RGB").save(tmp_path / "photo.jpg", exif=exif)
    monkeypatch.setattr(pipeline, "painted", lambda *given: sights.extend(given[1]))
    bodycast.reconstruct(tmp_path / "photo.jpg", mask=mask, resolution=48, height=1.8)
    eye = np.linalg.inv(sights[0].projection)[:, 2]
    tall, focal = np.ptp(np.nonzero(sights[0].mask)[0]), 26 * np.hypot(512, 768) / np.hypot(24, 36)
    assert -eye[1] / eye[3] == pytest.approx(1.8 * focal / tall, rel=0.2)


def test_one_bad_photo_does_not_stop_the_others(tmp_path, capsys):
    photos = [str(tmp_path / "missing.jpg"), str(PHOTO)]
    assert (
        main(["reconstruct", *photos, "-o", str(tmp_path / "out"), "--resolution", "64", "--format", "ply"])
        == 1
    )
    assert "missing.jpg" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["demo.ply"]


@pytest.mark.parametrize(
    ("photo", "options", "environment", "cause"),
    [
        ("wall.png", [], {}, "No person"),
        ("notes.jpg", [], {}, "notes.jpg"),
        (PHOTO, ["--height", "175"], {}, "metres"),
        (PHOTO, ["--resolution", "5000"], {}, "1024"),
        (PHOTO, ["--faces", "10"], {}, "1000"),
        (PHOTO, ["--rig", "-o", "out.obj"], {}, ".glb"),
        (PHOTO, ["--weights", "."], {}, "normals.safetensors"),
        (PHOTO, ["--device", "abacus"], {}, "abacus"),
        (PHOTO, [], {"HF_HUB_CACHE": "empty", "BODYCAST_OFFLINE": "1"}, "not downloaded"),
    ],
)
def test_a_failure_is_one_sentence_and_keeps_the_old_output(
    tmp_path, monkeypatch, photo, options, environment, cause
):
    Image.new("RGB", (300, 400), "tan").save(tmp_path / "wall.png")
    (tmp_path / "notes.jpg").write_text("not a picture")
    (tmp_path / "out.glb").write_text("earlier work")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    command = [sys.executable, "-m", "bodycast", "reconstruct", photo, "-o", "out.glb", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert (tmp_path / "out.glb").read_text() == "earlier work"


@given(st.lists(st.sampled_from(["a.jpg", "x/a.png", "A.png", "a_1.jpg", "a_2.jpg", "b.jpg"]), min_size=2))
def test_no_photo_overwrites_anothers_mesh(names):
    paths = output_paths([Path(name) for name in names], "out", "glb")
    assert len({str(path).casefold() for path in paths}) == len(names)


def test_real_photos_give_solids(shared_data, tmp_path):
    for photo in sorted((shared_data / "photos/pexels").iterdir())[:3]:
        bodycast.reconstruct(photo, tmp_path / "person.ply", resolution=256)
        assert 0.02 < load_solid(tmp_path / "person.ply").volume < 0.2


def test_on_a_card_the_networks_run_there_and_give_the_cpus_person(gpu):
    here, there = (
        bodycast.reconstruct(PHOTO, resolution=128, texture=False, device=device).vertices
        for device in ("cpu", gpu.name)
    )
    assert gpu.operations["convolution"] > 500 and gpu.operations["addmm"] > 500
    assert KDTree(here).query(there)[0].mean() < 0.005  # a third of a cell


def test_a_bust_gets_most_of_the_resolution(mask, tmp_path):
    left, top, right, bottom = Image.open(mask).getbbox()
    for source, name in (PHOTO, "photo.png"), (mask, "mask.png"):
        Image.open(source).crop((left, top - 9, right, top + (bottom - top) // 4)).save(tmp_path / name)
    mesh = bodycast.reconstruct(
        tmp_path / "photo.png", mask=tmp_path / "mask.png", resolution=96, texture=False
    )
    bust = trimesh.Trimesh(mesh.vertices, mesh.faces)
    crop_height = max(bust.extents[2], bust.extents[0] * 4 / 3)
    assert bust.extents[2] < 0.7
    assert 0.5 * 96 < crop_height / np.percentile(bust.edges_unique_length, 60) < 0.8 * 96
