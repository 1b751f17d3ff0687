"""Rendering samples, and steps of `bodycast-train photo`, with the default preset."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from inputs import Inputs
from measuring import Result, as_command, in_new_process, timing
from ways import program

SAMPLES, STEPS = 27, 2
BATCHES = 2, 8, 20
"""The default is 8. Ten times that would need over 10 GB."""


def _generated(inputs: Inputs, count: int) -> tuple[Result, Path]:
    """The held-out people's samples come on top of `count`."""
    result, data = Result("", unit="sample"), inputs.folder / f"data-{count}"
    options = "--count", count, "--seed", inputs.seed
    as_command(result, [program("bodycast-train"), "generate", inputs.assets, "-o", data, *options])
    result.count = len(list(data.glob("*/*.safetensors")))
    result.case = f"Cold, {result.count} samples"
    result.figures |= {name: result.figures[name] / result.count for name in ("cpu", "wall")}
    return result, data


def generate(inputs: Inputs) -> Iterator[Result]:
    yield (usual := _generated(inputs, SAMPLES)[0])
    if inputs.large:
        (large := _generated(inputs, 10 * SAMPLES)[0]).hold_to(usual)
        yield large


def step(inputs: Inputs) -> Iterator[Result]:
    if not (data := inputs.folder / f"data-{SAMPLES}").exists():
        _generated(inputs, SAMPLES)
    options = "-o", inputs.folder / "weights", "--steps", 1, "--device", inputs.device
    as_command(
        result := Result("Cold, one step, saved and validated"),
        [program("bodycast-train"), "photo", data, *options],
    )
    yield result
    results = in_new_process(_steps, data, inputs.device, BATCHES[: 2 + inputs.large])
    for result in results[2:]:
        result.hold_to(results[0], BATCHES[2] / BATCHES[0])
    yield from results


def _steps(data: Path, device: str, batches: tuple[int, ...]) -> list[Result]:
    from bodycast.photo.networks.models import Networks
    from bodycast_training.optimiser import Optimiser
    from bodycast_training.photo.presets import PRESETS
    from bodycast_training.photo.stages import STAGES, Supervision
    from bodycast_training.trainer import learn

    results, preset = [], PRESETS["cpu"]
    for batch in batches:
        sized = replace(preset, schedule=replace(preset.schedule, batch=batch))
        task = Supervision(Networks(preset.sizes).to(device), STAGES, data, sized, compiled=False)
        optimiser = Optimiser(task.model.parameters())
        learn(task, task.losses, task.batches[STEPS], optimiser, 1e-4)
        results.append(Result(f"Warm, batch of {batch}", count=STEPS, unit="step", way="API"))
        with timing(results[-1]) as progress:
            for number in range(STEPS):
                progress("Loading")
                terms = learn(task, task.losses, task.batches[number], optimiser, 1e-4, progress)
            float(sum(terms.values()))  # waits for a GPU
    return results
