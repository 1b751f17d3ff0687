"""The training loop of every stage: one process or several, checkpoints and resumption."""

import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader
from tqdm import tqdm

from bodycast.formats.atomic import check_writable, replacing
from bodycast.progress import Progress, silent
from bodycast_training import processes
from bodycast_training.arguments import Schedule
from bodycast_training.journal import Journal
from bodycast_training.optimiser import Optimiser
from bodycast_training.task import Task

CHECKPOINT_VERSION = 1
_CURVES_EVERY = 10
_AHEAD: dict[str, Any] = {"num_workers": 2, "pin_memory": True, "prefetch_factor": 8}


def learning_rate_factor(step: int, done: float) -> float:
    """Rises over the first steps, holds, and falls to zero over the last 60%."""
    return min((step + 1) / 40, 1.0, (1 - done) / 0.6)


class _Losses(nn.Module):
    """DistributedDataParallel only averages gradients that come through a module's `forward`."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task, self.model = task, task.model

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.task.losses(batch)


def _save(path: Path, task: Task, optimiser: Optimiser, step: int, seconds: float) -> None:
    task.save(path.parent)
    state = {"networks": {name: part.state_dict() for name, part in task.model.items()}, "task": task.state()}
    state |= {"optimiser": optimiser.state_dict()}
    with replacing(path) as scratch:
        torch.save(state | {"step": step, "seconds": seconds, "format_version": CHECKPOINT_VERSION}, scratch)


def _resume(path: Path, task: Task, optimiser: Optimiser, device: torch.device) -> tuple[int, float]:
    """The steps done and the seconds spent."""
    if not path.exists():
        return 0, 0.0
    state = torch.load(path, device, weights_only=True)
    for name, part in task.model.items():
        part.load_state_dict(state["networks"][name])
    optimiser.load_state_dict(state["optimiser"])
    task.restore(state.get("task", {}))
    return state["step"], state["seconds"]


def _backward(loss: Tensor) -> None:
    """Threads would sum the gradients of indexed values in any order, and a resumed run would drift."""
    torch.use_deterministic_algorithms(loss.is_cpu)
    try:
        loss.backward()
    finally:
        torch.use_deterministic_algorithms(False)


def learn(
    task: Task,
    losses: Callable[[Any], dict[str, Tensor]],
    batch: Any,
    optimiser: Optimiser,
    rate: float,
    progress: Progress = silent,
) -> dict[str, Tensor]:
    """One step. `losses` is the task's, or a wrapper that shares its gradients among processes."""
    progress("Forward", 0.0)
    device = next(task.model.parameters()).device
    with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
        terms = losses(batch)
    progress("Backward", 0.4)
    _backward(torch.stack(list(terms.values())).sum())
    progress("Optimiser", 0.9)
    for part in task.model.values():
        nn.utils.clip_grad_norm_(part.parameters(), 1.0)
    optimiser.step(rate)
    return {key: term.detach() for key, term in terms.items()}


def _clock() -> float:
    """The first process's time, so that all of them save and stop at the same step."""
    now = torch.tensor(time.monotonic(), dtype=torch.float64)
    if processes.count() > 1:
        distributed.broadcast(now, 0)
    return float(now)


def _mean(terms: dict[str, Tensor]) -> dict[str, float]:
    shares = processes.gather({key: float(term) for key, term in terms.items()})
    return {key: sum(share[key] for share in shares) / len(shares) for key in terms}


def train(task: Task, schedule: Schedule, output: Path) -> None:
    """Trains `task.model` into `output`, from its checkpoint there if any. Call inside `processes.joined`."""
    parameters = [parameter for parameter in task.model.parameters() if parameter.requires_grad]
    device, optimiser = parameters[0].device, Optimiser(parameters)
    checkpoint, leads = output / f"{task.name}.checkpoint", not processes.rank()
    check_writable(checkpoint)
    first, spent = _resume(checkpoint, task, optimiser, device)
    losses = DistributedDataParallel(_Losses(task)) if processes.count() > 1 else _Losses(task)
    journal = Journal(output, task.name, first) if leads else None

    torch.backends.cudnn.benchmark = True
    todo = range(first, schedule.steps)
    ahead = _AHEAD if device.type == "cuda" else {}
    batches = zip(todo, DataLoader(task.batches, None, sampler=todo, **ahead), strict=True)
    averages: dict[str, Tensor] = {}
    started = saved = now = _clock()
    with closing(journal.board) if journal else nullcontext():
        for step, batch in tqdm(
            batches, task.name, schedule.steps, initial=first, mininterval=5, disable=not leads
        ):
            done = schedule.done(step, spent + now - started)
            torch.manual_seed(schedule.seed << 32 | step)
            rate = schedule.learning_rate * learning_rate_factor(step, done)
            terms = learn(task, losses, batch, optimiser, rate)
            averages = {key: term.lerp(averages.get(key, term), 0.95) for key, term in terms.items()}

            now = _clock()
            if step == first:  # which may have spent minutes compiling
                started = saved = now
            is_last = done == 1 or step == schedule.steps - 1
            is_due = is_last or now - saved >= schedule.save_every
            if is_due or (step + 1) % _CURVES_EVERY == 0:
                means = _mean(averages)
                if journal:
                    journal.curves("loss", step + 1, means)
            if is_due:
                if journal:
                    _save(checkpoint, task, optimiser, step + 1, spent + now - started)
                    with torch.no_grad():
                        journal.entry(step + 1, means, task.validate())
                saved = _clock()
            if is_last:
                break
