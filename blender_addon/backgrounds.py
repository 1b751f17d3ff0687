# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr"
"""Footage behind a camera, lined up with the body in space and in time."""

import math
from typing import Any

import bpy
import numpy as np

from .cameras import field_of_view, picture_size
from .job import Arrays

_MARK = "bodycast_footage"
_TURNS_VIDEOS = (4, 4, 0)
"""The first Blender that obeys a video's rotation flag. None obeys a picture's EXIF orientation."""


def scene_rate(scene: bpy.types.Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def show_footage(scene: bpy.types.Scene, camera: Any, view: Arrays) -> str | None:
    """Give camera data its footage, in place of an earlier take's. Returns why not, if that fails."""
    if camera.library or any(
        shown.image is None or _MARK not in shown.image for shown in camera.background_images
    ):
        return None  # The artist's own backgrounds stay as they are.
    for earlier in camera.background_images:
        earlier.image_user.driver_remove("frame_offset")
    camera.background_images.clear()
    if not view["files"].item():
        return None
    if camera.users > 1:
        return "other cameras share its data"
    if view["kinds"] == "SEQUENCE" and not view["steps"]:
        return "its frames are not evenly numbered"
    try:
        image: Any = bpy.data.images.load(str(view["files"]))
    except RuntimeError:
        return "Blender cannot read it"
    if not image.size[0]:  # Such as HEIC.
        bpy.data.images.remove(image)
        return "Blender cannot show its format"
    image[_MARK] = True
    image.source = str(view["kinds"])
    background = camera.background_images.new()
    background.image, background.alpha = image, 1
    camera.show_background_images = True
    _place(scene, camera, background, view)
    if image.source != "FILE":
        _play(scene, background.image_user, view)
    return None


def _place(scene: bpy.types.Scene, camera: Any, background: Any, view: Arrays) -> None:
    turns = 0 if view["kinds"] == "MOVIE" and bpy.app.version >= _TURNS_VIDEOS else int(view["turns"])
    stored = slice(None, None, -1 if turns % 2 else 1)
    field, size = field_of_view(view)[stored], picture_size(view)[stored]
    background.image.display_aspect = field / size / (field / size).min()
    corner, _, opposite, _ = np.array(camera.view_frame(scene=scene))
    frame = np.abs((corner - opposite)[:2] / corner[2])
    # Fit shrinks the picture into the frame before it is turned.
    background.frame_method, background.scale = "FIT", (field / frame).max()
    background.rotation = turns * math.pi / 2


def _play(scene: bpy.types.Scene, user: Any, view: Arrays) -> None:
    """Blender shows one picture for each scene frame, so a driver on the offset makes up the difference."""
    start, pace, count = scene.frame_start, float(view["rates"]) / scene_rate(scene), int(view["counts"])
    late = float(view["offsets"] * view["rates"])
    user.frame_start, user.use_auto_refresh = start, True
    user.frame_duration = max(math.ceil((count + late) / pace), 1)
    first, step = int(view["firsts"]), int(view["steps"])
    user.frame_offset = first - 1
    if step != 1 or round(late) or not math.isclose(pace, 1, rel_tol=1e-6):
        # Simple enough for Blender to evaluate with scripts turned off.
        elapsed = f"max(floor(frame) - {start}, 0)"
        wanted = f"{first} + {step} * min(max(round({elapsed} * {pace:.9f} - ({late:.3f})), 0), {count - 1})"
        user.driver_add(
            "frame_offset"
        ).driver.expression = f"{wanted} - min({elapsed} + 1, {user.frame_duration})"
