# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, union-attr"
"""What adding any person to the scene needs."""

import bpy
import numpy as np

from .job import Arrays


def group(arrays: Arrays, prefix: str) -> Arrays:
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}


def metres_per_unit(scene: bpy.types.Scene) -> float:
    return 1.0 if scene.unit_settings.system == "NONE" else scene.unit_settings.scale_length


def select_only(context: bpy.types.Context, chosen: bpy.types.Object) -> None:
    """Make a new object the active and only selected one, in Object Mode, and bring it into local views."""
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    context.view_layer.update()
    for other in list(context.view_layer.objects.selected):
        other.select_set(False)
    chosen.select_set(True)
    context.view_layer.objects.active = chosen
    for area in context.screen.areas if context.screen else ():
        if isinstance(view := area.spaces.active, bpy.types.SpaceView3D) and view.local_view:
            for member in (chosen, *chosen.children):
                member.local_view_set(view, True)


def new_mesh(name: str, vertices: np.ndarray, faces: np.ndarray) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(vertices))
    mesh.vertices.foreach_set("co", vertices.astype(np.float32).ravel())
    mesh.loops.add(faces.size)
    mesh.loops.foreach_set("vertex_index", faces.astype(np.int32).ravel())
    mesh.polygons.add(len(faces))
    mesh.polygons.foreach_set("loop_start", np.arange(0, faces.size, 3, dtype=np.int32))
    mesh.update(calc_edges=True)
    mesh.shade_smooth()
    return mesh
