"""Results as a Markdown table, and as JSON."""

import json
import os
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from measuring import Result

HEADER = (
    "| Job | Through | Case | CPU | Wall | Peak GB | Target | Stages in CPU time, and notes |\n"
    + "|---" * 8
    + "|"
)
_SHOWN_SHARE = 0.05
"""The table leaves out smaller stages."""


def machine(device: str) -> str:
    import psutil
    import torch

    from bodycast.devices import choose_device, describe

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    name = torch.cpu.get_capabilities().get("cpu_name") if hasattr(torch.cpu, "get_capabilities") else None
    return (
        f"{cores} cores of {name or platform.machine()}, {psutil.virtual_memory().total / 1e9:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}, torch {torch.__version__}, "
        f"Bodycast {version('bodycast')}, on the {describe(choose_device(device))}"
    )


def _time(seconds: float, result: Result) -> str:
    value, unit = (1000 * seconds, "ms") if result.unit in ("frame", "instant", "sample") else (seconds, "s")
    return f"{value:.{2 if value < 3 else 1 if value < 100 else 0}f} {unit}"


def _target(result: Result) -> str:
    words = {"peak": "{:g} GB".format, "mm": "{:g} mm".format}
    limits = (
        (words[name](limit) if name in words else f"{_time(limit, result)} {name.replace('cpu', 'CPU')}")
        + " **missed**" * (name in result.missed)
        for name, limit in result.limits.items()
    )
    return ", ".join(limits)


def row(result: Result) -> str:
    cpu, wall, peak = (result.figures[name] for name in ("cpu", "wall", "peak"))
    large = {stage: spent for stage, spent in result.stages.items() if spent >= _SHOWN_SHARE * cpu}
    stages = ", ".join(f"{stage} {_time(spent, result).split()[0]}" for stage, spent in large.items())
    case = result.case + (f", per {result.unit}" if result.unit else "")
    cells = (
        result.job,
        result.way,
        case,
        _time(cpu, result),
        _time(wall, result),
        f"{peak:.2f}",
        _target(result),
    )
    return f"| {' | '.join(cells)} | {'. '.join(filter(None, [stages, result.note]))} |"


def write(folder: Path, hardware: str, results: Iterable[Result], remarks: list[str]) -> None:
    fields = "job", "way", "case", "count", "unit", "figures", "limits", "missed", "stages", "note"
    records = [{name: getattr(result, name) for name in fields} for result in results]
    document = {"machine": hardware, "results": records, "remarks": remarks}
    (folder / "speed.json").write_text(json.dumps(document, indent=1) + "\n", "utf-8")
    lines = [f"{hardware}.", "", HEADER, *map(row, results), "", *remarks]
    (folder / "speed.md").write_text("\n".join(lines) + "\n", "utf-8")
