import json
import shutil
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bodycast
from bodycast.demo import PHOTO
from bodycast.errors import BodycastError
from bodycast.photo.networks.models import Networks
from bodycast_training import processes, trainer
from bodycast_training.cli import main
from bodycast_training.optimiser import orthogonalise
from bodycast_training.photo import losses
from bodycast_training.photo.augment import mirror
from bodycast_training.photo.batches import Steps, unpack
from bodycast_training.photo.presets import PRESETS
from bodycast_training.photo.stages import follow_the_depth


@pytest.fixture(scope="module")
def batch(data):
    return unpack(Steps(data / "training", (128, 128), 2, 2000, 0)[0], torch.device("cpu"))


def train(stage, data, output, *options):
    return main([stage, str(data), "-o", str(output), "--preset", "tiny", "--device", "cpu", *options])


def log(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def test_training_lowers_every_loss_and_the_product_loads_the_result(data, trained, tmp_path):
    for name, start in ("before", []), ("after", ["--weights", str(trained)]):  # both on the same batch
        assert train("photo", data, tmp_path / name, "--steps", "1", *start) == 0
    before, after = (log(tmp_path / name)[-1] for name in ("before", "after"))
    for name in "normals", "depth", "scene", "sdf", "back_depth", "wrong_side":
        assert after[name] < 0.95 * before[name]
    assert after["normal_degrees"] < before["normal_degrees"]  # 27 pictures carry over only a little
    assert (trained / "normals-depth-sdf-000120.png").exists()
    assert len(bodycast.reconstruct(PHOTO, weights=trained, resolution=96).faces) > 100


def test_curves_and_pictures_reach_tensorboard(trained):
    board = EventAccumulator(str(trained / "tensorboard/normals-depth-sdf")).Reload()
    assert [event.step for event in board.Scalars("loss/sdf")] == list(range(10, 121, 10))
    assert board.Scalars("validation/back_depth")[-1].value == pytest.approx(
        log(trained)[-1]["back_depth"], abs=1e-5
    )
    assert board.Images("validation")[-1].step == 120


def test_each_stage_changes_only_its_own_network(data, tmp_path, capsys):
    assert train("depth", data, tmp_path, "--steps", "2") == 1
    assert "builds on earlier" in capsys.readouterr().err
    assert train("normals", data, tmp_path, "--steps", "2") == 0
    for stage in "depth", "sdf":
        before = {path.stem: load_file(path) for path in tmp_path.glob("*.safetensors")}
        assert train(stage, data, tmp_path, "--steps", "2", "--learning-rate", "0.1") == 0
        for name, old in before.items():
            new = load_file(tmp_path / f"{name}.safetensors")
            assert all(torch.equal(old[key], new[key]) for key in old) == (name != stage)


SHORT = "--steps", "4", "--save-every", "0", "--learning-rate", "0.1"


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    """Samples without any for validation, and the folder of a short run on them."""
    folder = tmp_path_factory.mktemp("unbroken")
    shutil.copytree(data / "training", folder / "training")
    assert train("photo", folder, folder, *SHORT) == 0
    return folder


def networks(folder):
    return torch.load(folder / "normals-depth-sdf.checkpoint")["networks"]


def test_a_checkpoint_in_the_first_format_resumes_like_an_unbroken_run(unbroken, tmp_path, monkeypatch):
    factor = trainer.learning_rate_factor

    def interrupt(step, done):
        if step == 2:
            raise KeyboardInterrupt
        return factor(step, done)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "learning_rate_factor", interrupt)
        assert train("photo", unbroken, tmp_path, *SHORT) == 130
    state = torch.load(path := tmp_path / "normals-depth-sdf.checkpoint")
    torch.save(
        {key: state[key] for key in ("networks", "optimiser", "step", "seconds", "format_version")}, path
    )
    assert train("photo", unbroken, tmp_path, *SHORT) == 0
    assert [line["step"] for line in log(tmp_path)] == [1, 2, 3, 4]
    torch.testing.assert_close(networks(tmp_path), networks(unbroken), rtol=0, atol=0)


def test_two_processes_match_one(unbroken, tmp_path):
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    command = "--local-addr 127.0.0.1 -m bodycast_training photo --preset tiny --device cpu"
    subprocess.run(
        [sys.executable, *f"{torchrun} {command}".split(), unbroken, "-o", tmp_path, *SHORT], check=True
    )
    torch.testing.assert_close(networks(tmp_path), networks(unbroken), rtol=0, atol=5e-4)  # they move by 0.02
    assert log(tmp_path) == [pytest.approx(line, abs=1e-4) for line in log(unbroken)]


def test_a_batch_that_cannot_be_shared_is_refused(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(BodycastError, match="among 2 processes"):
        processes.share(3)


def test_samples_of_another_size_are_refused(data, tmp_path, capsys):
    assert main(["photo", str(data), "-o", str(tmp_path)]) == 1
    assert "(128, 128)" in capsys.readouterr().err


def test_evaluate_scores_the_shipped_weights(assets, capsys):
    assert main(["evaluate", str(assets), "--people", "1"]) == 0
    front = json.loads(capsys.readouterr().out)["held_out_0_degrees"]
    assert 0 < front["point_to_surface_cm"] < 5
    assert 0 < front["chamfer_cm"] < 5
    assert 0 < front["hidden_side_cm"] < 5
    assert 0.3 < front["iou"] < 1


def test_real_depth_beats_the_flat_plane_by_far(shared_data, tmp_path, capsys):
    for path in sorted((shared_data / "depth").iterdir())[:8]:
        shutil.copy(path, tmp_path)
    assert main(["evaluate", "--depth-photos", str(tmp_path)]) == 0
    scores = json.loads(capsys.readouterr().out)["real_depth"]
    assert scores["depth_cm"] < 0.7 * scores["flat_plane_cm"]


def test_the_papers_distance_network_reads_only_the_front_depth(batch):
    network = Networks(PRESETS["paper"].sizes).sdf
    torch.nn.init.normal_(network.output.weight)
    other_back = batch.depths * torch.tensor([1.0, 2]).view(2, 1, 1)
    with torch.no_grad():
        plain, unseen, seen = (
            network(depths, normals, batch.mask, batch.points[:, :50, :3])
            for depths, normals in [
                (batch.depths, batch.normals),
                (other_back, -batch.normals),
                (2 * batch.depths, batch.normals),
            ]
        )
    assert torch.equal(plain, unseen)
    assert not torch.allclose(plain, seen)


def test_mirroring_flips_the_picture_and_everything_along_x(batch):
    flipped = mirror(batch)
    assert torch.equal(flipped.picture[0], batch.picture[0].flip(-1))
    assert torch.equal(flipped.normals[0, 0], -batch.normals[0, 0].flip(-1))
    assert torch.equal(flipped.points[0], batch.points[0] * torch.tensor([-1, 1, 1, 1]))
    torch.testing.assert_close(vars(mirror(flipped)), vars(batch))


def test_points_move_with_a_shifted_depth(batch):
    torch.manual_seed(0)
    _, points = follow_the_depth(batch.depths + 0.1, batch)
    near = batch.points[..., 3].abs() < 0.02
    assert (points[..., 2] - batch.points[..., 2])[near].median() == pytest.approx(0.1, abs=0.003)


def test_losses_have_the_papers_values():
    mask, x, z = torch.ones(1, 1, 4, 4), torch.zeros(1, 3, 4, 4), torch.zeros(1, 3, 4, 4)
    x[:, 0] = z[:, 2] = 1
    assert losses.normal_loss(x, z, mask) == pytest.approx(1.25 * torch.pi / 2 + 2, abs=1e-4)
    assert losses.depth_loss(x[:, :2] + 5, x[:, :2], mask) == 0
    assert losses.distance_loss(torch.tensor([0.03]), torch.tensor([0.01])) == pytest.approx(0.02)
    assert losses.distance_loss(torch.tensor([-0.01]), torch.tensor([0.01])) == pytest.approx(0.04)


@given(st.integers(2, 40), st.integers(2, 40))
def test_orthogonalising_evens_out_singular_values(rows, columns):
    torch.manual_seed(rows)
    left, _, right = torch.linalg.svd(torch.randn(1, rows, columns), full_matrices=False)
    values = torch.logspace(0, -1.5, min(rows, columns))
    result = left.mT @ orthogonalise(left * values @ right) @ right.mT
    torch.testing.assert_close(result[0], torch.eye(len(values)) * 0.93, atol=0.3, rtol=0)
