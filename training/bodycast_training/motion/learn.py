"""The `motion` stage: everything in motion.safetensors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from bodycast.detect.reading import Reader, respond
from bodycast.detect.skeletons import LIMBS, indices
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.motion.weights import Learned, save_learned
from bodycast_training.motion.landmarks import Lessons, find_offsets, name_offsets, train_reader
from bodycast_training.motion.looks import VIEWS, collect_looks
from bodycast_training.motion.prior import learn_prior
from bodycast_training.people.library import Library, split_clips


def learn_motion(
    assets: Sequence[Path], output: Path, people: int, steps: int, seed: int, workers: int | None
) -> dict[str, float]:
    """Returns the keypoints' mean error on held-out people in millimetres, before and after the reader."""
    clips = split_clips(Library(assets).clips)[0]
    if not clips:
        raise BodycastError("The asset folders hold no BVH clips to learn a pose prior from.")
    looks, held_out = collect_looks(assets, output / "looks", people, seed, workers)
    if not looks:
        raise BodycastError("The asset folders hold no rigged people.")
    body = read_body()
    offsets = find_offsets(looks, body)
    reader = Reader(train_reader(Lessons.of(looks, offsets, body), steps, seed))
    prior = learn_prior(clips, looks["rotations"][::VIEWS], body, seed)
    save_learned(Learned(prior, name_offsets(offsets, body), reader), output)
    if not held_out:
        return {}
    exam, limbs = Lessons.of(held_out, offsets, body), indices("blazepose", LIMBS)
    answers = torch.tensor(respond(reader.layers, exam.inputs.numpy()))
    shown = np.flatnonzero(held_out["inside"][:, limbs].all(1))
    return {
        name: round(1000 * float(exam.errors(shifts, slice(None))[shown][:, limbs].mean()), 1)
        for name, shifts in {"detector_mm": 0 * answers, "read_mm": answers}.items()
    }
