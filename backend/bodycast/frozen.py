"""A published network's tensors, and the layers that read them by name.

DINOv2 and SAM are run from these, because importing `transformers` takes longer than running both.
"""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from bodycast.errors import BodycastError

_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_SCORES = 600_000
"""As many of attention's as stay in a processor's cache."""


class Frozen(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        try:
            tensors = load_file(folder / "model.safetensors")
        except (OSError, SafetensorError) as error:
            raise BodycastError(f"The model in {folder} is damaged: delete it and fetch it again.") from error
        for name, tensor in tensors.items():
            self.register_buffer(name.replace(".", "/"), tensor)

    def __getitem__(self, name: str) -> Tensor:
        return getattr(self, name.replace(".", "/"))

    def layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def linear(self, name: str, values: Tensor) -> Tensor:
        """Over the last axis. A convolution of one pixel is such a layer too."""
        weight, bias = self.layer(name)
        return F.linear(values, weight.flatten(1), bias)

    def norm(self, name: str, values: Tensor, epsilon: float = 1e-6) -> Tensor:
        return F.layer_norm(values, values.shape[-1:], *self.layer(name), epsilon)


def standardised(pictures: Tensor) -> Tensor:
    """(B, 3, H, W) sRGB from 0 to 1, as networks that began on ImageNet expect it."""
    mean, spread = pictures.new_tensor([_MEAN, _SPREAD])[..., None, None]
    return (pictures - mean) / spread


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int, scale: float | None = None) -> Tensor:
    """Each is (B, tokens, channels)."""
    query, key, value = (tokens.unflatten(2, (heads, -1)).transpose(1, 2) for tokens in (query, key, value))
    if not (query.is_cpu and query.dtype == torch.bfloat16):
        return F.scaled_dot_product_attention(query, key, value, scale=scale).transpose(1, 2).flatten(2)
    # The fused kernel gains nothing from that type, so this takes the heads a few at a time.
    few, scaled = (
        max(_SCORES // (query.shape[2] * key.shape[2]), 1),
        query * (scale or query.shape[3] ** -0.5),
    )
    groups = zip(*(tokens.flatten(0, 1).split(few) for tokens in (scaled, key, value)), strict=True)
    attended = torch.cat([(asking @ offered.mT).softmax(2) @ given for asking, offered, given in groups])
    return attended.unflatten(0, (-1, heads)).transpose(1, 2).flatten(2)
