"""Segment Anything 2.1 on a crop of any shape, so that no time goes on the space beside a person."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bodycast.detect.masks.hiera import encode
from bodycast.devices import fast, visiting
from bodycast.frozen import Frozen, attend

_PIXELS, _SIZE_STEP = 448 * 896, 32
_DECODER, _HEADS = "mask_decoder", 8
_ON_IT, _CORNERS = 1, slice(2, 4)
"""Kinds of prompt."""
_READINGS = 1, 2, 3
"""The masks that SAM offers for a prompt that can be read in several ways."""


class Sam(Frozen):
    """Holds no video memory between calls, and must not be shared between threads."""

    @staticmethod
    def input_size(width: int, height: int) -> tuple[int, int]:
        """The width and height at which SAM should see a crop. Narrow ones are widened, which helps it."""
        aspect = np.clip(width / height, 0.5, 2)
        columns, rows = (np.sqrt(_PIXELS * np.array([aspect, 1 / aspect])) / _SIZE_STEP).round()
        return int(columns) * _SIZE_STEP, int(rows) * _SIZE_STEP

    @torch.no_grad()
    def segment(
        self, crop: np.ndarray, box: np.ndarray, points: np.ndarray, device: torch.device
    ) -> np.ndarray:
        """(N, H/4, W/4) logits: SAM's readings of what is in a box, with and without points on it.

        `crop` is (H, W, 3) uint8 of `input_size`. The (2, 2) corners and (K, 2) points run from 0 to 1.
        """
        with visiting(device, self):
            kinds, end = (self[f"prompt_encoder.{kind}_embed.weight"] for kind in ("point", "not_a_point"))
            boxed = torch.cat([self._waves(box) + kinds[_CORNERS], end])
            prompts = [
                boxed,
                *([torch.cat([self._waves(points) + kinds[_ON_IT], boxed])] * bool(len(points))),
            ]
            cells = np.array(crop.shape[:2]) // 16
            places = self._waves(((np.indices(cells).reshape(2, -1).T + 0.5) / cells)[:, ::-1])
            with fast(device):
                fine, middle, coarse = encode(
                    self, torch.tensor(crop, device=device).permute(2, 0, 1)[None] / 255
                )
                skips = self.linear(f"{_DECODER}.conv_s0", fine), self.linear(f"{_DECODER}.conv_s1", middle)
                picture = coarse + self["no_memory_embedding"] + self["prompt_encoder.no_mask_embed.weight"]
                masks = [self._masks(picture, places, skips, prompt) for prompt in prompts]
            return torch.cat(masks).float().cpu().numpy()

    def _waves(self, shares: np.ndarray) -> Tensor:
        frequencies = self["shared_image_embedding.positional_embedding"]
        angles = 2 * torch.pi * frequencies.new_tensor(2 * shares - 1) @ frequencies
        return torch.cat([angles.sin(), angles.cos()], 1)

    def _masks(self, picture: Tensor, places: Tensor, skips: tuple[Tensor, Tensor], prompt: Tensor) -> Tensor:
        asked = [
            self[f"{_DECODER}.{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")
        ]
        answers, pixels = self._converse(torch.cat([*asked, prompt])[None], picture.flatten(1, 2), places)
        pixels = self._doubled("upscale_conv1", pixels.view_as(picture)) + skips[1]
        pixels = F.gelu(self.norm(f"{_DECODER}.upscale_layer_norm", pixels))
        pixels = F.gelu(self._doubled("upscale_conv2", pixels) + skips[0])
        probes = [
            self._mlp(f"{_DECODER}.output_hypernetworks_mlps.{n}", answers[0, 2 + n], "layers.0")
            for n in _READINGS
        ]
        return F.linear(pixels[0], torch.stack(probes)).permute(2, 0, 1)

    def _converse(self, asked: Tensor, pixels: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens and the pixels attend to each other in turns."""
        tokens, norm = asked, partial(self.norm, epsilon=1e-5)
        for number in 0, 1:
            name = f"{_DECODER}.transformer.layers.{number}"
            placed = tokens + asked if number else tokens
            heard = self._attention(f"{name}.self_attn", placed, placed, tokens)
            tokens = norm(f"{name}.layer_norm1", tokens + heard if number else heard)
            heard = self._attention(
                f"{name}.cross_attn_token_to_image", tokens + asked, pixels + places, pixels
            )
            tokens = norm(f"{name}.layer_norm2", tokens + heard)
            tokens = norm(f"{name}.layer_norm3", tokens + self._mlp(f"{name}.mlp", tokens))
            heard = self._attention(
                f"{name}.cross_attn_image_to_token", pixels + places, tokens + asked, tokens
            )
            pixels = norm(f"{name}.layer_norm4", pixels + heard)
        name = f"{_DECODER}.transformer"
        heard = self._attention(f"{name}.final_attn_token_to_image", tokens + asked, pixels + places, pixels)
        return norm(f"{name}.layer_norm_final_attn", tokens + heard), pixels

    def _attention(self, name: str, *inputs: Tensor) -> Tensor:
        query, key, value = (self.linear(f"{name}.{r}_proj", x) for r, x in zip("qkv", inputs, strict=True))
        return self.linear(f"{name}.o_proj", attend(query, key, value, _HEADS))

    def _mlp(self, name: str, values: Tensor, *inner: str) -> Tensor:
        for layer in "proj_in", *inner:
            values = self.linear(f"{name}.{layer}", values).relu()
        return self.linear(f"{name}.proj_out", values)

    def _doubled(self, name: str, pixels: Tensor) -> Tensor:
        doubled = F.conv_transpose2d(pixels.permute(0, 3, 1, 2), *self.layer(f"{_DECODER}.{name}"), 2)
        return doubled.permute(0, 2, 3, 1)


@cache
def load_sam(folder: Path) -> Sam:
    return Sam(folder)
