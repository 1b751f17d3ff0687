# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="func-returns-value, union-attr, valid-type"
"""The options that the panel and the operators share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    IntVectorProperty,
    StringProperty,
)

PATH_FLAGS: set[Any] = {"SKIP_SAVE"}
if bpy.app.version >= (4, 5, 0):
    PATH_FLAGS.add("PATH_SUPPORTS_BLEND_RELATIVE")
_OVERRULED_BY = {"calibration": "scene_cameras", "person": "everybody"}
MESH_FIELDS = "faces", "resolution", "texture", "rig", "refine"
PICTURE_FIELDS = {
    "filepath": ("image", "photo_in_blend"),
    "mask": ("mask_image", "mask_in_blend"),
    "back": ("back_image", "back_in_blend"),
}
"""For each path, the field for an image instead, and the panel's switch between the two."""
_PHOTO = "Photo", "A photo of the person, best from head to toe. You can also drop one on the viewport"
_MASK = "Mask", "Optional picture of the photo's size, white on the person and black elsewhere"
_BACK = (
    "Back",
    "Optional photo of the same person in the same pose from behind, for the back's colour and shape",
)
_HEIGHT = FloatProperty(
    name="Height (m)",
    description="The person's height in metres when standing straight, whatever the pose. 0 estimates it",
    soft_min=0.0,
    soft_max=3.0,
    step=1,
    options={"SKIP_SAVE"},
)


def _path(name: str, description: str, **more: Any) -> Any:
    return StringProperty(name=name, description=description, subtype="FILE_PATH", options=PATH_FLAGS, **more)


def _image(name: str, description: str, **more: Any) -> Any:
    return StringProperty(name=name, description=description, options={"SKIP_SAVE"}, **more)


def _switch(**more: Any) -> Any:
    description = "Choose one of this .blend file's images, saved or not, instead of a file"
    return BoolProperty(name="From This File", description=description, **more)


class SubjectOptions:
    """Who is meant. Limits are soft, so that the backend explains a bad value that Blender would clamp."""

    filepath: _path(*_PHOTO)
    image: _image(*_PHOTO)
    person: IntProperty(
        name="Person",
        description="Which person in the photo, counting from the largest. Preview shows the numbers",
        default=1,
        soft_min=1,
        soft_max=10,
        options={"SKIP_SAVE"},
    )
    mask: _path(*_MASK)
    mask_image: _image(*_MASK)


class PhotoOptions(SubjectOptions):
    back: _path(*_BACK)
    back_image: _image(*_BACK)
    height: _HEIGHT
    faces: IntProperty(
        name="Faces",
        description="The most triangles that the mesh may have. With a texture, the detail that this takes "
        "goes into a normal map. 0 is no limit",
        default=50_000,
        soft_min=0,
        soft_max=1_000_000,
        step=1000,
        options={"SKIP_SAVE"},
    )
    resolution: IntProperty(
        name="Resolution",
        description="Grid cells along the person's height. Lower is quicker, and loses fine detail",
        default=512,
        soft_min=32,
        soft_max=1024,
        options={"SKIP_SAVE"},
    )
    texture: BoolProperty(
        name="Texture",
        description="Give the mesh a UV map and a packed image. Without, its vertices hold the colours",
        default=True,
        options={"SKIP_SAVE"},
    )
    rig: BoolProperty(
        name="Rig",
        description="Bind the mesh to an armature, ready to pose or to take a motion",
        default=True,
        options={"SKIP_SAVE"},
    )
    refine: BoolProperty(
        name="Refine",
        description="Adapt the model to this photo, so that the front follows it more closely. Takes longer",
        options={"SKIP_SAVE"},
    )


class FitOptions:
    calibration: _path(
        "Calibration",
        "Optional calibration from Anipose, Pose2Sim, FreeMoCap, Caliscope, EasyMocap, "
        "COLMAP, Qualisys, Vicon or Panoptic. Without one, the cameras are found from the person",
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
    body: _path("Body", "Optional official SMPL .pkl, or SMPL-H or SMPL-X .npz, in place of the open body")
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
    image_size: IntVectorProperty(
        name="Image Size",
        description="Width and height of the pictures behind OpenPose JSON. 0 takes the calibration's",
        size=2,
        min=0,
        options={"SKIP_SAVE"},
    )
    save_calibration: _path(
        "Save Cameras", "Optional .toml file to write the cameras to, for later takes or for Pose2Sim"
    )


def _photo_changed(options: Any, context: bpy.types.Context) -> None:
    """A mask, a back and a person's number belong to one photo."""
    subject = options.subject()
    photo = subject["image"] or optional(subject["filepath"]) or ""
    if options.last_photo not in ("", photo):
        for name in "person", "mask", "mask_image", "mask_in_blend", "back", "back_image":
            options.property_unset(name)
    options.last_photo = photo


class BodycastOptions(PhotoOptions, bpy.types.PropertyGroup):
    """What the panel's fields hold until its buttons hand them to an operator."""

    filepath: _path(*_PHOTO, update=_photo_changed)
    image: _image(*_PHOTO, update=_photo_changed)
    photo_in_blend: _switch(update=_photo_changed)
    mask_in_blend: _switch()
    back_in_blend: _switch()
    last_photo: StringProperty()

    def arguments(self) -> dict[str, Any]:
        """The fields that count, since a switch hides a path or an image, and a mask says who is meant."""
        values = {
            name: getattr(self, name)
            for name in SubjectOptions.__annotations__ | PhotoOptions.__annotations__
        }
        for path, (image, switch) in PICTURE_FIELDS.items():
            values[path if getattr(self, switch) else image] = ""
        return values | {"person": 1} if values["mask"] or values["mask_image"] else values

    def subject(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.arguments().items() if name in SubjectOptions.__annotations__
        }

    def hand_to(self, operator: Any) -> None:
        for name, value in self.arguments().items():
            if hasattr(operator, name):
                setattr(operator, name, value)

    def take_from(self, operator: Any) -> None:
        """Show what an operator was given, so that the next click goes on from there."""
        for path, (image, switch) in PICTURE_FIELDS.items():
            for name in path, image:
                if value := getattr(operator, name, ""):
                    setattr(self, name, value)
                    setattr(self, switch, name == image)
        for name in "person", "height", *MESH_FIELDS:
            if hasattr(operator, name) and operator.properties.is_property_set(name):
                setattr(self, name, getattr(operator, name))


class BodycastFitOptions(FitOptions, bpy.types.PropertyGroup):
    """The same for Fit from Footage."""


def draw_options(layout: bpy.types.UILayout, options: Any, names: Iterable[str]) -> None:
    layout.use_property_split, layout.use_property_decorate = True, False
    for name in names:
        row = layout.row()
        row.active = not getattr(options, _OVERRULED_BY.get(name, ""), False)
        row.prop(options, name)


def optional(path: str) -> str | None:
    return absolute(path) if path else None


def absolute(path: str) -> str:
    """Links are not followed: a virtual environment's Python is a link to one that lacks its packages."""
    return str(Path(bpy.path.abspath(path)).expanduser().absolute())
