# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, union-attr"
"""The scene's cameras, described for the backend, which alone knows the size of their footage."""

import re
from typing import Any

import bpy
import numpy as np

from .backend import BackendError
from .cameras import OPENCV_AXES
from .scene import metres_per_unit

SceneCamera = dict[str, Any]
"""The fields of `bodycast.formats.takes.scene_cameras.SceneCamera`. Being a copy, it outlasts an undo."""
_EXTRAS = "size", "size_is_guessed", "pixel_aspect", "skew", "fisheye", "distortion"


def read_cameras(context: bpy.types.Context) -> dict[str, SceneCamera]:
    """By name, the selected cameras if there are several, or else all."""
    context.view_layer.update()
    every = [camera for camera in context.scene.objects if camera.type == "CAMERA"]
    selected = [camera for camera in context.view_layer.objects.selected if camera.type == "CAMERA"]
    if len(every) < 2:
        raise BackendError("The scene needs a camera for each piece of footage, and has fewer than two.")
    named: dict[str, SceneCamera] = {}
    for camera in (_read(context.scene, camera) for camera in (selected if len(selected) > 1 else every)):
        first = named.setdefault(camera["name"], camera)
        if first | {"object": None} != camera | {"object": None}:
            first["fault"] = f"differs from {camera['object']}, so select the cameras to use"
    return named


def _read(scene: bpy.types.Scene, camera: Any) -> SceneCamera:
    data = camera.data
    placement = np.array(camera.matrix_world) @ OPENCV_AXES
    # The nearest rotation, since Blender ignores a camera's scale.
    left, _, right = np.linalg.svd(placement[:3, :3])
    placement[:3, :3] = left @ right
    placement[:3, 3] *= metres_per_unit(scene)
    faults = {
        "has no perspective": data.type != "PERSP",
        "has a negative scale": np.linalg.det(placement) < 0,
    }
    # Blender adds a number to the name when two takes bring the same camera.
    original = camera.get("bodycast_name")
    return {
        "name": original if re.sub(r"\.\d{3}$", "", camera.name) == original else camera.name,
        "object": camera.name,
        "fault": next((fault for fault, present in faults.items() if present), None),
        "placement": placement.tolist(),
        "lens": data.lens,
        "sensor": [data.sensor_width, data.sensor_height],
        "sensor_fit": data.sensor_fit,
        "shift": [data.shift_x, data.shift_y],
        "render_size": [scene.render.resolution_x, scene.render.resolution_y],
    } | {key: np.array(data[f"bodycast_{key}"]).tolist() for key in _EXTRAS if f"bodycast_{key}" in data}
