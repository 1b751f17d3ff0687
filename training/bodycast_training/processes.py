"""This process's place among those that `torchrun` started. Without `torchrun`, it is the only one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import distributed

from bodycast.devices import choose_device
from bodycast.errors import BodycastError

T = TypeVar("T")


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def share(batch: int) -> slice:
    """Which of a step's `batch` examples this process works on."""
    if batch % count():
        raise BodycastError(f"A batch of {batch} cannot be shared evenly among {count()} processes.")
    each = batch // count()
    return slice(rank() * each, (rank() + 1) * each)


def gather(value: T) -> list[T]:
    """Every process's value, in order of rank. All must call this together."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values


@contextmanager
def joined(device_name: str | None) -> Iterator[torch.device]:
    """Connects the processes, and yields this one's device."""
    device = choose_device(device_name)
    if count() == 1:
        yield device
        return
    if device.type == "cuda":
        device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()
