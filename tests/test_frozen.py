"""Our DINOv2 and SAM against the implementations that their publishers point to."""

import cv2
import numpy as np
import pytest
import torch
from skimage import data
from torch.nn import functional as F
from transformers import Dinov2Model, Sam2Model

from bodycast.detect.masks import sam
from bodycast.downloads import hub_folder
from bodycast.errors import BodycastError
from bodycast.frozen import Frozen, standardised
from bodycast.photo.networks.backbone import LAYERS, Backbone

CPU = torch.device("cpu")


@torch.no_grad()
def test_dinov2_gives_the_published_features():
    pictures = torch.tensor(data.astronaut()[:192, 160:288]).permute(2, 0, 1)[None] / 255
    pictures = torch.cat([pictures, pictures.flip(3)])
    small = standardised(F.interpolate(pictures, (168, 112), mode="bilinear"))
    states = Dinov2Model.from_pretrained(hub_folder("facebook/dinov2-small"))(
        small, output_hidden_states=True
    )
    theirs = torch.cat([F.layer_norm(states.hidden_states[n][:, 1:], (384,)) for n in LAYERS], 2)
    torch.testing.assert_close(Backbone()(pictures).flatten(2).mT, theirs, atol=2e-3, rtol=0)


@torch.no_grad()
def test_sam_gives_the_published_masks_and_nearly_so_at_the_fast_precision(monkeypatch):
    folder, (height, width) = hub_folder("facebook/sam2.1-hiera-tiny"), (288, 256)
    crop, box = cv2.resize(data.astronaut(), (width, height)), np.array([[0.05, 0.03], [0.72, 0.99]])
    points = np.array([[0.43, 0.25], [0.35, 0.6]])
    model = Sam2Model.from_pretrained(folder)
    model.backbone_feature_sizes = [[height // step, width // step] for step in (4, 8, 16)]
    model.prompt_encoder.image_embedding_size = (height // 16, width // 16)
    features = model.get_image_embeddings(standardised(torch.tensor(crop).permute(2, 0, 1)[None] / 255))
    corners, clicks = (torch.tensor(1024 * shares - 0.5).float() for shares in (box, points))
    theirs = np.concatenate(
        [
            model(image_embeddings=features, input_boxes=corners.view(1, 1, 4), input_points=on).pred_masks[
                0, 0
            ]
            for on in (None, clicks[None, None])
        ]
    )
    assert ((sam.load_sam(folder).segment(crop, box, points, CPU) > 0) == (theirs > 0)).mean() > 0.995
    monkeypatch.setattr(sam, "fast", lambda _: torch.autocast("cpu", enabled=False))
    np.testing.assert_allclose(sam.load_sam(folder).segment(crop, box, points, CPU), theirs, atol=2e-3)


def test_a_damaged_model_is_named(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(BodycastError, match="is damaged: delete it"):
        Frozen(tmp_path)
