"""Fine-tunes a copy of the normal network on close-ups."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import Dataset

from bodycast.detail.weights import save_close_up_network
from bodycast.devices import fast
from bodycast.errors import BodycastError
from bodycast.photo import maps
from bodycast.photo.networks.backbone import Backbone
from bodycast.photo.networks.models import NormalNet, cut_out
from bodycast_training import processes
from bodycast_training.arguments import Schedule
from bodycast_training.detail.close_ups import KINDS, SHAPE
from bodycast_training.photo import augment, losses
from bodycast_training.photo.batches import pack, unpack
from bodycast_training.render.samples import Sample, sample_files, spaced
from bodycast_training.task import Task, Validation

_ODDS = {"head": 0.5, "hand": 0.17, "cloth": 0.33}
_VALIDATED = 48
"""Close-ups of each kind."""


class _Steps(Dataset[dict[str, Tensor]]):
    def __init__(self, folder: Path, schedule: Schedule) -> None:
        groups = {kind: sample_files(folder / kind) for kind in KINDS}
        self.files, self.schedule = [file for group in groups.values() for file in group], schedule
        if not self.files:
            raise BodycastError(
                f"{folder} holds no close-ups; `bodycast-train close-ups` needs rigged people."
            )
        odds = np.array([_ODDS[kind] / len(group) for kind, group in groups.items() for _ in group])
        self.odds = odds / odds.sum()

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        rng, batch = np.random.default_rng([self.schedule.seed, step]), self.schedule.batch
        chosen = rng.choice(len(self.files), batch, p=self.odds)[processes.share(batch)]
        return pack([Sample.load(self.files[index]) for index in chosen], 0)


def _enlarged(picture: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """As if cut from a photo with up to five times fewer pixels across, by a rough segmenter."""
    factors = 5 ** augment.uniform(mask, -0.5, 1).clamp(min=0).flatten()
    roundings = 6 ** augment.uniform(mask, -0.3, 1).clamp(min=0).flatten()

    def through(one: Tensor, factor: Tensor) -> Tensor:
        small = F.interpolate(one[None], round(SHAPE[0] / float(factor)), mode="bilinear", antialias=True)
        return F.interpolate(small, SHAPE, mode="bicubic")

    pictures, masks = map(through, picture, factors), map(through, mask, factors.maximum(roundings))
    return torch.cat(list(pictures)).clamp(0, 1), (torch.cat(list(masks)) > 0.5).float()


def _fine(normals: Tensor, mask: Tensor) -> Tensor:
    """What is left without the broad shape, which the product takes from the whole person's depth."""
    return normals - maps.spread(normals, mask, 4)


class CloseUps(Task):
    name = "detail"

    def __init__(self, normals: NormalNet, data: Path, schedule: Schedule) -> None:
        self.network, self.data = deepcopy(normals), data
        self.model = nn.ModuleDict({"detail": self.network})
        self.batches = _Steps(data / "training", schedule)
        self.device = next(normals.parameters()).device
        self.backbone = Backbone().to(self.device)

    def _normals(self, picture: Tensor, mask: Tensor) -> Tensor:
        picture = cut_out(picture, mask)
        with fast(self.device):
            return self.network(picture, mask, self.backbone(picture))

    def losses(self, packed: dict[str, Tensor]) -> dict[str, Tensor]:
        batch = augment.mirror(unpack(packed, self.device))
        normals = self._normals(*_enlarged(*augment.photograph(batch.picture, batch.mask)))
        fine = _fine(normals - batch.normals, batch.mask).abs().sum(1, keepdim=True)
        return {
            "normals": losses.normal_loss(normals, batch.normals, batch.mask),
            "fine": 2 * maps.masked_mean(fine, batch.mask).mean(),
        }

    def save(self, folder: Path) -> None:
        save_close_up_network(self.network, folder)

    def validate(self) -> Validation:
        """Degrees for each kind, and a picture with rows of input, normals and true normals."""
        errors, columns = {}, []
        for kind in KINDS:
            if files := spaced(sample_files(self.data / "validation" / kind), _VALIDATED):
                batch = unpack(pack([Sample.load(file) for file in files], 0), self.device)
                normals = self._normals(batch.picture, batch.mask)
                degrees = losses.angle(normals, batch.normals).rad2deg()
                errors[f"{kind}_degrees"] = float(maps.masked_mean(degrees, batch.mask).mean())
                tiles = [
                    tile * batch.mask for tile in (batch.picture, 0.5 - normals / 2, 0.5 - batch.normals / 2)
                ]
                columns += list(torch.cat(tiles, 2)[:: _VALIDATED // 4])
        if not columns:
            return Validation()
        return Validation(
            errors, (torch.cat(columns, 2).clamp(0, 1) * 255).byte().permute(1, 2, 0).cpu().numpy()
        )
