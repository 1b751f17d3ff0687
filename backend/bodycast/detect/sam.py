"""Segment Anything 2.1 on a crop of any shape, so that no time goes on the space beside a person."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import Sam2Config, Sam2Model
from transformers.utils.logging import disable_progress_bar

from bodycast.errors import BodycastError

_PIXELS, _SIZE_STEP = 448 * 896, 32
_MEAN, _STD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)


class Sam:
    """Holds no video memory between calls, and must not be shared between threads."""

    def __init__(self, folder: Path) -> None:
        disable_progress_bar()
        try:
            config = Sam2Config.from_json_file(folder / "config.json")
            self._model = Sam2Model.from_pretrained(folder, config=config).eval()
        except (OSError, ValueError, SafetensorError) as error:
            raise BodycastError(f"The model in {folder} is damaged: delete it and fetch it again.") from error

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
        model, (height, width) = self._model, crop.shape[:2]
        model.backbone_feature_sizes = [[height // step, width // step] for step in (4, 8, 16)]
        model.prompt_encoder.image_embedding_size = (height // 16, width // 16)

        def prompt(shares: np.ndarray) -> torch.Tensor:
            pixels = shares * model.prompt_encoder.input_image_size - 0.5
            return torch.tensor(pixels, dtype=torch.float32, device=device)

        picture = torch.from_numpy((crop.astype(np.float32) / 255 - _MEAN) / _STD).permute(2, 0, 1)[None]
        try:
            features = model.to(device).get_image_embeddings(picture.to(device))
            readings = [
                model(
                    image_embeddings=features, input_boxes=prompt(box.reshape(1, 1, 4)), input_points=clicks
                )
                for clicks in ([None, prompt(points[None, None])] if len(points) else [None])
            ]
            return torch.cat([reading.pred_masks[0, 0] for reading in readings]).cpu().numpy()
        finally:
            model.cpu()


@cache
def load_sam(folder: Path) -> Sam:
    return Sam(folder)
