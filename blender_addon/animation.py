# SPDX-License-Identifier: GPL-3.0-or-later
"""Keyframes in bulk."""

from typing import Any

import bpy
import numpy as np

_LINEAR = 1


class Animation:
    """A new action on an object or on shape keys, with keys at the same scene frames on every curve."""

    def __init__(self, owner: Any, name: str, frames: np.ndarray) -> None:
        self._frames = frames
        data = owner.animation_data_create()
        action: Any = bpy.data.actions.new(name)
        data.action = action
        if bpy.app.version < (4, 4, 0):
            self._curves, self._groups = action.fcurves, action.groups
        else:
            data.action_slot = action.slots.new(owner.id_type, owner.name)
            strip = action.layers.new("Layer").strips.new(type="KEYFRAME")
            bag = strip.channelbag(data.action_slot, ensure=True)
            self._curves, self._groups = bag.fcurves, bag.groups

    def key(self, path: str, values: np.ndarray, group: str) -> None:
        """`values` is (frames, channels)."""
        linear = np.full(len(values), _LINEAR, np.int32)
        for index, channel in enumerate(values.T):
            curve = self._curves.new(path, index=index)
            curve.group = self._groups.get(group) or self._groups.new(group)
            keys = curve.keyframe_points
            keys.add(len(values))
            keys.foreach_set("co", np.stack([self._frames, channel], 1, dtype=np.float32).ravel())
            keys.foreach_set("interpolation", linear)
            curve.update()
