# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, union-attr"
"""From the backend's arrays to an object in the scene."""

from typing import Any

import bpy
import numpy as np

_COLORS = "Color"


def add_person(
    context: bpy.types.Context, name: str, vertices: np.ndarray, faces: np.ndarray, colors: np.ndarray
) -> bpy.types.Object:
    """Stand a mesh (metres, Z up, uint8 sRGB colours) on the 3D cursor, as the only selected object."""
    mesh = new_mesh(name, vertices / metres_per_unit(context.scene), faces)
    _paint(mesh, colors)
    mesh.materials.append(_material(name))
    person = bpy.data.objects.new(name, mesh)
    person.location = context.scene.cursor.location

    context.view_layer.update()
    collection = context.collection
    if collection.library or collection.override_library or not context.layer_collection.is_visible:
        collection = context.scene.collection
    collection.objects.link(person)
    select_only(context, person)
    return person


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


def _paint(mesh: bpy.types.Mesh, colors: np.ndarray) -> None:
    rgba = np.ones((len(colors), 4), np.float32)
    rgba[:, :3] = colors / 255
    attribute: Any = mesh.color_attributes.new(_COLORS, "BYTE_COLOR", "POINT")
    attribute.data.foreach_set("color_srgb", rgba.ravel())
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = _COLORS


def _material(name: str) -> bpy.types.Material:
    material = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0, 0):
        material.use_nodes = True
    tree = material.node_tree
    # By type, because node names follow the interface's language.
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    # The photo has its own highlights, and more would wash out dark clothes.
    shader.inputs["Roughness"].default_value = 0.9
    shader.inputs["Specular IOR Level"].default_value = 0.1
    attribute = tree.nodes.new("ShaderNodeVertexColor")
    attribute.layer_name = _COLORS
    attribute.location = shader.location.x - 250, shader.location.y
    tree.links.new(attribute.outputs["Color"], shader.inputs["Base Color"])
    return material
