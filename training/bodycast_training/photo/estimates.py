"""What the frozen normal and depth networks see in each picture, worked out once and kept on disk.

An estimate is stored as a `Sample` without points, and with the hint of the body that fits it.
"""

import hashlib
import json
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from tqdm import tqdm

from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.photo.crop import Crop
from bodycast.photo.edges import cut_edges
from bodycast.photo.estimate import Estimate, estimate
from bodycast.photo.networks.hint import hint_maps
from bodycast.photo.pipeline import Pipeline
from bodycast.photo.relief import sharpen
from bodycast.photo.scene import Scene
from bodycast_training import processes
from bodycast_training.photo import augment
from bodycast_training.photo.batches import Batch, pack, unpack
from bodycast_training.render.samples import Sample
from bodycast_training.user_photos import Source, find_sources

T = TypeVar("T")
U = TypeVar("U")
Pair = tuple[str, str | Path]
"""The files of a synthetic sample and of the estimate for it."""


def estimate_in(batch: Batch, index: int) -> Estimate:
    mask, normals, depths = (
        values[index : index + 1] for values in (batch.mask, batch.normals, batch.depths)
    )
    return Estimate(mask, normals, depths, Scene.from_vector(batch.scene[index].cpu().numpy()))


def _shared_out(work: Callable[[T], U], jobs: Sequence[T], title: str) -> list[U]:
    """Each process does some of the jobs, and all get all the results."""
    rank, count = processes.rank(), processes.count()
    done = processes.gather([work(job) for job in tqdm(jobs[rank::count], title, disable=rank > 0)])
    return [done[number % count][number // count] for number in range(len(jobs))]


class Estimates:
    def __init__(self, pipeline: Pipeline, folder: Path) -> None:
        self.pipeline, self.folder = pipeline, folder
        self._networks = hashlib.sha256(b"hinted")
        for parameter in *pipeline.networks.normals.parameters(), *pipeline.networks.depth.parameters():
            self._networks.update(parameter.detach().cpu().numpy().tobytes())

    def of_samples(self, files: Sequence[str]) -> list[Pair]:
        return list(zip(files, _shared_out(self._of_sample, files, "Synthetic people"), strict=True))

    def of_photos(self, paths: Sequence[Path], report: Path) -> list[Path]:
        """Those that could not be used are listed in `report`."""
        results = _shared_out(self._of_source, find_sources(paths), "Photos")
        files = [self.folder / name for result in results for name in result["files"]]
        skipped = [line for result in results for line in result["skipped"]]
        if not processes.rank():
            with replacing(report) as scratch:
                scratch.write_text("".join(f"{line}\n" for line in skipped), "utf-8", "backslashreplace")
            tqdm.write(f"Using {len(files)} pictures. Skipped {len(skipped)}, which {report} lists.")
        if not files:
            raise BodycastError(f"None of the photos or videos can be used; {report} says why.")
        return files

    def _name(self, *files: Path | None) -> str:
        """Changes when the frozen networks or one of the files do."""
        digest = self._networks.copy()
        for file in files:
            if file and file.exists():
                digest.update(ascii((file.resolve(), file.stat().st_size, file.stat().st_mtime_ns)).encode())
        return digest.hexdigest()[:24]

    def _write(self, picture: np.ndarray, mask: np.ndarray, edges: np.ndarray, path: Path) -> None:
        found = sharpen(estimate(self.pipeline.backbone, self.pipeline.networks, picture, mask, twice=False))
        normals, depths = (m[0].permute(1, 2, 0).cpu().numpy()[mask] for m in (found.normals, found.depths))
        normals, points = np.rint(127 * normals).astype(np.int8), np.zeros((0, 4), np.float16)
        hint = hint_maps(
            self.pipeline.fitter(picture, found, edges).body, found.scene.perspective, mask.shape
        )
        depths, hint = depths.astype(np.float16), hint.astype(np.float16)
        Sample(mask, picture[mask], normals, depths, points, found.scene.to_vector(), hint).save(path)

    def _of_sample(self, file: str) -> Path:
        path = self.folder / f"{self._name(Path(file))}.safetensors"
        if not path.exists():
            sample = Sample.load(file)
            batch = unpack(pack([sample], 0), torch.device("cpu"))
            picture = augment.photograph_alone(
                batch.picture, batch.mask, zlib.crc32(Path(file).name.encode())
            )
            pixels = (255 * picture[0]).round().byte().permute(1, 2, 0).contiguous().numpy()
            self._write(pixels, sample.mask, cut_edges(sample.mask, Crop.whole(sample.mask.shape)), path)
        return path

    def _of_source(self, source: Source) -> dict[str, list[str]]:
        record = self.folder / f"{self._name(source.path, source.mask)}.json"
        if record.exists():
            return json.loads(record.read_bytes())
        files: list[str] = []
        skipped: list[str] = []
        for photo, mask in source.people(self.pipeline, skipped):
            crop, inside = self.pipeline.frame(mask)
            files.append(f"{record.stem}-{len(files)}.safetensors")
            self._write(crop.take(photo), inside, cut_edges(mask, crop), self.folder / files[-1])
        result = {"files": files, "skipped": skipped}
        if files:  # a failure may pass, as when a model could not be downloaded
            with replacing(record) as scratch:
                scratch.write_text(json.dumps(result))
        return result
