"""From folders of OpenPose JSON to a take's file."""

from collections.abc import Iterator

from inputs import FPS, Inputs, Shoot
from measuring import Result
from ways import through_api, through_blender, through_command

FRAMES = 300


def case(inputs: Inputs, name: str, shoot: Shoot, known: bool, **limits: float) -> Result:
    arguments = {"cameras": shoot.cameras, "output": inputs.folder / "take.npz", "device": inputs.device}
    arguments |= {"fps": FPS} | (
        {"calibration": shoot.calibration} if known else {"image_size": shoot.matched()[0].size}
    )
    frames = len(list(shoot.cameras[0].glob("*.json")))
    return Result(
        f"{name}, {len(shoot.cameras)} views, {frames:,} frames", arguments, frames, "frame", limits
    )


def _run(inputs: Inputs, known: bool, seconds: float) -> Iterator[Result]:
    def warm(frames: int, views: int = 4, **limits: float) -> Result:
        return case(inputs, "Warm", inputs.keypoints(frames, views), known, **limits)

    limits = {} if inputs.on_gpu else {"cpu": seconds}
    cold, usual = case(inputs, "Cold", inputs.keypoints(FRAMES), known), warm(FRAMES, **limits)
    given = [case(inputs, "Warm, given", each, known, **limits) for each in [inputs.given_keypoints] if each]
    long = [warm(10 * FRAMES, **limits)] if inputs.large else []
    yield through_command("fit", cold)
    views = [warm(FRAMES, count) for count in (2, 8, 16)]
    results = through_api("fit", [cold, usual, *given, warm(FRAMES // 10), *views, *long])
    for result in results[2:]:
        times = len(result.arguments["cameras"]) / 4
        if result.count * times > FRAMES and "given" not in result.case:
            result.hold_to(results[1], times)
    yield from results
    yield from through_blender("fit", [cold, usual])


def calibrated(inputs: Inputs) -> Iterator[Result]:
    yield from _run(inputs, True, 0.003)


def uncalibrated(inputs: Inputs) -> Iterator[Result]:
    yield from _run(inputs, False, 0.010)
