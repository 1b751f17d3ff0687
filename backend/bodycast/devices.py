"""Where the work runs, and what happens when it does not fit there. Torch is imported only when needed."""

from __future__ import annotations

import ctypes
import gc
import logging
import platform
import re
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from bodycast.errors import BodycastError

if TYPE_CHECKING:
    import torch

Result = TypeVar("Result")
# MPS, the CUDA driver, cuBLAS and cuDNN raise a plain `RuntimeError`.
_EXHAUSTED = re.compile("out of memory|ALLOC(ATION)?_FAILED")


def check_device(name: str | None) -> None:
    """Refuses what plainly is not here, without the seconds that importing torch takes."""
    if name is None or "torch" in sys.modules:  # then `choose_device` is as quick
        return
    kind = name.partition(":")[0]
    usual = kind in ("cpu", "xpu") or (kind == "mps" and sys.platform == "darwin")
    if not (usual or (kind == "cuda" and _may_have_gpu()) or entry_points(group="torch.backends")):
        raise _unavailable(name)


def _unavailable(name: str) -> BodycastError:
    return BodycastError(f"The device '{name}' is not available here; try cpu, cuda or mps.")


def choose_device(name: str | None) -> torch.device:
    """The named device if it works; without a name, CUDA, then MPS, then the CPU."""
    import torch

    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise _unavailable(name) from error


def run_on(name: str | None, work: Callable[[torch.device], Result]) -> Result:
    """`work` on the device that `choose_device` gives, and again on the CPU if that one's memory runs out.

    Afterwards the memory of every tensor that is no longer referred to goes back to the system.
    """
    import torch

    try:
        return work(choose_device(name))
    except (RuntimeError, BodycastError) as error:
        if not _EXHAUSTED.search(str(error if isinstance(error, RuntimeError) else error.__cause__)):
            raise
    finally:
        _release()
    logging.getLogger("bodycast").warning("The graphics card ran out of memory, so this job ran on the CPU.")
    return work(torch.device("cpu"))


def run_with_gpu(name: str | None, work: Callable[[torch.device | None], Result]) -> Result:
    """As `run_on`, for work that needs torch only on a graphics card. For the CPU it is given None."""
    if name == "cpu" or (name is None and not _may_have_gpu()):
        return work(None)
    return run_on(name, lambda device: work(None if device.type == "cpu" else device))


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
    import torch

    return torch.autocast("cpu", enabled=device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())


def describe(device: torch.device) -> str:
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def _may_have_gpu() -> bool:
    """Without importing torch, which takes seconds: by what it was built for, and by NVIDIA's driver."""
    if sys.platform == "darwin":
        return True
    spec = find_spec("torch")
    assert spec and spec.origin
    build = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    if not build["cuda"]:
        return bool(build["hip"])
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    except OSError:
        return False


def _release() -> None:
    import torch

    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
    elif torch.mps.is_available():
        gc.collect()
        torch.mps.empty_cache()
    if platform.libc_ver()[0] == "glibc":  # which would keep half a gigabyte of what a photo has freed
        ctypes.CDLL(None).malloc_trim(0)
