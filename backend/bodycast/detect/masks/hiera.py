"""SAM 2.1 tiny's picture encoder. Maps are (B, H, W, C)."""

from torch import Tensor
from torch.nn import functional as F

from bodycast.frozen import Frozen, attend, standardised

_NAME = "vision_encoder.backbone"
_WINDOWS = (8,), (8, 4), (4, 14, None, 14, None, 14, None), (14, 7)
"""For each block of each stage, the side of the squares within which it attends, if not everywhere."""


def encode(model: Frozen, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Features at strides 4, 8 and 16 of a (1, 3, H, W) picture from 0 to 1."""
    patches = F.conv2d(standardised(picture), *model.layer(f"{_NAME}.patch_embed.projection"), 4, 3)
    rows, columns = patches.shape[2:]
    places = F.interpolate(model[f"{_NAME}.pos_embed"], (rows, columns), mode="bicubic")
    places = places + model[f"{_NAME}.pos_embed_window"].tile(rows // 8, columns // 8)
    features, levels, first = (patches + places).permute(0, 2, 3, 1).contiguous(), [], 0
    for stage, windows in enumerate(_WINDOWS):
        for number, window in enumerate(windows):
            name, halving = f"{_NAME}.blocks.{first + number}", stage > 0 and number == 0
            features = _block(model, name, features, window, 2**stage, halving)
        levels.append(model.linear(f"vision_encoder.neck.convs.{3 - stage}", features))
        first += len(windows)
    fine, middle, coarse, coarsest = levels
    return fine, middle, coarse + coarsest.repeat_interleave(2, 1).repeat_interleave(2, 2)


def _block(
    model: Frozen, name: str, features: Tensor, window: int | None, heads: int, halving: bool
) -> Tensor:
    normed = model.norm(f"{name}.layer_norm1", features)
    squares, across = _squares(normed, window) if window else (normed, 1)
    query, key, value = model.linear(f"{name}.attn.qkv", squares).chunk(3, 3)
    if halving:
        query, features = _halved(query), _halved(model.linear(f"{name}.proj", normed))
    attended = attend(query.flatten(1, 2), key.flatten(1, 2), value.flatten(1, 2), heads)
    whole = attended.reshape(-1, across, *query.shape[1:]).transpose(1, 2).flatten(2, 3).flatten(0, 1)
    features = features + model.linear(f"{name}.attn.proj", whole[: features.shape[1], : features.shape[2]])
    wide = model.linear(f"{name}.mlp.proj_in", model.norm(f"{name}.layer_norm2", features))
    return features + model.linear(f"{name}.mlp.proj_out", F.gelu(wide))


def _squares(features: Tensor, side: int) -> tuple[Tensor, int]:
    """One map as a batch of squares, filled up with zeros, and how many of them make a row."""
    padded = F.pad(features[0], (0, 0, 0, -features.shape[2] % side, 0, -features.shape[1] % side))
    squares = padded.unflatten(1, (-1, side)).unflatten(0, (-1, side)).transpose(1, 2)
    return squares.flatten(0, 1), squares.shape[1]


def _halved(features: Tensor) -> Tensor:
    return F.max_pool2d(features.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
