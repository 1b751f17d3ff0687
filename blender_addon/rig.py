# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, union-attr"
"""An armature with SMPL's joints, and one person of a take on it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import bpy
import numpy as np

from .animation import Animation
from .job import Arrays
from .scene import metres_per_unit, new_mesh, select_only
from .skeleton import JOINT_NAMES, PARENTS, tails

_SLIDER_LIMIT = 10
"""Blender clamps a shape key to its slider, and this is the widest that it allows."""
_WEIGHT_LEVELS = 8192


def add_rig(
    context: bpy.types.Context,
    collection: bpy.types.Collection,
    name: str,
    person: Arrays,
    frames: np.ndarray,
) -> bpy.types.Object:
    """Return the armature, selected. `frames` has the scene frame of each pose, which may be fractional."""
    scale = 1 / metres_per_unit(context.scene)
    body = _body(f"{name} Body", person, scale, frames)
    collection.objects.link(body)
    rig = add_armature(context, name, body, person)
    animate(rig, rig.name, person | {"pelvis": person["pelvis"] * scale}, frames)
    return rig


def add_armature(context: bpy.types.Context, name: str, body: bpy.types.Object, person: Arrays) -> Any:
    """Bind a mesh at rest to a new armature in its collection, which becomes its parent and is selected."""
    rig = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    rig.show_in_front = True
    body.users_collection[0].objects.link(rig)
    body.parent = rig
    totals = np.rint(person["weights"].cumsum(1) * _WEIGHT_LEVELS).astype(np.int16)  # so each sum stays 1
    for joint, levels in zip(JOINT_NAMES, np.diff(totals, prepend=np.int16(0)).T, strict=True):
        _weigh(body.vertex_groups.new(name=joint), levels)
    modifier: Any = body.modifiers.new("Armature", "ARMATURE")
    modifier.object = rig
    select_only(context, rig)
    _add_bones(rig, person, 1 / metres_per_unit(context.scene))
    return rig


def _weigh(group: bpy.types.VertexGroup, levels: np.ndarray) -> None:
    """Blender takes one weight a call, so the vertices whose weights round alike go together."""
    order = np.flatnonzero(levels)
    order = order[np.argsort(levels[order], kind="stable")]
    values, starts = np.unique(levels[order], return_index=True)
    members, spans = order.tolist(), pairwise([*starts.tolist(), len(order)])
    for weight, (start, end) in zip((values / _WEIGHT_LEVELS).tolist(), spans, strict=True):
        group.add(members[start:end], weight, "REPLACE")


def _add_bones(rig: Any, person: Arrays, scale: float) -> None:
    bpy.ops.object.mode_set(mode="EDIT")
    bones = [rig.data.edit_bones.new(name) for name in JOINT_NAMES]
    ends = tails(person["joints"], person["vertices"])
    for bone, parent, head, tail in zip(bones, PARENTS, person["joints"], ends, strict=True):
        bone.head, bone.tail = head * scale, tail * scale
        # Z faces forwards, or up on a foot, which makes X the hinge of knees, elbows and the spine.
        bone.align_roll((0, 0, 1) if bone.name.endswith(("_ankle", "_foot")) else (0, -1, 0))
        if parent >= 0:
            bone.parent = bones[parent]
            bone.use_connect = np.array_equal(ends[parent], head)
    bpy.ops.object.mode_set(mode="OBJECT")


def channels(rig: Any, motion: Arrays) -> Iterator[tuple[Any, str, np.ndarray]]:
    """Each pose bone, a property, and its value in every frame. `pelvis` is in the armature's space."""
    for joint, name in enumerate(JOINT_NAMES):
        bone = rig.pose.bones[name]
        axes = np.array(bone.bone.matrix_local)[:3, :3]
        if joint == 0:
            yield bone, "location", (motion["pelvis"] - bone.bone.head_local) @ axes
        turns = motion["quaternions"][:, joint]
        yield bone, "rotation_quaternion", np.c_[turns[:, 0], turns[:, 1:] @ axes]


def animate(rig: Any, name: str, motion: Arrays, frames: np.ndarray) -> None:
    animation = Animation(rig, name, frames)
    for bone, path, values in channels(rig, motion):
        bone.rotation_mode = "QUATERNION"
        animation.key(bone.path_from_id(path), values, bone.name)


def _body(name: str, person: Arrays, scale: float, frames: np.ndarray) -> bpy.types.Object:
    shape = person["shape"].clip(-_SLIDER_LIMIT, _SLIDER_LIMIT)
    basis = person["vertices"] - np.tensordot(shape, person["shape_dirs"], 1)
    body = bpy.data.objects.new(name, new_mesh(name, basis * scale, person["faces"]))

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
