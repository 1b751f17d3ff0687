# SPDX-License-Identifier: GPL-3.0-or-later
"""The last preview. Like the status, it lives outside Blender's data, so it is neither undone nor saved."""

from dataclasses import dataclass, field
from typing import Any

import bpy.utils.previews
import numpy as np


@dataclass
class Previewed:
    fields: dict[str, Any] | None = None
    """What the panel's fields held for the picture."""
    people: int = 0
    masks: dict[tuple[object, int], bytes] = field(default_factory=dict)
    """The PNG file of each mask that was found, by the photo's version and the person's number."""
    icons: Any = None

    def show(self, fields: dict[str, Any], picture: np.ndarray, people: int) -> None:
        # A new icon each time, since Blender keeps drawing an old one's pixels.
        self._drop_icon()
        self.fields, self.people, self.icons = fields, people, bpy.utils.previews.new()
        rgba = np.pad(picture[::-1], ((0, 0), (0, 0), (0, 1)), constant_values=255)
        icon = self.icons.new("picture")
        icon.image_size = picture.shape[1::-1]
        icon.image_pixels.foreach_set(rgba.ravel().view(np.int32))

    def clear(self) -> None:
        self._drop_icon()
        self.fields, self.masks = None, {}

    def _drop_icon(self) -> None:
        if self.icons is not None:
            bpy.utils.previews.remove(self.icons)
            self.icons = None


previewed = Previewed()
