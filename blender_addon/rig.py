# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, union-attr"
"""One person of a take: an animated armature, and the mesh that it deforms."""

from typing import Any

import bpy
import numpy as np

from .animation import Animation
from .job import Arrays
from .scene import metres_per_unit, new_mesh, select_only

_SLIDER_LIMIT = 10
"""Blender clamps a shape key to its slider, and this is the widest that it allows."""


def add_rig(
    context: bpy.types.Context,
    collection: bpy.types.Collection,
    name: str,
    person: Arrays,
    frames: np.ndarray,
) -> bpy.types.Object:
    """Return the armature, selected. `frames` has the scene frame of each pose, which may be fractional."""
    scale = 1 / metres_per_unit(context.scene)
    rig = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    rig.show_in_front = True
    body = _body(f"{name} Body", person, scale, frames)
    body.parent = rig
    modifier: Any = body.modifiers.new("Armature", "ARMATURE")
    modifier.object = rig
    for member in (rig, body):
        collection.objects.link(member)
    select_only(context, rig)
    _add_bones(rig, person, scale)
    _animate(rig, person, scale, frames)
    return rig


def _add_bones(rig: Any, person: Arrays, scale: float) -> None:
    bpy.ops.object.mode_set(mode="EDIT")
    bones = [rig.data.edit_bones.new(str(name)) for name in person["joint_names"]]
    for bone, parent, head, tail in zip(
        bones, person["parents"], person["joints"], person["tips"], strict=True
    ):
        bone.head, bone.tail = head * scale, tail * scale
        # Z faces forwards, or up on a foot, which makes X the hinge of knees, elbows and the spine.
        bone.align_roll((0, 0, 1) if bone.name.endswith(("_ankle", "_foot")) else (0, -1, 0))
        if parent >= 0:
            bone.parent = bones[parent]
            bone.use_connect = np.array_equal(person["tips"][parent], head)
    bpy.ops.object.mode_set(mode="OBJECT")


def _animate(rig: Any, person: Arrays, scale: float, frames: np.ndarray) -> None:
    animation = Animation(rig, rig.name, frames)
    for joint, name in enumerate(person["joint_names"].tolist()):
        bone = rig.pose.bones[name]
        axes = np.array(bone.bone.matrix_local)[:3, :3]
        if bone.parent is None:
            travel = (person["pelvis"] - person["joints"][joint]) * scale
            animation.key(bone.path_from_id("location"), travel @ axes, name)
        turns = person["quaternions"][:, joint]
        animation.key(bone.path_from_id("rotation_quaternion"), np.c_[turns[:, 0], turns[:, 1:] @ axes], name)


def _body(name: str, person: Arrays, scale: float, frames: np.ndarray) -> bpy.types.Object:
    shape = person["shape"].clip(-_SLIDER_LIMIT, _SLIDER_LIMIT)
    basis = person["vertices"] - np.tensordot(shape, person["shape_dirs"], 1)
    body = bpy.data.objects.new(name, new_mesh(name, basis * scale, person["faces"]))
    for joint, weights in zip(person["joint_names"].tolist(), person["weights"].T, strict=True):
        group = body.vertex_groups.new(name=joint)
        for vertex in np.flatnonzero(weights).tolist():
            group.add([vertex], float(weights[vertex]), "REPLACE")

    def add_key(name: str, shift: np.ndarray, value: float) -> bpy.types.ShapeKey:
        key = body.shape_key_add(name=name, from_mix=False)
        key.points.foreach_set("co", ((basis + shift) * scale).astype(np.float32).ravel())
        key.slider_min, key.slider_max = -_SLIDER_LIMIT, _SLIDER_LIMIT
        key.value = value
        return key

    body.shape_key_add(name="Basis")
    for index, (shift, value) in enumerate(zip(person["shape_dirs"], shape, strict=True)):
        add_key(f"Shape{index:03}", shift, value)
    if "pose_dirs" in person:
        animation = Animation(body.data.shape_keys, f"{name} Correctives", frames)
        for index, shift in enumerate(person["pose_dirs"]):
            path = add_key(f"Pose{index:03}", shift, 0).path_from_id("value")
            animation.key(path, person["correctives"][:, [index]], "Pose Correctives")
    return body
