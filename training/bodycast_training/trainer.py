"""The training loop, with progress, checkpoints and resumption."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.photo.backbone import Backbone
from bodycast.photo.networks import Networks
from bodycast.photo.weights import load_networks, save_networks
from bodycast_training.augment import mirror
from bodycast_training.batches import Steps, unpack
from bodycast_training.optimiser import Optimiser
from bodycast_training.presets import Preset
from bodycast_training.samples import sample_files
from bodycast_training.stages import STAGES, Supervision
from bodycast_training.validation import validate

CHECKPOINT_VERSION = 1


@dataclass(frozen=True)
class Run:
    data: Path
    output: Path
    stages: Sequence[str]
    preset: Preset
    device: torch.device
    seed: int = 0
    start_from: Path | None = None
    """Weights to begin with. Without them, those already in `output` are used, if any."""
    minutes: float | None = None
    """Shortens the schedule, if need be, to end this long after the first step."""
    save_every: float = 120
    """Seconds."""
    compiled: bool = False


def learning_rate_factor(step: int, done: float) -> float:
    """Rises over the first steps, holds, and falls to zero over the last 60%."""
    return min((step + 1) / 40, 1.0, (1 - done) / 0.6)


def _initial_networks(run: Run) -> Networks:
    source = run.start_from or (run.output if (run.output / "normals.safetensors").exists() else None)
    if source is None:
        if STAGES[0] not in run.stages:
            raise BodycastError(
                f"This stage builds on earlier ones: train them into {run.output}, or use --weights."
            )
        torch.manual_seed(run.seed)
        return Networks(run.preset.sizes)
    return load_networks(source)


def train(run: Run) -> None:
    """Train `run.stages`, leaving in `run.output` weights that `bodycast reconstruct --weights` loads."""
    preset, name, on_gpu = run.preset, "-".join(run.stages), run.device.type == "cuda"
    networks = _initial_networks(run).to(run.device)
    steps = Steps(run.data / "training", networks.sizes.crop, preset.batch, preset.points, run.seed)
    backbone = Backbone().to(run.device)
    optimiser = Optimiser(p for stage in run.stages for p in networks.get_submodule(stage).parameters())
    checkpoint, first, spent = run.output / f"{name}.checkpoint", 0, 0.0
    if checkpoint.exists():
        state = torch.load(checkpoint, run.device, weights_only=True)
        for stage in run.stages:
            networks.get_submodule(stage).load_state_dict(state["networks"][stage])
        optimiser.load_state_dict(state["optimiser"])
        first, spent = state["step"], state["seconds"]

    def save(step: int, seconds: float, terms: dict[str, float]) -> None:
        save_networks(networks, run.output)
        trained = {stage: networks.get_submodule(stage).state_dict() for stage in run.stages}
        state = {"networks": trained, "optimiser": optimiser.state_dict(), "step": step, "seconds": seconds}
        with replacing(checkpoint) as scratch:
            torch.save(state | {"format_version": CHECKPOINT_VERSION}, scratch)
        if files := sample_files(run.data / "validation"):
            terms = terms | validate(backbone, networks, files, run.output / f"{name}-{step:06}.png")
        line = json.dumps({"stages": name, "step": step} | {key: round(v, 5) for key, v in terms.items()})
        with (run.output / "log.jsonl").open("a") as log:
            print(line, file=log)
        tqdm.write(line)

    torch.backends.cudnn.benchmark = True
    supervision = Supervision(backbone, networks, run.stages, run.compiled)
    todo = range(first, preset.steps)
    loader = DataLoader(
        steps,
        None,
        sampler=todo,
        num_workers=2 * on_gpu,
        pin_memory=on_gpu,
        prefetch_factor=8 if on_gpu else None,
    )
    bar = tqdm(zip(todo, loader, strict=True), name, preset.steps, initial=first, mininterval=5)
    averages: dict[str, torch.Tensor] = {}
    started = saved = time.monotonic()
    for step, packed in bar:
        seconds = spent + time.monotonic() - started
        done = min(max(step / preset.steps, seconds / (60 * run.minutes) if run.minutes else 0), 1)
        torch.manual_seed(run.seed << 32 | step)
        with torch.autocast(run.device.type, torch.bfloat16, enabled=on_gpu):
            terms = supervision(mirror(unpack(packed, run.device)))
        torch.stack(list(terms.values())).sum().backward()
        for stage in run.stages:
            torch.nn.utils.clip_grad_norm_(networks.get_submodule(stage).parameters(), 1.0)
        optimiser.step(preset.learning_rate * learning_rate_factor(step, done))
        averages = {
            key: term.detach().lerp(averages.get(key, term.detach()), 0.95) for key, term in terms.items()
        }
        if step == first:  # which may have spent minutes compiling
            started = saved = time.monotonic()
        is_last = done == 1 or step == preset.steps - 1
        if is_last or time.monotonic() - saved > run.save_every:
            save(step + 1, seconds, {key: float(value) for key, value in averages.items()})
            saved = time.monotonic()
        if is_last:
            break
