# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr"
"""From a calibrated camera to one of Blender's. `calibration.py` goes the other way."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from .job import Arrays
from .scene import metres_per_unit

OPENCV_AXES = np.diag([1.0, -1, -1, 1])
"""OpenCV's camera looks along +Z with Y down, and Blender's along -Z with Y up."""
_SENSOR_MM = 36


def world_to_camera(view: Arrays) -> np.ndarray:
    """(4, 4) in metres and OpenCV's axes."""
    return np.block([[view["rotations"], view["translations"][:, None]], [np.eye(4)[3]]])


def in_scene_units(scene: bpy.types.Scene, placement: np.ndarray) -> Matrix:
    matrix = Matrix(placement.tolist())
    matrix.translation /= metres_per_unit(scene)
    return matrix


def _frame_aspect(scene: bpy.types.Scene) -> float:
    render = scene.render
    return render.resolution_x * render.pixel_aspect_x / (render.resolution_y * render.pixel_aspect_y)


def picture_size(view: Arrays) -> np.ndarray:
    """Where neither footage nor calibration tells, a size that has the principal point in its middle."""
    return view["sizes"] if view["sizes"].all() else np.round(2 * view["matrices"][:2, 2] + 1)


def field_of_view(view: Arrays) -> np.ndarray:
    """The picture's width and height at a distance of one."""
    return picture_size(view) / view["matrices"].diagonal()[:2]


def new_camera(scene: bpy.types.Scene, view: Arrays) -> bpy.types.Object:
    """A camera whose frame just holds the whole picture, whatever the scene's aspect ratio."""
    name, matrix, size, field = str(view["names"]), view["matrices"], picture_size(view), field_of_view(view)
    data: Any = bpy.data.cameras.new(name)
    data.lens = _SENSOR_MM / field.max()
    data.sensor_width, data.sensor_height = field * data.lens
    axis = 0 if field[0] / field[1] >= _frame_aspect(scene) else 1
    data.sensor_fit = ("HORIZONTAL", "VERTICAL")[axis]
    off_centre = (matrix[:2, 2] - (size - 1) / 2) / matrix.diagonal()[:2]
    data.shift_x, data.shift_y = off_centre * (-1, 1) / field[axis]
    data.clip_start, data.clip_end, data.display_size = np.array([0.05, 1000, 0.3]) / metres_per_unit(scene)

    # What Blender's cameras lack, and a later fit from this one needs.
    data["bodycast_size"] = size.astype(int).tolist()
    data["bodycast_size_is_guessed"] = not view["sizes"].all()
    data["bodycast_pixel_aspect"] = float(matrix[1, 1] / matrix[0, 0])
    data["bodycast_skew"] = float(matrix[0, 1] / matrix[0, 0])
    data["bodycast_fisheye"] = bool(view["fisheye"])
    data["bodycast_distortion"] = view["distortions"][: 4 if view["fisheye"] else 8].astype(float).tolist()

    camera = bpy.data.objects.new(name, data)
    camera["bodycast_name"] = name
    camera.matrix_world = in_scene_units(scene, np.linalg.inv(world_to_camera(view)) @ OPENCV_AXES)
    return camera
