"""From videos to a take's file, with an empty keypoint cache."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from inputs import Inputs
from measuring import Result
from ways import through_api, through_blender, through_command

from bodycast.formats.footage import open_footage


def run(inputs: Inputs) -> Iterator[Result]:
    videos, first = inputs.videos.cameras, open_footage(inputs.videos.cameras[0])
    limits = {"wall": 1 / first.fps} if inputs.on_gpu else {"cpu": 0.12}

    def case(name: str, cameras: list[Path], count: int = first.count, **options: object) -> Result:
        arguments = {"cameras": cameras, "output": inputs.folder / "take.npz", "device": inputs.device}
        arguments |= {"calibration": inputs.videos.calibration} | options
        return Result(f"{name}, {len(cameras)} views, {count:,} frames", arguments, count, "instant")

    cold, usual = case("Cold", videos), replace(case("Warm", videos), limits=limits)
    result, reference = through_command("fit", cold), inputs.folder / "on the CPU.npz"
    if inputs.on_gpu:
        through_command("fit", case("", videos, device="cpu", output=reference))
        ours, theirs = (np.load(path)["joints"] for path in (result.arguments["output"], reference))
        result.figures["mm"], result.limits = 1000 * np.linalg.norm(ours - theirs, axis=2).mean(), {"mm": 2}
        result.note = f"{result.figures['mm']:.1f} mm from the CPU's joints"
    yield result

    few, many = max(first.count // 10, 1), 10 * first.count
    cases = [cold, case("Warm", videos[:2]), usual, case("Warm, cached", videos)]
    cases.append(case("Warm", inputs.recut(videos, few), few))
    if inputs.large:
        long = inputs.recut(inputs.there_and_back(videos), many)
        cases.append(replace(case("Warm", long, many), limits=limits))
    results = through_api("fit", cases)
    results[2].hold_to(results[1], len(videos) / 2)
    for result in results[5:]:
        result.hold_to(results[2])
    yield from results
    yield from through_blender("fit", [cold, usual])
