"""The close-up stages, on the mannequin."""

import json

import torch

from bodycast.detail import load_close_up_network
from bodycast.photo.networks.weights import SHIPPED, load_networks
from bodycast_training.cli import main
from bodycast_training.detail.close_ups import close_ups
from bodycast_training.people.library import split
from bodycast_training.render.samples import Sample, sample_files
from bodycast_training.render.workers import studio_of


def test_close_ups_are_seeded_and_teach_only_a_copy(make_glb, tmp_path):
    rigged, data, output = (tmp_path / name for name in ("rigged", "data", "weights"))
    rigged.mkdir()
    for side in split([rigged / f"{n}.glb" for n in range(99)]):
        side[0].write_bytes(make_glb())
    assert main(["close-ups", str(rigged), "-o", str(data), "--people", "1", "--workers", "1"]) == 0
    kind, again = next(close_ups(studio_of((rigged,)), 0, 0, False))
    assert (Sample.load(sample_files(data / "training" / kind)[0]).colors == again.colors).all()

    options = "--steps 2 --batch 2 --device cpu"
    assert main(["detail", str(data), "-o", str(output), *options.split()]) == 0
    normals = load_networks(SHIPPED).normals
    assert not all(
        map(torch.equal, load_close_up_network(output, normals).parameters(), normals.parameters())
    )
    assert [path.name for path in output.glob("*.safetensors")] == ["detail.safetensors"]
    assert 0 < json.loads((output / "log.jsonl").read_text())["head_degrees"] < 90


def test_training_without_close_ups_names_the_stage_that_makes_them(tmp_path, capsys):
    assert main(["detail", str(tmp_path), "-o", str(tmp_path / "weights"), "--device", "cpu"]) == 1
    assert "bodycast-train close-ups" in capsys.readouterr().err
