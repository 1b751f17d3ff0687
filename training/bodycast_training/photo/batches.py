"""Samples on their way to the networks. A step's batch depends only on the seed, the step and the files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from bodycast.errors import BodycastError
from bodycast_training import processes
from bodycast_training.render.samples import Sample, sample_files

_RELIST_EVERY = 200


@dataclass(frozen=True)
class Batch:
    picture: Tensor
    mask: Tensor
    normals: Tensor
    depths: Tensor
    points: Tensor
    """(B, P, 4): position and signed distance."""
    scene: Tensor
    hint: Tensor | None = None


def pack(samples: Sequence[Sample], points: int | None) -> dict[str, Tensor]:
    """Still without the background, so that little is copied to the GPU."""
    arrays = {
        key: np.concatenate([getattr(s, key) for s in samples]) for key in ("colors", "normals", "depths")
    }
    arrays |= {key: np.stack([getattr(s, key) for s in samples]) for key in ("mask", "scene")}
    if hints := [s.hint for s in samples if s.hint is not None]:
        arrays["hint"] = np.stack(hints)
    arrays["points"] = np.stack([s.points[:points] for s in samples])
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


def unpack(packed: dict[str, Tensor], device: torch.device) -> Batch:
    data = {key: value.to(device, non_blocking=True) for key, value in packed.items()}
    mask = data["mask"][:, None].float()
    values = torch.cat([data["colors"] / 255, data["normals"] / 127, data["depths"].float()], 1)
    order = (data["mask"].flatten().cumsum(0) - 1).clamp(min=0)  # boolean indexing would wait for the GPU
    dense = values[order].unflatten(0, data["mask"].shape).permute(0, 3, 1, 2) * mask
    picture, normals, depths = (part.contiguous() for part in dense.split([3, 3, 2], 1))
    hint = data["hint"].float() if "hint" in data else None
    return Batch(picture, mask, normals, depths, data["points"].float(), data["scene"], hint)


def training_files(folder: Path, crop: tuple[int, int]) -> list[str]:
    """The folder's samples, which must suit networks that read `crop`."""
    if not (files := sample_files(folder)):
        raise BodycastError(f"{folder} holds no samples; make them with `bodycast-train generate`.")
    if (shape := Sample.load(files[0]).mask.shape) != crop:
        raise BodycastError(f"The samples in {folder} are {shape}, but these networks read {crop}.")
    return files


class Steps(Dataset[dict[str, Tensor]]):
    """Item n is this process's packed share of step n. The folder may still be filling up."""

    def __init__(self, folder: Path, crop: tuple[int, int], batch: int, points: int, seed: int) -> None:
        self.folder, self.batch, self.points, self.seed = folder, batch, points, seed
        self._share = processes.share(batch)
        self._files, self._listed, self._growing = training_files(folder, crop), 0, False

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        if step // _RELIST_EVERY != self._listed:
            files = sample_files(self.folder)
            self._files, self._listed, self._growing = files, step // _RELIST_EVERY, files != self._files
        # While samples arrive, the newer ones are favoured, since the older ones have had more turns.
        places = np.random.default_rng([self.seed, step]).random(self.batch) ** (0.6 if self._growing else 1)
        files = [self._files[int(at * len(self._files))] for at in places[self._share]]
        return pack([Sample.load(file) for file in files], self.points)
