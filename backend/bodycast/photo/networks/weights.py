"""A weights folder: one half-precision safetensors file for each network, with its sizes inside."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.photo.networks.models import Networks, Sizes

SHIPPED = Path(__file__).parents[2] / "weights"
FORMAT_VERSION = "1"


def save_network(network: torch.nn.Module, path: Path, **metadata: str) -> None:
    tensors = {key: value.to("cpu", torch.half).contiguous() for key, value in network.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"format_version": FORMAT_VERSION, **metadata}))


def save_networks(networks: Networks, folder: Path) -> None:
    for name, network in networks.named_children():
        save_network(network, folder / f"{name}.safetensors", sizes=json.dumps(asdict(networks.sizes)))
    if networks.hint is None:  # one from an earlier run would not suit these
        (folder / "hint.safetensors").unlink(missing_ok=True)


def _shapes(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {key: value.shape for key, value in tensors.items()}


def load_networks(folder: Path) -> Networks:
    path = folder / "normals.safetensors"
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
        if metadata["format_version"] != FORMAT_VERSION:
            raise BodycastError(f"The weights in {folder} need a newer Bodycast.")
        sizes = json.loads(metadata["sizes"])
        networks = Networks(Sizes(**sizes | {k: tuple(v) for k, v in sizes.items() if isinstance(v, list)}))
        if (folder / "hint.safetensors").exists():
            networks.with_hint()
        for name, network in networks.named_children():
            path = folder / f"{name}.safetensors"
            tensors = load_file(path)
            if _shapes(tensors) != _shapes(network.state_dict()):
                raise BodycastError(f"{path} was not trained together with the other weights in its folder.")
            network.load_state_dict(tensors)
    except FileNotFoundError as error:
        raise BodycastError(f"The weights file {path} does not exist.") from error
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise BodycastError(f"{path} is damaged, or does not hold Bodycast's weights.") from error
    return networks
