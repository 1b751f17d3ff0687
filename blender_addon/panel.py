# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr"
"""The Bodycast tab of the 3D viewport's sidebar."""

import textwrap
from typing import Any

import bpy

from .fit import BODYCAST_OT_fit
from .operators import BODYCAST_OT_cancel
from .reconstruct import BODYCAST_OT_reconstruct
from .settings import FitOptions, PhotoOptions, draw_options, preferences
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
        layout, manager = self.layout, context.window_manager
        if (job := status.job) is not None:
            row = layout.row()
            row.scale_y = 1.5
            row.progress(factor=job.fraction, text=job.stage)
            layout.operator(BODYCAST_OT_cancel.bl_idname, icon="X")
        else:
            _section(layout, BODYCAST_OT_reconstruct, "OUTLINER_OB_MESH", PhotoOptions, manager.bodycast)
            _section(layout, BODYCAST_OT_fit, "OUTLINER_OB_ARMATURE", FitOptions, manager.bodycast_fit)

        # Offered here until it is set, and after an error, which it may have caused.
        if not preferences(context).backend_python or any(level == "ERROR" for level, _ in status.messages):
            column = layout.column(align=True)
            column.label(text="Backend Python")
            column.prop(preferences(context), "backend_python", text="")
        for level, text in status.messages:
            _paragraph(context, layout.box().column(align=True), level, text)


def _section(layout: Any, operator: Any, icon: Any, fields: type, options: Any) -> None:
    """An operator's button, over options that fold away."""
    row = layout.row()
    row.scale_y = 1.5
    button = row.operator(operator.bl_idname, icon=icon)
    for name in fields.__annotations__:
        setattr(button, name, getattr(options, name))
    header, body = layout.panel(operator.bl_idname)
    header.label(text="Options")
    if body is not None:
        draw_options(body.column(), options, fields.__annotations__)


def _paragraph(context: bpy.types.Context, column: bpy.types.UILayout, level: Level, text: str) -> None:
    """Labels do not wrap, so a sentence takes one for each line."""
    pixels = context.region.width / context.preferences.system.ui_scale - _MARGIN_PIXELS
    column.alert = level == "ERROR"
    width = max(12, int(pixels / _LETTER_PIXELS))
    for index, line in enumerate(line for part in text.splitlines() for line in textwrap.wrap(part, width)):
        column.label(text=line, icon="BLANK1" if index else _ICONS[level], translate=False)
