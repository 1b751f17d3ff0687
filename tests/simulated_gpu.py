"""A graphics card for machines without one: torch's spare device type, computing with the CPU's kernels.

Its tensors are ordinary ones whose storage lies in CPU memory but is labelled with the device. So torch
itself refuses `.numpy()`, and modules, views, threads and autograd behave as they do on a real card.
It has no generators of its own, and autocast changes nothing on it.
"""

import functools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map_only

NAME = "simulated"
aten = torch.ops.aten
_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}  # these take indices from the CPU


@dataclass
class Card:
    """What has happened on the device. `operations` counts by name: "convolution", "mm", "bmm"."""

    name: str = NAME
    float64: bool = True  # Apple's GPUs have none
    operations: Counter[str] = field(default_factory=Counter)
    uploads: int = 0
    downloads: int = 0  # `.item()` and `bool()` count, since they too wait for the card

    @property
    def device(self) -> torch.device:
        return torch.device(self.name, 0)


_card: Card | None = None


def plug(card: Card | None) -> None:
    global _card
    _register()
    _card = card


def _on_cpu(tensor):
    """The same memory as a CPU tensor."""
    if tensor.is_cpu:
        return tensor
    memory = tensor.untyped_storage().memory
    return torch.empty(0, dtype=tensor.dtype).set_(
        memory, tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def _on_card(tensor, into=None):
    """The same memory as a tensor of the device."""
    if tensor.dtype == torch.float64 and not _card.float64:
        raise TypeError("Cannot convert a tensor to float64, as this device doesn't support float64.")
    memory = tensor.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), _card.device, memory.nbytes())
    storage.memory = memory
    into = torch._C._acc.create_empty_tensor((0,), tensor.dtype) if into is None else into
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    aten.set_.source_Storage_storage_offset.redispatch(_CPU, into, storage, *layout)
    return into


def _run(operation, *args, **kwargs):
    if operation.is_view:  # only shapes and strides change
        return operation.redispatch(_CPU, *args, **kwargs)
    name = operation.overloadpacket.__name__
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    indices = args[1] if name in _INDEXING and not args[0].is_cpu else ()
    written = [kwargs.get("out"), args[0] if name.endswith("_") else None]
    for tensor in tensors:
        scalar = tensor.ndim == 0 and not any(tensor is other for other in written)
        if tensor.is_cpu and not scalar and not any(tensor is index for index in indices):
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but {name} found the cpu too."
            )
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"Expected a '{NAME}' device type for generator but found 'cpu'.")
    _card.operations[name] += 1
    _card.downloads += name == "_local_scalar_dense"

    twins = {id(tensor): _on_cpu(tensor) for tensor in tensors}
    given = {id(twins[id(tensor)]): tensor for tensor in tensors}
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: twins[id(tensor)], (args, kwargs))
    if not torch._C._should_allow_numbers_as_tensors(name):  # 2 in `x % 2` arrives as a number again
        kinds = (str(argument.type) for argument in operation._schema.arguments)
        args = [
            torch.as_tensor(np.array(value)) if kind == "Tensor" and isinstance(value, int | float) else value
            for value, kind in zip(args, kinds, strict=False)
        ]
    result = operation(*args, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
    # An operation that returns one of its arguments may have resized it.
    return tree_map_only(torch.Tensor, lambda tensor: _on_card(tensor, given.get(id(tensor))), result)


def _copy(source, target, non_blocking=False):
    _card.uploads += source.is_cpu
    _card.downloads += target.is_cpu
    twins = _on_cpu(target), _on_cpu(source)
    for twin, tensor in zip(twins, (target, source), strict=True):
        torch._C._set_conj(twin, tensor.is_conj())
        torch._C._set_neg(twin, tensor.is_neg())
    twins[0].data.copy_(twins[1])
    return target


class _Module(backend_registration._DummyBackendModule):
    def is_available(self) -> bool:
        return _card is not None

    def device_count(self) -> int:
        return int(self.is_available())

    def get_amp_supported_dtype(self) -> list[torch.dtype]:
        return [torch.float16, torch.bfloat16]


@functools.cache  # A device type cannot be taken back, and its kernels last as long as these objects.
def _register() -> list[torch.library.Library]:
    backend_registration._setup_privateuseone_for_python_backend(NAME, _Module())
    everything, kernels = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    everything.fallback(_run, "PrivateUse1")
    everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    kernels.impl("_copy_from", _copy, "PrivateUse1")
    for lazy in "Conjugate", "Negative":  # resolving these is itself a copy
        kernels.impl("_copy_from", torch.library.fallthrough_kernel, lazy)
    for name in "convolution", "convolution_backward", "native_layer_norm", "native_group_norm":
        kernels.impl(name, functools.partial(_run, getattr(aten, name).default), "PrivateUse1")  # kept whole
    return [everything, kernels]
