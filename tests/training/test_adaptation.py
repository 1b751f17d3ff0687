import json
import shutil
import signal
import subprocess
import sys
import time

import av
import numpy as np
import pytest
import torch
from PIL import Image

from bodycast.demo import PHOTO
from bodycast.errors import BodycastError
from bodycast.photo.estimate import Estimate
from bodycast.photo.networks.models import Networks
from bodycast.photo.networks.weights import load_networks, save_networks
from bodycast.photo.pipeline import Pipeline, Shot
from bodycast.photo.scene import Scene
from bodycast_training import user_photos
from bodycast_training.cli import _parser, main
from bodycast_training.people.files import load_person
from bodycast_training.people.library import Library, split_clips
from bodycast_training.people.mocap import Clip
from bodycast_training.people.skeleton import BONE
from bodycast_training.photo.evaluate import depth_gaps
from bodycast_training.photo.presets import PRESETS
from bodycast_training.render.samples import Sample, sample_files
from bodycast_training.starter import write_assets


@pytest.fixture(scope="module")
def album(data, tmp_path_factory):
    """Two usable photos among other things."""
    folder = tmp_path_factory.mktemp("Fotos ü")
    (folder / "trip/.thumbnails").mkdir(parents=True)
    sample = Sample.load(sample_files(data / "training")[0])
    for name, mask in ("a.JPG", "A_Mask.png"), ("trip/写真.png", "trip/写真_mask.png"):
        Image.fromarray(sample.dense(sample.colors)).save(folder / name)
        Image.fromarray(sample.mask).save(folder / mask)
    shutil.copy(folder / "a.JPG", folder / "speck.jpg")
    Image.fromarray(np.pad(np.ones((8, 8), bool), 60)).save(folder / "speck_mask.png")
    for name in "broken.jpg", "broken.mp4", "notes.txt", ".DS_Store", "trip/.thumbnails/b.jpg":
        (folder / name).write_text("not a picture")
    return folder


def adapt(data, album, start, output):
    options = "--steps 12 --samples 2 --save-every 0 --learning-rate 0.01 --device cpu"
    return ["adapt", str(data), str(album), "-o", str(output), "--weights", str(start), *options.split()]


@pytest.fixture(scope="module")
def adapted(data, album, trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    assert main(adapt(data, album, trained, folder)) == 0
    return folder


def test_only_the_distance_network_learns_and_it_comes_closer_to_the_depth(trained, adapted):
    before, after = (load_networks(folder).state_dict() for folder in (trained, adapted))
    assert {key.split(".")[0] for key in before if not torch.equal(before[key], after[key])} == {"sdf"}
    first, *_, last = map(json.loads, (adapted / "log.jsonl").read_text().splitlines())
    assert last["gap_mm"] < first["gap_mm"]
    assert min(last["volume"], last["surface"], last["synthetic"]) > 0


def test_the_hint_stage_adds_its_networks_and_the_product_uses_them(data, trained, tmp_path):
    options = "--steps 3 --samples 2 --batch 2 --learning-rate 0.1 --device cpu"
    assert main(["hint", str(data), "-o", str(tmp_path), "--weights", str(trained), *options.split()]) == 0
    before, after = (load_networks(folder).state_dict() for folder in (trained, tmp_path))
    changed = {
        key.split(".")[0] for key in after if key not in before or not torch.equal(before[key], after[key])
    }
    assert changed == {"hint", "sdf"}
    sample = Sample.load(sample_files(data / "training")[0])
    plain, hinted = (
        Pipeline(folder, torch.device("cpu")).look(Shot(sample.dense(sample.colors), sample.mask)).estimate
        for folder in (trained, tmp_path)
    )
    assert plain.advice is None and hinted.advice.features.any()
    assert not torch.equal(plain.depths, hinted.depths)


def test_unusable_files_are_listed_with_a_reason(album, adapted):
    lines = (adapted / "skipped.txt").read_text("utf-8").splitlines()
    names = [line.removeprefix(str(album))[1:].split(":")[0] for line in lines]
    assert names == ["broken.jpg", "broken.mp4", "notes.txt", "speck.jpg"]
    assert "too small" in lines[-1]
    assert len(list((adapted / "estimates").glob("*.json"))) == 2


def test_a_killed_run_resumes_to_the_same_weights(data, album, trained, adapted, tmp_path):
    shutil.copytree(adapted / "estimates", tmp_path / "estimates")
    arguments = adapt(data, album, trained, tmp_path)
    with subprocess.Popen([sys.executable, "-m", "bodycast_training", *arguments]) as process:
        while process.poll() is None and not (tmp_path / "adapt-000002.png").exists():
            time.sleep(0.01)
        process.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
    assert 2 <= torch.load(tmp_path / "adapt.checkpoint")["step"] < 12
    assert main(arguments) == 0
    whole, broken = (torch.load(folder / "adapt.checkpoint")["networks"] for folder in (adapted, tmp_path))
    torch.testing.assert_close(whole, broken, rtol=0, atol=0)


def test_a_folder_with_nothing_usable_is_refused(data, album, trained, tmp_path, capsys):
    assert main(adapt(data, album / "notes.txt", trained, tmp_path)) == 1
    assert "skipped.txt" in capsys.readouterr().err
    with pytest.raises(BodycastError, match="does not exist"):
        user_photos.find_sources([album / "missing"])


def test_a_video_gives_a_masked_picture_each_second(tmp_path, monkeypatch):
    monkeypatch.setattr("bodycast.detect.masks.people._sam", lambda progress: None)  # it is slow
    person = Image.open(PHOTO).convert("RGB").resize((240, 320))
    with av.open(str(tmp_path / "clip.MOV"), "w", "mov") as container:
        stream = container.add_stream("mpeg4", 2, width=240, height=320, bit_rate=2_000_000)
        for picture in [person] * 2 + [Image.new("RGB", person.size)] * 2:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
    save_networks(Networks(PRESETS["tiny"].sizes), tmp_path / ".weights")
    (source,), skipped = user_photos.find_sources([tmp_path]), []
    ((_, mask),) = source.people(Pipeline(tmp_path / ".weights", torch.device("cpu")), skipped)
    assert 0.05 < mask.mean() < 0.6
    assert len(skipped) == 1
    assert "at 1 s: No person" in skipped[0]


def test_the_ablation_reports_every_variant(data, album, trained, adapted, tmp_path, capsys):
    shutil.copytree(adapted / "estimates", tmp_path / "estimates")
    options = (
        "-o",
        tmp_path,
        "--weights",
        trained,
        "--test-photos",
        album / "trip",
        "--samples",
        2,
        "--steps",
        1,
    )
    assert main(["ablate", *map(str, [data, album / "a.JPG", *options])]) == 0
    printed = capsys.readouterr().out
    report = json.loads(printed[printed.index("{\n") :])
    assert list(report) == ["picture", "true-normals", "true-depth", "M1", "M2", "M3", "M4"]
    lines = map(json.loads, (tmp_path / "seed0/log.jsonl").read_text().splitlines())
    used = {line["stages"]: {"volume", "surface"} & set(line) for line in lines}
    assert [used[name] for name in ("M2", "M3", "M4")] == [set(), {"surface"}, {"volume", "surface"}]


def test_the_gap_to_a_tilted_sheet_is_measured_in_metres_both_ways():
    mask = torch.ones(1, 1, 64, 64)
    depths = (torch.arange(64) * 2 - 63).div(64).expand(1, 2, 64, 64)
    found = Estimate(mask, mask, depths, Scene(np.array([0, -1.0, 0]), 0, height=1.2, stretch=1))
    corners = np.array([[x, y, x + 0.01] for x in (-1.2, 1.2) for y in (-1.2, 1.2)])
    faces = np.array([[0, 1, 2], [1, 3, 2]] * 4)
    shortest, along = depth_gaps(found, corners, faces)
    np.testing.assert_allclose(along, 0.005, rtol=1e-3)
    np.testing.assert_allclose(shortest, 0.005 / np.sqrt(2), rtol=1e-3)


def test_the_starter_assets_are_rigged_people_and_clips_on_both_sides_of_the_split(tmp_path):
    write_assets(tmp_path)
    library = Library([tmp_path])
    assert [len(group) for group in (library.training, library.held_out, *split_clips(library.clips))] == [
        6,
        2,
    ] * 2
    skeleton = load_person(library.training[0]).skeleton
    assert np.all(
        np.diff([skeleton.joint(f"{n}.L")[0] for n in ("collar", "upperarm", "forearm", "hand")]) > 0.03
    )
    assert np.all(np.diff([skeleton.joint(f"{n}.R")[1] for n in ("thigh", "calf", "foot", "toe")]) < 0)
    knees = Clip(library.clips[0]).poses(np.arange(150))[:, BONE["calf.L"]]
    assert np.ptp(knees[:, 1, 1]) > 0.2


@pytest.mark.parametrize("recipe", [["quickstart"], ["rebuild", "assets", "photos"]])
def test_the_recipes_name_every_stage_with_options_that_exist(recipe, tmp_path):
    args = _parser().parse_args([*recipe, "-o", str(tmp_path)])
    stages = [_parser().parse_args(arguments).stage for arguments in args.recipe(args)]
    assert {"generate", "photo", "adapt", "motion", "regressor", "collaborate"} <= set(stages)
