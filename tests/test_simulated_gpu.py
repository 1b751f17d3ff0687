"""The stand-in for a graphics card gives the CPU's values, and refuses what a real card refuses."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn


def test_a_network_runs_and_learns_there_with_the_cpus_values(gpu):
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.GroupNorm(2, 8),
        nn.BatchNorm2d(8),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.Flatten(2),
        nn.TransformerEncoderLayer(16, 2, 8, dropout=0, batch_first=True),
    )
    picture = torch.rand(2, 3, 4, 4)
    expected = network(picture)
    slope = torch.autograd.grad(expected[..., 0].sum(), network[0].weight)[0]

    result = network.to(gpu.name)(picture.to(gpu.name))
    result[..., 0].sum().backward()
    assert result.device == network[0].weight.grad.device == gpu.device
    assert gpu.operations["convolution"] == 1 and gpu.downloads == 0
    torch.testing.assert_close(result.cpu(), expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(network.cpu()[0].weight.grad, slope, atol=1e-3, rtol=0)


def test_factories_views_and_indices_work_in_any_thread(gpu):
    @torch.inference_mode()
    def work(device):
        table = torch.arange(9.0, device=device).view(3, 3) + torch.eye(3, device=device) * torch.tensor(2)
        table[0, 1:] = table[2, 1:] % 5 + 5
        table[torch.tensor([2]), [0]] += torch.tensor([1.5], device=device)
        solved = torch.linalg.solve(table, table.new_ones(3))
        return torch.cat([table[table > 5], solved, table.T.sort().values[1]]).tolist()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work, gpu.name).result() == pytest.approx(work("cpu"))


def test_transfers_are_copies_and_are_counted(gpu):
    here = torch.ones(3)
    there = here.to(gpu.name)
    here += 1
    assert there.sum().item() == 3 and there.cpu().tolist() == [1, 1, 1]
    assert (gpu.uploads, gpu.downloads) == (1, 2)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(2),
        lambda there: torch.cat([torch.ones(2), there]),
        lambda there: nn.Linear(2, 2)(there),
        lambda there: nn.Conv1d(1, 1, 1)(there[None]),
        lambda there: torch.ones(2)[there.long()],
        lambda there: there.gather(0, torch.tensor([0])),
        lambda there: torch.tensor(0.0).add_(there.sum()),
        lambda there: there.normal_(generator=torch.Generator()),
        lambda there: there.numpy(),
        np.asarray,
    ],
)
def test_mixing_devices_is_refused(gpu, mistake):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        mistake(torch.ones(2, device=gpu.name))


def test_float64_can_be_refused_as_apples_cards_do(gpu):
    assert torch.as_tensor(np.ones(2), device=gpu.name).dtype == torch.float64
    gpu.float64 = False
    assert torch.as_tensor(np.ones(2), dtype=torch.float32, device=gpu.name).sum() == 2
    with pytest.raises(TypeError, match="float64"):
        torch.as_tensor(np.ones(2), device=gpu.name)
    with pytest.raises(TypeError, match="float64"):
        torch.ones(2, device=gpu.name).double()
