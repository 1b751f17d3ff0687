# SPDX-License-Identifier: GPL-3.0-or-later
"""Which build of torch suits this computer."""

import ctypes
import platform
import sys
from dataclasses import dataclass

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # in CUDA's `CUdevice_attribute`
ON_PYPI = {"linux": "cu130", "win32": "cpu", "darwin": "cpu"}
"""The build that the ordinary index has. Apple silicon's includes MPS."""


@dataclass(frozen=True)
class Card:
    cuda: int
    """The newest CUDA that its driver runs, such as 12060 for 12.6."""
    capability: tuple[int, int]


def nvidia_card() -> Card | None:
    """Asks the driver, which is there even where `nvidia-smi` is not, as in a Flatpak."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    cuda, device, major, minor = (ctypes.c_int() for _ in range(4))
    failed = (
        driver.cuInit(0)
        or driver.cuDriverGetVersion(ctypes.byref(cuda))
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    )
    return None if failed else Card(cuda.value, (major.value, minor.value))


def torch_build(card: Card | None) -> str:
    """By PyTorch's support matrix: CUDA 12.6 runs on Maxwell to Hopper, and 13.0 on Turing and later."""
    if card is None or card.capability < (5, 0) or card.cuda < 12000:
        return "cpu"
    if card.capability >= (10, 0) or (card.capability >= (7, 5) and card.cuda >= 13000):
        return "cu130"
    return "cu126"


def unsupported() -> str | None:
    """Why torch cannot be installed here, if that is known beforehand."""
    if sys.platform == "darwin" and platform.machine() != "arm64":
        return "On a Mac, Bodycast needs Apple silicon and the Blender that is built for it."
    return None
