"""Where the networks run, and what happens when they do not fit there."""

import gc
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from bodycast.errors import BodycastError

Result = TypeVar("Result")
# MPS, the CUDA driver, cuBLAS and cuDNN raise a plain `RuntimeError`.
_EXHAUSTED = re.compile("out of memory|ALLOC(ATION)?_FAILED")


def choose_device(name: str | None) -> torch.device:
    """The named device if it works; without a name, CUDA, then MPS, then the CPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise BodycastError(f"The device '{name}' is not available here; try cpu, cuda or mps.") from error


def run_on(name: str | None, work: Callable[[torch.device], Result]) -> Result:
    """`work` on the device that `choose_device` gives, and again on the CPU if that one's memory runs out.

    Afterwards the video memory of every tensor that is no longer referred to goes back to the system.
    """
    try:
        return work(choose_device(name))
    except (RuntimeError, BodycastError) as error:
        if not _EXHAUSTED.search(str(error if isinstance(error, RuntimeError) else error.__cause__)):
            raise
    finally:
        _release()
    logging.getLogger("bodycast").warning("The graphics card ran out of memory, so this job ran on the CPU.")
    return work(torch.device("cpu"))


@contextmanager
def visiting(device: torch.device, *networks: torch.nn.Module) -> Iterator[None]:
    """Lends the networks to the device. Between jobs they wait in ordinary memory."""
    try:
        for network in networks:
            network.to(device)
        yield
    finally:
        for network in networks:
            network.cpu()


def fast(device: torch.device) -> torch.autocast:
    """Within this, networks run in bfloat16 on a processor that has it, where that is five times as fast."""
    return torch.autocast("cpu", enabled=device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def _release() -> None:
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
    elif torch.mps.is_available():
        gc.collect()
        torch.mps.empty_cache()
