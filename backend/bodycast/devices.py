"""Where the networks run."""

import torch

from bodycast.errors import BodycastError


def choose_device(name: str | None) -> torch.device:
    """The named device if it works; without a name, CUDA, then MPS, then the CPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise BodycastError(f"The device '{name}' is not available here; try cpu, cuda or mps.") from error
