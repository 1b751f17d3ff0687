"""Frozen DINOv2 features, which carry what the networks know about real photographs."""

import torch
from torch import Tensor
from torch.nn import functional as F

from bodycast.downloads import hub_folder
from bodycast.frozen import Frozen, attend, standardised
from bodycast.progress import Progress, silent

LAYERS = (3, 6, 9, 12)
CHANNELS = 384 * len(LAYERS)
STRIDE = 16
_PATCH, _HEADS, _LEARNED_GRID = 14, 6, 37


class Backbone(Frozen):
    def __init__(self, progress: Progress = silent) -> None:
        super().__init__(hub_folder("facebook/dinov2-small", progress))

    def forward(self, picture: Tensor) -> Tensor:
        """(B, 3, H, W) sRGB from 0 to 1 gives (B, CHANNELS, H / STRIDE, W / STRIDE)."""
        grid = picture.shape[2] // STRIDE, picture.shape[3] // STRIDE
        tokens, kept = self._tokens(picture, grid), []
        for number in range(LAYERS[-1]):
            tokens = self._layer(f"encoder.layer.{number}", tokens)
            if number + 1 in LAYERS:
                kept.append(F.layer_norm(tokens[:, 1:], tokens.shape[-1:]))
        return torch.cat(kept, -1).unflatten(1, grid).permute(0, 3, 1, 2)

    def _tokens(self, picture: Tensor, grid: tuple[int, int]) -> Tensor:
        """One for the whole picture, and then one for each patch."""
        small = F.interpolate(picture, (grid[0] * _PATCH, grid[1] * _PATCH), mode="bilinear")
        patches = F.pixel_unshuffle(standardised(small), _PATCH).flatten(2).mT
        own, places = self["embeddings.position_embeddings"].tensor_split([1], 1)
        places = F.interpolate(places.mT.unflatten(2, (_LEARNED_GRID, -1)), grid, mode="bicubic")
        patches = self.linear("embeddings.patch_embeddings.projection", patches) + places.flatten(2).mT
        return torch.cat([(self["embeddings.cls_token"] + own).expand(len(patches), -1, -1), patches], 1)

    def _layer(self, name: str, tokens: Tensor) -> Tensor:
        normed = self.norm(f"{name}.norm1", tokens)
        query, key, value = (
            self.linear(f"{name}.attention.attention.{role}", normed) for role in ("query", "key", "value")
        )
        gathered = self.linear(f"{name}.attention.output.dense", attend(query, key, value, _HEADS))
        tokens = tokens.addcmul(gathered, self[f"{name}.layer_scale1.lambda1"])
        wide = F.gelu(self.linear(f"{name}.mlp.fc1", self.norm(f"{name}.norm2", tokens)))
        return tokens.addcmul(self.linear(f"{name}.mlp.fc2", wide), self[f"{name}.layer_scale2.lambda1"])
