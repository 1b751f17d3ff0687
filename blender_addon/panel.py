# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr"
"""The Bodycast tab of the 3D viewport's sidebar."""

import textwrap
from typing import Any

import bpy

from .operators import BODYCAST_OT_cancel, BODYCAST_OT_reconstruct
from .settings import Options, preferences
from .status import Level, status

_ICONS: dict[Level, Any] = {"INFO": "INFO", "WARNING": "ERROR", "ERROR": "CANCEL"}
_LETTER_PIXELS = 6.2
_MARGIN_PIXELS = 85


class BODYCAST_PT_panel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Bodycast"
    bl_label = "Bodycast"

    def draw(self, context: bpy.types.Context) -> None:
        layout, options = self.layout, context.window_manager.bodycast
        row = layout.row()
        row.scale_y = 1.5
        if (job := status.job) is None:
            button = row.operator(BODYCAST_OT_reconstruct.bl_idname, icon="OUTLINER_OB_ARMATURE")
            for name in Options.__annotations__:
                setattr(button, name, getattr(options, name))
        else:
            row.progress(factor=job.fraction, text=job.stage)
            layout.operator(BODYCAST_OT_cancel.bl_idname, icon="X")

        fields = layout.column()
        fields.use_property_split, fields.use_property_decorate = True, False
        fields.enabled = job is None
        for name in Options.__annotations__:
            fields.prop(options, name)

        # Offered here until it is set, and after an error, which it may have caused.
        if not preferences(context).backend_python or any(level == "ERROR" for level, _ in status.messages):
            column = layout.column(align=True)
            column.label(text="Backend Python")
            column.prop(preferences(context), "backend_python", text="")
        for level, text in status.messages:
            _paragraph(context, layout.box().column(align=True), level, text)


def _paragraph(context: bpy.types.Context, column: bpy.types.UILayout, level: Level, text: str) -> None:
    """Labels do not wrap, so a sentence takes one for each line."""
    pixels = context.region.width / context.preferences.system.ui_scale - _MARGIN_PIXELS
    column.alert = level == "ERROR"
    for index, line in enumerate(textwrap.wrap(text, max(12, int(pixels / _LETTER_PIXELS)))):
        column.label(text=line, icon="BLANK1" if index else _ICONS[level], translate=False)
