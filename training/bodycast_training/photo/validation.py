"""A quick look at held-out people during training."""

import torch

from bodycast.photo import maps
from bodycast.photo.networks.backbone import Backbone
from bodycast.photo.networks.models import Networks, cut_out
from bodycast_training.photo import losses
from bodycast_training.photo.batches import pack, unpack
from bodycast_training.render.samples import Sample
from bodycast_training.task import Validation


def validate(backbone: Backbone, networks: Networks, files: list[str]) -> Validation:
    """Mean errors, and a picture with rows of input, normals, true normals, depth and true depth."""
    device = next(networks.parameters()).device
    errors, columns = [], []
    for start in range(0, len(files), 9):
        batch = unpack(pack([Sample.load(path) for path in files[start : start + 9]], 4000), device)
        picture, mask = cut_out(batch.picture, batch.mask), batch.mask
        semantics = backbone(picture)
        normals = networks.normals(picture, mask, semantics)
        depths, _ = networks.depth(picture, mask, normals, semantics)
        distances = networks.sdf(depths, normals, mask, batch.points[..., :3])
        degrees = maps.masked_mean(losses.angle(normals, batch.normals).rad2deg(), mask).mean()
        front, back = maps.masked_mean((depths - batch.depths).abs(), mask).mean(0).flatten()
        wrong_side = (distances * batch.points[..., 3] < 0).float().mean()
        errors.append(torch.stack([degrees, front, back, wrong_side]))
        tiles = [picture, 0.5 - normals / 2, 0.5 - batch.normals / 2]
        tiles += [(0.5 - 2 * d[:, :1]).expand_as(picture) for d in (depths, batch.depths)]
        columns.append(torch.cat([(tile * mask)[0, :, ::2, ::2] for tile in tiles], 1))
    sheet = (torch.cat(columns, 2).clamp(0, 1) * 255).byte().permute(1, 2, 0).cpu().numpy()
    names = "normal_degrees", "front_depth", "back_depth", "wrong_side"
    return Validation(dict(zip(names, torch.stack(errors).mean(0).tolist(), strict=True)), sheet)
