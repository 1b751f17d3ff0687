# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, union-attr"
"""From the arrays of a fit to a collection in the scene."""

import math

import bpy
import numpy as np

from .backgrounds import scene_rate, show_footage
from .calibration import SceneCamera
from .cameras import in_scene_units, new_camera, world_to_camera
from .job import Arrays
from .rig import add_rig
from .scene import group
from .status import Message


def add_take(
    context: bpy.types.Context, name: str, arrays: Arrays, used: dict[str, SceneCamera]
) -> list[Message]:
    """Add each person, and the cameras unless the fit `used` the scene's. Returns what to tell the artist."""
    scene, messages = context.scene, list[Message]()
    collection = bpy.data.collections.new(name)
    scene.collection.children.link(collection)
    cameras = group(arrays, "camera_")
    views = [{key: rows[index] for key, rows in cameras.items()} for index in range(len(cameras["names"]))]
    for view in views:
        if used:
            camera = scene.objects.get(used[view["names"].item()]["object"])
        else:
            collection.objects.link(camera := new_camera(scene, view))
        if camera is not None and (why := show_footage(scene, camera.data, view)):
            messages.append(("WARNING", f"{view['footage']} is not shown behind {camera.name}: {why}."))

    people, last = int(arrays["people"]), 0.0
    for number in range(1, people + 1):
        person = group(arrays, "body_") | group(arrays, f"person{number}_")
        frames = scene.frame_start + person["frames"] * scene_rate(scene) / arrays["fps"]
        rig = add_rig(context, collection, f"Person {number}" if people > 1 else "Person", person, frames)
        if used:
            # The backend levels a world that does not seem to have Z up, but the scene's cameras stay put.
            back = used[views[0]["names"].item()]["placement"] @ world_to_camera(views[0])
            rig.matrix_world = in_scene_units(scene, back.round(6))
        messages.append(("INFO", _summary(rig.name, frames, cameras, person["residuals"])))
        last = max(last, frames[-1])
    context.view_layer.update()
    return messages + overrun(scene, last)


def overrun(scene: bpy.types.Scene, last: float) -> list[Message]:
    """A warning if a take's last frame is past the scene's."""
    if (end := math.floor(last + 1e-3)) <= scene.frame_end:
        return []
    return [("WARNING", f"The take runs to frame {end}, past the scene's end at {scene.frame_end}.")]


def _summary(name: str, frames: np.ndarray, cameras: Arrays, residuals: np.ndarray) -> str:
    rows = (
        (f"{camera}: {pixels:.1f} px" if np.isfinite(pixels) else f"{camera}: not used")
        + (f", from {offset:+.2f} s" if offset else "")
        for camera, offset, pixels in zip(cameras["names"], cameras["offsets"], residuals, strict=True)
    )
    return "\n".join(
        [f"Added {name}, frames {frames[0]:.0f} to {frames[-1]:.0f}.", "Median residuals:", *rows]
    )
