"""The close-up network's file in a weights folder."""

from copy import deepcopy
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from bodycast.errors import BodycastError
from bodycast.photo.networks.models import NormalNet
from bodycast.photo.networks.weights import save_network

_NAME = "detail.safetensors"


def save_close_up_network(network: NormalNet, folder: Path) -> None:
    save_network(network, folder / _NAME)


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
