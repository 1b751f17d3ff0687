# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, union-attr"
"""From the arrays of a reconstruction to a character in the scene."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Quaternion

from .job import Arrays
from .rig import add_armature, channels
from .scene import group, metres_per_unit, new_mesh, select_only

_COLORS = "Color"


def add_character(context: bpy.types.Context, name: str, arrays: Arrays) -> bpy.types.Object:
    """Stand a person on the 3D cursor. Returns the mesh, which is active, and the child of any armature."""
    scale, texture, rig = 1 / metres_per_unit(context.scene), group(arrays, "texture_"), group(arrays, "rig_")
    mesh = new_mesh(name, rig.get("rest_vertices", arrays["vertices"]) * scale, arrays["faces"])
    mesh.materials.append(material := _material(name))
    _paint(mesh, arrays["colors"])
    if texture:
        _wrap(mesh, material.node_tree, texture)
    else:
        tree = material.node_tree
        _feed(tree, "ShaderNodeVertexColor", _shader(tree).inputs["Base Color"]).layer_name = _COLORS
    person = bpy.data.objects.new(name, mesh)
    person.location = context.scene.cursor.location

    context.view_layer.update()
    # Not `context.layer_collection`, which leaves Blender 4.2's context pointing at this scene for good.
    collection, shown = context.collection, context.view_layer.active_layer_collection.is_visible
    if collection.library or collection.override_library or not shown:
        collection = context.scene.collection
    collection.objects.link(person)
    armature = _add_posed_armature(context, person, rig, scale) if rig else person
    select_only(context, person)
    armature.select_set(True)
    return person


def _add_posed_armature(
    context: bpy.types.Context, person: Any, rig: Arrays, scale: float
) -> bpy.types.Object:
    rest = {"joints": rig["rest_joints"], "vertices": rig["rest_vertices"], "weights": rig["weights"]}
    armature = add_armature(context, f"{person.name} Rig", person, rest)
    armature.location, person.matrix_parent_inverse = person.location, Matrix.Translation(-person.location)
    # The pose is in SMPL's axes, which have Y up, and its first turn ends in the world's.
    upright = Quaternion((1, 0, 0), np.pi / 2)
    first, *others = (Quaternion(turn) for turn in rig["pose"].tolist())
    turns = [turn @ upright.inverted() for turn in (first, *(upright @ other for other in others))]
    photo = {"quaternions": np.array([turns]), "pelvis": rig["pelvis"][None] * scale}
    for bone, path, values in channels(armature, photo):
        setattr(bone, path, values[0])
    return armature


def _material(name: str) -> bpy.types.Material:
    material = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0, 0):
        material.use_nodes = True
    # The photo has its own highlights, and more would wash out dark clothes.
    _shader(material.node_tree).inputs["Roughness"].default_value = 0.9
    _shader(material.node_tree).inputs["Specular IOR Level"].default_value = 0.1
    return material


def _shader(tree: Any) -> Any:
    """By type, because node names follow the interface's language."""
    return next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")


def _feed(tree: Any, kind: str, socket: Any, drop: float = 0) -> Any:
    """A new node to the left of a socket, and plugged into it."""
    node = tree.nodes.new(kind)
    node.location = socket.node.location.x - 300, socket.node.location.y - drop
    tree.links.new(node.outputs[0], socket)
    return node


def _paint(mesh: bpy.types.Mesh, colors: np.ndarray) -> None:
    attribute: Any = mesh.color_attributes.new(_COLORS, "BYTE_COLOR", "POINT")
    attribute.data.foreach_set("color_srgb", _rgba(colors))
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = _COLORS


def _wrap(mesh: bpy.types.Mesh, tree: Any, texture: Arrays) -> None:
    uv = texture["uv"] * (1, -1) + (0, 1)
    mesh.uv_layers.new(name="UVMap").uv.foreach_set("vector", uv.astype(np.float32).ravel())
    inputs = _shader(tree).inputs
    color = _feed(tree, "ShaderNodeTexImage", inputs["Base Color"])
    color.image = _image(f"{mesh.name} Color", texture["color"], is_data=False)
    if "normal_map" in texture:
        bumps = _feed(tree, "ShaderNodeNormalMap", inputs["Normal"], drop=300)
        normals = _feed(tree, "ShaderNodeTexImage", bumps.inputs["Color"])
        normals.image = _image(f"{mesh.name} Normal", texture["normal_map"], is_data=True)
    tree.nodes.active = color  # which Solid shading shows


def _image(name: str, pixels: np.ndarray, is_data: bool) -> bpy.types.Image:
    """Packed, so that it is saved in the .blend file."""
    image: Any = bpy.data.images.new(name, pixels.shape[1], pixels.shape[0], is_data=is_data)
    image.pixels.foreach_set(_rgba(pixels[::-1]))
    image.pack()
    # The FBX exporter tells pictures apart by their paths, and embeds one for each.
    image.filepath_raw = f"//textures/{bpy.path.clean_name(image.name)}.png"
    return image


def _rgba(colors: np.ndarray) -> np.ndarray:
    rgba = np.ones((*colors.shape[:-1], 4), np.float32)
    rgba[..., :3] = colors / np.float32(255)
    return rgba.ravel()
