"""The close-up stages, on the mannequin."""

import json

import torch

from bodycast.detail import load_close_up_network
from bodycast.photo.weights import load_networks
from bodycast_training.cli import main


def test_close_ups_are_seeded_and_teach_only_a_copy(assets, trained, tmp_path):
    for name in "data", "again":
        assert (
            main(["close-ups", str(assets), "-o", str(tmp_path / name), "--people", "2", "--workers", "1"])
            == 0
        )
    files = [
        [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.safetensors"))]
        for name in ("data", "again")
    ]
    assert files[0]
    assert files[0] == files[1]

    output, options = tmp_path / "weights", "--steps 3 --batch 2 --device cpu"
    assert (
        main(
            ["detail", str(tmp_path / "data"), "-o", str(output), "--weights", str(trained), *options.split()]
        )
        == 0
    )
    normals = load_networks(trained).normals
    assert not all(
        map(torch.equal, load_close_up_network(output, normals).parameters(), normals.parameters())
    )
    assert [path.name for path in output.glob("*.safetensors")] == ["detail.safetensors"]
    assert 0 < json.loads((output / "log.jsonl").read_text())["head_degrees"] < 90
