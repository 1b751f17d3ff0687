# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr, valid-type"
"""The add-on's preference, and the options that the panel and the operator share."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import FloatProperty, IntProperty, StringProperty

from .backend import BackendError

PATH_FLAGS: set[Any] = {"SKIP_SAVE"}
if bpy.app.version >= (4, 5, 0):
    PATH_FLAGS.add("PATH_SUPPORTS_BLEND_RELATIVE")


class BodycastPreferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    backend_python: StringProperty(
        name="Backend Python",
        description="The Python program of the environment in which Bodycast is installed, "
        "such as .venv/bin/python or .venv\\Scripts\\python.exe",
        subtype="FILE_PATH",
    )

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.prop(self, "backend_python")


class Options:
    """Limits are soft, so that the backend explains a bad value where Blender would silently clamp it."""

    height: FloatProperty(
        name="Height (m)",
        description="The person's height in metres when standing straight, whatever the pose. 0 estimates it",
        soft_min=0.0,
        soft_max=3.0,
        step=1,
        options={"SKIP_SAVE"},
    )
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


class BodycastOptions(Options, bpy.types.PropertyGroup):
    """What the panel's fields hold until its button hands them to the operator."""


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


def absolute(path: str) -> str:
    """Links are not followed: a virtual environment's Python is a link to one that lacks its packages."""
    return str(Path(bpy.path.abspath(path)).expanduser().absolute())
