"""The close-up network's file in a weights folder."""

from copy import deepcopy
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.photo.networks import NormalNet
from bodycast.photo.weights import FORMAT_VERSION

_NAME = "detail.safetensors"


def save_close_up_network(network: NormalNet, folder: Path) -> None:
    tensors = {key: value.to("cpu", torch.half).contiguous() for key, value in network.state_dict().items()}
    with replacing(folder / _NAME) as scratch:
        scratch.write_bytes(save(tensors, {"format_version": FORMAT_VERSION}))


def load_close_up_network(folder: Path, normals: NormalNet) -> NormalNet:
    """The folder's fine-tuned copy of its network `normals`, or that network itself if there is none."""
    if not (path := folder / _NAME).exists():
        return normals
    network = deepcopy(normals)
    try:
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise BodycastError(f"{path} is damaged, or does not belong with the other weights there.") from error
    return network
