"""Frozen DINOv2 features, which carry what the networks know about real photographs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bodycast.downloads import hub_folder
from bodycast.progress import Progress, silent

LAYERS = (3, 6, 9, 12)
CHANNELS = 384 * len(LAYERS)
STRIDE = 16
_PATCH = 14


class Backbone(nn.Module):
    def __init__(self, progress: Progress = silent) -> None:
        from transformers import Dinov2Model  # takes seconds to import
        from transformers.utils.logging import disable_progress_bar

        super().__init__()
        disable_progress_bar()
        folder = hub_folder("facebook/dinov2-small", progress)
        self.model = Dinov2Model.from_pretrained(folder, dtype=torch.float32).eval().requires_grad_(False)
        self.mean = nn.Buffer(torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.spread = nn.Buffer(torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, picture: Tensor) -> Tensor:
        """(B, 3, H, W) sRGB from 0 to 1 gives (B, CHANNELS, H / STRIDE, W / STRIDE)."""
        rows, columns = picture.shape[2] // STRIDE, picture.shape[3] // STRIDE
        small = F.interpolate(picture, (rows * _PATCH, columns * _PATCH), mode="bilinear")
        tokens = self.model.embeddings((small - self.mean) / self.spread)
        kept = []
        for number, layer in enumerate(self.model.encoder.layer, 1):
            tokens = layer(tokens)
            if number in LAYERS:
                kept.append(F.layer_norm(tokens[:, 1:], tokens.shape[-1:]))
        return torch.cat(kept, -1).unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
