"""For maths that is written once, and runs on NumPy's arrays or on torch's tensors, on any device.

Such code keeps to the calls that both libraries spell alike. Nothing here imports torch.
"""

import sys
from dataclasses import fields, is_dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import torch

Array = Any
"""An array or a tensor."""


def library(values: Array) -> ModuleType:
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def like(values: Array, example: Array) -> Array:
    """The values in the example's library, precision and device."""
    if isinstance(example, np.ndarray):
        return np.asarray(values, example.dtype)
    return library(example).as_tensor(values, dtype=example.dtype, device=example.device)


def packed(values: Array) -> Array:
    """Laid out in memory in the order of its axes."""
    return np.ascontiguousarray(values) if isinstance(values, np.ndarray) else values.contiguous()


def fetched(values: Array) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.cpu().numpy()


def sent(value: Any, device: "torch.device") -> Any:
    """An array, or a dataclass's arrays, on the device: in double precision if it has that."""
    if is_dataclass(value) and not isinstance(value, type):
        return replace(
            value, **{each.name: sent(getattr(value, each.name), device) for each in fields(value)}
        )
    if not isinstance(value, np.ndarray):
        return value
    torch = sys.modules["torch"]
    try:
        return torch.tensor(value, dtype=torch.float64, device=device)
    except TypeError:  # Apple's GPUs
        return torch.tensor(value, dtype=torch.float32, device=device)
