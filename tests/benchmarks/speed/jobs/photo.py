"""Photo to mesh at grid 512, masking included."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import trimesh
from inputs import Inputs
from measuring import Result
from scipy.spatial import KDTree
from ways import through_api, through_blender, through_command

_ON_GPU = {"wall": 0.5}


def _case(inputs: Inputs, name: str, photo: Any, options: dict[str, Any], **limits: float) -> Result:
    arguments = {"photo": photo, "output": inputs.folder / "person.glb", "device": inputs.device} | options
    return Result(name, arguments, limits=limits)


def _every_way(
    inputs: Inputs, options: dict[str, Any], photos: list[Path], **limits: float
) -> Iterator[Result]:
    cold = _case(inputs, "Cold", inputs.photos[0], options)
    warm = [_case(inputs, f"Warm, {photo.name}", photo, options, **limits) for photo in photos]
    sizes = {"a tenth of": 0.1} | ({"ten times": 10} if inputs.large else {})
    others = [
        _case(inputs, f"Warm, {name} the pixels", inputs.resized(photos[0], times), options)
        for name, times in sizes.items()
    ]
    yield through_command("reconstruct", cold)
    yield from through_api("reconstruct", [cold, *warm, *others])
    panel = [replace(warm[0], case="Warm, 50,000 faces", arguments=warm[0].arguments | {"faces": 50_000})]
    yield from through_blender("reconstruct", [cold, warm[0], *panel * ("rig" in options)])


def _unseen(inputs: Inputs) -> list[Path]:
    return inputs.photos[1:] or inputs.photos


def plain(inputs: Inputs) -> Iterator[Result]:
    limits = _ON_GPU if inputs.on_gpu else {"cpu": 8, "peak": 2}
    yield from _every_way(inputs, {"texture": False}, _unseen(inputs), **limits)


def character(inputs: Inputs) -> Iterator[Result]:
    """Textured and rigged."""
    yield from _every_way(inputs, {"rig": True}, _unseen(inputs), **({} if inputs.on_gpu else {"cpu": 12}))


def refined(inputs: Inputs) -> Iterator[Result]:
    yield from _every_way(inputs, {"texture": False, "refine": True}, _unseen(inputs)[:1])


def default_command(inputs: Inputs) -> Iterator[Result]:
    """`bodycast reconstruct` without options."""
    photo, reference = inputs.photos[0], inputs.folder / "on the CPU.glb"
    result = through_command("reconstruct", _case(inputs, "Cold", photo, {}, cpu=20))
    if inputs.on_gpu:
        through_command("reconstruct", _case(inputs, "", photo, {"device": "cpu", "output": reference}))
        ours, theirs = (trimesh.load_mesh(path).vertices for path in (result.arguments["output"], reference))
        result.figures["mm"], result.limits = 1000 * KDTree(theirs).query(ours)[0].mean(), {"mm": 2}
        result.note = f"{result.figures['mm']:.1f} mm from the CPU's mesh"
    yield result
    several = _case(
        inputs, f"Cold, {len(inputs.photos)} photos", inputs.photos, {"output": f"{inputs.folder}/people/"}
    )
    if len(inputs.photos) > 1:
        yield through_command("reconstruct", replace(several, count=len(inputs.photos), unit="photo"))
