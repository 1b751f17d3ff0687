"""Running out of video memory, simulated on torch's `meta` device."""

import weakref

import pytest
import torch

from bodycast import devices
from bodycast.errors import BodycastError


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB."),
        RuntimeError("MPS backend out of memory (MPS allocated: 6.77 GB)."),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_job_that_does_not_fit_finishes_on_the_cpu_and_says_so(error, caplog):
    def work(device):
        if device.type == "meta":
            raise error
        return device.type

    assert devices.run_on("meta", work) == "cpu"
    assert caplog.messages == ["The graphics card ran out of memory, so this job ran on the CPU."]


def test_a_card_with_no_room_at_all_counts_as_full(monkeypatch, caplog):
    def full(*_, **__):
        raise RuntimeError("CUDA error: out of memory")

    monkeypatch.setattr(torch, "zeros", full)
    assert devices.run_on("cuda", str) == "cpu" and "ran on the CPU" in caplog.text


@pytest.mark.parametrize("error", [RuntimeError("shapes differ"), BodycastError("No out of memory.jpg.")])
def test_other_errors_are_not_retried(error, caplog):
    def work(_):
        raise error

    with pytest.raises(type(error)):
        devices.run_on("meta", work)
    assert not caplog.messages


def test_video_memory_is_returned_after_the_failed_attempts_tensors_have_gone(monkeypatch):
    held, alive_at_release = [], []

    def work(device):
        tensor = torch.ones(1, device=device)
        held.append(weakref.ref(tensor))
        if device.type == "meta":
            raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: alive_at_release.append(held[0]() is not None))
    devices.run_on("meta", work)
    assert alive_at_release == [False]


def test_networks_come_home_even_from_a_failed_job():
    class Network(torch.nn.Module):
        def _apply(self, move, *_):
            places.append(move(torch.ones(1)).device.type)

    places = []
    with pytest.raises(KeyError), devices.visiting(torch.device("meta"), Network()):
        raise KeyError
    assert places == ["meta", "cpu"]
