# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, union-attr, valid-type"
"""Apply Motion."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, StringProperty

from .backend import BackendError
from .backgrounds import scene_rate
from .job import Arrays, Job
from .operators import JobOperator, open_backend
from .rig import animate
from .settings import PATH_FLAGS, absolute
from .skeleton import JOINT, JOINT_NAMES, has_smpl_joints
from .status import Message
from .take import overrun

_MOST_FRAMES = 100_000
_AXES = ("left_hip", "right_hip"), ("head", "pelvis")


class BODYCAST_OT_apply_motion(JobOperator):
    """Make the selected character move as in a take or an AMASS file, with its feet on the ground"""

    bl_idname = "bodycast.apply_motion"
    bl_label = "Apply Motion"

    filepath: StringProperty(name="Motion", subtype="FILE_PATH", options=PATH_FLAGS)
    take: StringProperty(
        name="Take",
        description="An animated armature to use in place of a file",
        options={"HIDDEN", "SKIP_SAVE"},
    )
    filter_glob: StringProperty(default="*.npz", options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Select a rigged character")
        return _character(context) is not None

    def draw(self, context: bpy.types.Context) -> None:
        """The file browser has no options."""

    def has_files(self) -> bool:
        return bool(self.filepath or self.take)

    def start(self, context: bpy.types.Context) -> Job:
        rig = _character(context)
        rig.update_from_editmode()
        arguments: dict[str, Any] = {"joints": _rest_joints(rig).tolist(), "shoes": _shoes(rig)}
        if self.take:
            source = context.scene.objects.get(self.take)
            if source not in _takes(context):
                raise BackendError(f"{self.take} is not another animated armature with SMPL's joints.")
            arguments["take"] = _sample(source, scene_rate(context.scene))
        elif self.filepath:
            arguments["path"] = absolute(self.filepath)
        else:
            raise BackendError("Choose a take or an AMASS file.")
        self._identity = rig.session_uid  # which, unlike a reference, outlasts an undo
        return Job(open_backend(context), "retarget", arguments)

    def finish(self, context: bpy.types.Context, arrays: Arrays) -> list[Message]:
        scene = context.scene
        rig = next((each for each in bpy.data.objects if each.session_uid == self._identity), None)
        if rig is None or not has_smpl_joints(rig):
            raise BackendError("The character was deleted or lost a bone before its motion was ready.")
        if earlier := _action(rig):
            earlier.use_fake_user = True
        frames = scene.frame_start + arrays["seconds"] * scene_rate(scene)
        name = f"{self.take} Motion" if self.take else Path(absolute(self.filepath)).stem
        animate(rig, name, arrays, frames)
        rig.data.pose_position = "POSE"
        context.view_layer.update()
        done = f"Applied {_action(rig).name} to {rig.name}, frames {frames[0]:.0f} to {frames[-1]:.0f}."
        return [("INFO", done), *overrun(scene, frames[-1])]


CLASSES = (BODYCAST_OT_apply_motion,)


def draw_motion(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    """A button for a file, and one for each take in the scene."""
    column = layout.column(align=True)
    column.operator(BODYCAST_OT_apply_motion.bl_idname, text="Apply Motion from File", icon="FILEBROWSER")
    for take in _takes(context):
        text = f"Apply Motion of {take.name}"
        column.operator(BODYCAST_OT_apply_motion.bl_idname, text=text, icon="ARMATURE_DATA").take = take.name


def _character(context: bpy.types.Context) -> Any:
    """The active armature, or that of the active mesh."""
    active = context.view_layer.objects.active
    rig = active and (active if active.type == "ARMATURE" else active.find_armature())
    return rig if rig and not rig.library and has_smpl_joints(rig) else None


def _takes(context: bpy.types.Context) -> list[Any]:
    character = _character(context)
    return [
        each
        for each in context.scene.objects
        if has_smpl_joints(each) and _action(each) and each != character
    ]


def _action(rig: Any) -> Any:
    return rig.animation_data and rig.animation_data.action


def _rest_joints(rig: Any) -> np.ndarray:
    joints = np.array([rig.data.bones[name].head_local for name in JOINT_NAMES])
    across, up = (joints[JOINT[a]] - joints[JOINT[b]] for a, b in _AXES)
    if across[0] <= 0.9 * np.linalg.norm(across) or up[2] <= 0.9 * np.linalg.norm(up):
        raise BackendError(f"At rest, {rig.name} must stand along its own Z axis and face its -Y.")
    return joints


def _shoes(rig: Any) -> list[list[float]]:
    """The points, in the armature's space, that follow a foot more than anything else."""
    return [list(point) for body in rig.children if body.type == "MESH" for point in _feet(body, rig)]


def _feet(body: Any, rig: Any) -> Iterator[Any]:
    groups = {group.index for group in body.vertex_groups if group.name.endswith(("_ankle", "_foot"))}
    to_rig = rig.matrix_world.inverted_safe() @ body.matrix_world
    for vertex in body.data.vertices:
        if sum(member.weight for member in vertex.groups if member.group in groups) > 0.5:
            yield to_rig @ vertex.co


def _sample(source: Any, fps: float) -> dict[str, Any]:
    """Each frame of an armature's action, played in a scene of its own so that nothing else is evaluated."""
    _rest_joints(source)
    first, last = _action(source).frame_range
    if last - first >= _MOST_FRAMES:
        raise BackendError(f"{source.name} is too long: the limit is {_MOST_FRAMES:,} frames.")
    scene = bpy.data.scenes.new("Bodycast")
    copy = source.copy()
    copy.data = source.data.copy()
    try:
        copy.hide_viewport, copy.data.pose_position = False, "POSE"
        scene.collection.objects.link(copy)
        unbind = [copy.data.bones[name].matrix_local.to_quaternion().inverted() for name in JOINT_NAMES]
        joints, turns = [], []
        for frame in first + np.arange(math.floor(last - first + 1e-3) + 1):
            scene.frame_set(math.floor(frame), subframe=frame % 1)
            bones = copy.evaluated_get(scene.view_layers[0].depsgraph).pose.bones
            matrices = [bones[name].matrix for name in JOINT_NAMES]
            joints.append([matrix.translation[:] for matrix in matrices])
            turns.append([(m.to_quaternion() @ back)[:] for m, back in zip(matrices, unbind, strict=True)])
    finally:
        bpy.data.batch_remove([scene, copy, copy.data])
    return {"fps": fps, "joints": joints, "turns": turns}
