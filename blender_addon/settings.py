# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="func-returns-value, union-attr, valid-type"
"""The add-on's preference, and the options that the panel and the operators share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from .backend import BackendError

PATH_FLAGS: set[Any] = {"SKIP_SAVE"}
if bpy.app.version >= (4, 5, 0):
    PATH_FLAGS.add("PATH_SUPPORTS_BLEND_RELATIVE")
_OVERRULED_BY = {"calibration": "scene_cameras", "person": "everybody"}
_HEIGHT = FloatProperty(
    name="Height (m)",
    description="The person's height in metres when standing straight, whatever the pose. 0 estimates it",
    soft_min=0.0,
    soft_max=3.0,
    step=1,
    options={"SKIP_SAVE"},
)


class BodycastPreferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    backend_python: StringProperty(
        name="Backend Python",
        description="The Python program of the environment in which Bodycast is installed, "
        "such as .venv/bin/python or .venv\\Scripts\\python.exe",
        subtype="FILE_PATH",
    )

    weights: StringProperty(
        name="Weights",
        description="Optional folder that bodycast-train wrote, in place of the shipped weights",
        subtype="DIR_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.prop(self, "backend_python")
        self.layout.prop(self, "weights")


class PhotoOptions:
    """Limits are soft, so that the backend explains a bad value where Blender would silently clamp it."""

    height: _HEIGHT
    resolution: IntProperty(
        name="Resolution",
        description="Grid cells along the person's height. Half as many gives a quarter of the faces",
        default=512,
        soft_min=32,
        soft_max=1024,
        options={"SKIP_SAVE"},
    )
    person: IntProperty(
        name="Person",
        description="Which person in the photo, counting from the largest",
        default=1,
        soft_min=1,
        soft_max=10,
        options={"SKIP_SAVE"},
    )
    mask: StringProperty(
        name="Mask",
        description="Optional picture of the photo's size, white on the person and black elsewhere",
        subtype="FILE_PATH",
        options=PATH_FLAGS,
    )
    refine: BoolProperty(
        name="Refine",
        description="Adapt the model to this photo, so that the front follows it more closely. Takes longer",
        options={"SKIP_SAVE"},
    )


class FitOptions:
    calibration: StringProperty(
        name="Calibration",
        description="Optional calibration from Anipose, Pose2Sim, FreeMoCap, Caliscope, EasyMocap, "
        "COLMAP, Qualisys, Vicon or Panoptic. Without one, the cameras are found from the person",
        subtype="FILE_PATH",
        options=PATH_FLAGS,
    )
    scene_cameras: BoolProperty(
        name="Scene Cameras",
        description="Use the scene's cameras as the calibration: the selected ones, if there are several. "
        "Each needs the name or number of its footage",
        options={"SKIP_SAVE"},
    )
    person: IntProperty(
        name="Person",
        description="Which person in the footage, counting from the largest",
        default=1,
        soft_min=1,
        soft_max=10,
        options={"SKIP_SAVE"},
    )
    everybody: BoolProperty(name="Everybody", description="Make a rig for each person", options={"SKIP_SAVE"})
    height: _HEIGHT
    first_frame: IntProperty(
        name="First Frame",
        description="Of the first camera's footage, counting from 0",
        min=0,
        options={"SKIP_SAVE"},
    )
    last_frame: IntProperty(
        name="Last Frame",
        description="Of the first camera's footage, counting from 0. -1 is its end",
        default=-1,
        min=-1,
        options={"SKIP_SAVE"},
    )
    smoothing: FloatProperty(
        name="Smoothing",
        description="Higher is calmer, lower follows each frame more closely",
        default=1.0,
        soft_min=0.0,
        soft_max=10.0,
        options={"SKIP_SAVE"},
    )
    body: StringProperty(
        name="Body",
        description="Optional official SMPL .pkl, or SMPL-H or SMPL-X .npz, in place of the open body",
        subtype="FILE_PATH",
        options=PATH_FLAGS,
    )
    fps: FloatProperty(
        name="Frame Rate",
        description="Frames per second of the footage. 0 reads it from videos; folders do not record it",
        soft_min=0.0,
        soft_max=240.0,
        step=100,
        options={"SKIP_SAVE"},
    )
    skeleton: EnumProperty(
        name="Skeleton",
        description="The order of the keypoints in OpenPose JSON",
        items=[
            ("auto", "Automatic", "Tell from the keypoints"),
            ("body25", "BODY_25", "OpenPose's default"),
            ("body25b", "BODY_25B", "OpenPose's experimental model"),
            ("coco17", "COCO 17", "COCO's 17 keypoints"),
            ("halpe26", "Halpe 26", "Pose2Sim's default"),
        ],
        options={"SKIP_SAVE"},
    )
    save_calibration: StringProperty(
        name="Save Cameras",
        description="Optional .toml file to write the cameras to, for later takes or for Pose2Sim",
        subtype="FILE_PATH",
        options=PATH_FLAGS,
    )


class BodycastOptions(PhotoOptions, bpy.types.PropertyGroup):
    """What the panel's fields hold until its button hands them to the operator."""


class BodycastFitOptions(FitOptions, bpy.types.PropertyGroup):
    """The same for Fit from Footage."""


def draw_options(layout: bpy.types.UILayout, options: Any, names: Iterable[str]) -> None:
    layout.use_property_split, layout.use_property_decorate = True, False
    for name in names:
        row = layout.row()
        row.active = not getattr(options, _OVERRULED_BY.get(name, ""), False)
        row.prop(options, name)


def preferences(context: bpy.types.Context) -> Any:
    return context.preferences.addons[__package__].preferences


def backend_python(context: bpy.types.Context) -> str:
    if not (chosen := preferences(context).backend_python):
        raise BackendError(
            "Set Backend Python in the add-on's preferences to the Python that has Bodycast installed."
        )
    python = absolute(chosen)
    if not Path(python).is_file():
        raise BackendError(
            f"There is no Python program at {python}: correct Backend Python in the preferences."
        )
    return python


def optional(path: str) -> str | None:
    return absolute(path) if path else None


def absolute(path: str) -> str:
    """Links are not followed: a virtual environment's Python is a link to one that lacks its packages."""
    return str(Path(bpy.path.abspath(path)).expanduser().absolute())
