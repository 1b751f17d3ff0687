"""What must answer at once: help, refusals, and enabling the add-on."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from measuring import Result, as_command, in_new_process, timing
from ways import ADDON, install_addon, program

if TYPE_CHECKING:
    from inputs import Inputs

LIMITS = {"wall": 0.3}
_COMMANDS = {
    "bodycast --help": 0,
    "bodycast-train --help": 0,
    "bodycast reconstruct a.jpg -o a.glb --height 180": 1,
    "bodycast reconstruct missing.jpg -o a.glb": 1,
    "bodycast reconstruct a.jpg -o a.fbx": 1,
    "bodycast reconstruct a.jpg -o a.glb --device gpu": 1,
    "bodycast fit missing.mp4 -o a.glb": 1,
    "bodycast fit a.jpg -o a.fbx": 1,
    "bodycast-train photo data -o weights --steps 0": 2,
}
"""With the status that each exits with."""


def run(inputs: "Inputs") -> Iterator[Result]:
    for line, status in _COMMANDS.items():
        name, *words = line.split()
        words = [
            inputs.photos[0] if word == "a.jpg" else inputs.folder / word if "." in word else word
            for word in words
        ]
        for _ in range(2):  # the first may compile
            as_command(result := Result(f"`{line}`", limits=LIMITS), [program(name), *words], status)
        yield result
    install_addon()
    for case in "Enabling the add-on for the first time", "Enabling it in a new Blender":
        yield from in_new_process(_enable, Result(case, way="Blender", limits=LIMITS))


def _enable(result: Result) -> list[Result]:
    import bpy

    with timing(result):
        bpy.ops.preferences.addon_enable(module=ADDON)
    return [result]
