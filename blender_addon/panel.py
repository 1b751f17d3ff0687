# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="union-attr"
"""The Bodycast tab of the 3D viewport's sidebar, and what else the add-on shows in Blender's window."""

import textwrap
from typing import Any

import bpy

from .install import draw_backend
from .motion import draw_motion
from .preferences import backend_ready
from .previewed import previewed
from .settings import MESH_FIELDS, PICTURE_FIELDS, FitOptions, draw_options
from .status import Level, status

_ICONS: dict[Level, Any] = {"INFO": "INFO", "WARNING": "ERROR", "ERROR": "CANCEL"}
_LETTER_PIXELS = 6.2
_MARGIN_PIXELS = 85
_ICON_PIXELS = 20


class BODYCAST_PT_panel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Bodycast"
    bl_label = "Bodycast"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        manager = context.window_manager
        ready = backend_ready(context)
        if (job := status.job) is not None:
            column = _large(layout)
            column.progress(factor=job.fraction, text=job.stage)
            column.operator("bodycast.cancel", icon="X")
        else:
            draw_backend(layout, context)
            if ready:
                _main_buttons(_large(layout), manager)
        for level, text in status.messages:
            _paragraph(context, layout.box().column(align=True), level, text)
        if status.log:
            layout.operator("bodycast.copy_log", icon="COPYDOWN")
        if not ready:
            return
        if body := _section(layout, "Photo", closed=False):
            body.enabled = job is None
            _photo(context, body, manager.bodycast)
        if body := _section(layout, "Mesh", closed=True):
            draw_options(body.column(), manager.bodycast, MESH_FIELDS)
        if body := _section(layout, "Footage", closed=True):
            draw_options(body.column(), manager.bodycast_fit, FitOptions.__annotations__)
        draw_motion(layout, context)


def draw_progress(header: Any, context: Any) -> None:
    """For a job that a drop or the menu started while the panel is out of sight."""
    if (job := status.job) is None:
        return
    tab = next(region for region in context.area.regions if region.type == "UI").active_panel_category
    if not (context.space_data.show_region_ui and tab == "Bodycast"):
        row = header.layout.row(align=True)
        row.ui_units_x = 12
        row.progress(factor=job.fraction, text=job.stage)
        row.operator("bodycast.cancel", text="", icon="X")


def draw_imports(menu: Any, context: Any) -> None:
    manager = context.window_manager
    button = menu.layout.operator("bodycast.reconstruct", text="Person from Photo (Bodycast)")
    _fill(button, manager.bodycast, ("height", *MESH_FIELDS))
    button = menu.layout.operator("bodycast.fit", text="Motion from Footage (Bodycast)")
    _fill(button, manager.bodycast_fit, FitOptions.__annotations__)


def _main_buttons(column: Any, manager: Any) -> None:
    subject = manager.bodycast.subject()
    name = subject["image"] or bpy.path.basename(subject["filepath"])
    text = f"Reconstruct {name}" if name else "Reconstruct from Image"
    manager.bodycast.hand_to(column.operator("bodycast.reconstruct", text=text, icon="OUTLINER_OB_MESH"))
    button = column.operator("bodycast.fit", icon="OUTLINER_OB_ARMATURE")
    _fill(button, manager.bodycast_fit, FitOptions.__annotations__)


def _photo(context: Any, layout: Any, options: Any) -> None:
    subject = options.subject()
    _picture_field(layout, options, "filepath", "Front")
    row = layout.row(align=True)
    for operator, icon in ("bodycast.preview", "HIDE_OFF"), ("bodycast.paint_mask", "BRUSH_DATA"):
        options.hand_to(row.operator(operator, icon=icon))
    if previewed.fields == subject:
        icon = previewed.icons["picture"]
        room = (_width(context) - _MARGIN_PIXELS / 2) * max(icon.image_size) / icon.image_size[0]
        layout.template_icon(icon.icon_id, scale=min(room, max(icon.image_size)) / _ICON_PIXELS)
    if previewed.fields == subject and previewed.people > 1:
        row = layout.row(align=True)
        for number in range(1, previewed.people + 1):
            button = row.operator("bodycast.preview", text=str(number), depress=number == options.person)
            options.hand_to(button)
            button.person = number
    column = layout.column()
    _picture_field(column, options, "mask", "Mask")
    _picture_field(column, options, "back", "Back")
    draw_options(row := column.column(), options, ["person"])
    row.active = not (subject["mask"] or subject["mask_image"])
    draw_options(column.column(), options, ["height"])


def _picture_field(layout: Any, options: Any, path: str, label: str) -> None:
    """A file, or with its switch on, an image of the .blend file."""
    image, switch = PICTURE_FIELDS[path]
    split = layout.split(factor=0.22)
    split.label(text=label)
    row = split.row(align=True)
    if getattr(options, switch):
        row.prop_search(options, image, bpy.data, "images", text="")
    else:
        row.prop(options, path, text="")
    row.prop(options, switch, text="", icon="FILE_BLEND")


def _fill(button: Any, options: Any, names: Any) -> None:
    for name in names:
        setattr(button, name, getattr(options, name))


def _large(layout: Any) -> Any:
    column = layout.column()
    column.scale_y = 1.5
    return column


def _section(layout: Any, title: str, closed: bool) -> Any:
    """The layout under a heading, or None while it is folded away."""
    header, body = layout.panel(f"bodycast_{title}", default_closed=closed)
    header.label(text=title)
    return body


def _width(context: bpy.types.Context) -> float:
    return context.region.width / context.preferences.system.ui_scale


def _paragraph(context: bpy.types.Context, column: bpy.types.UILayout, level: Level, text: str) -> None:
    """Labels do not wrap, so a sentence takes one for each line."""
    column.alert = level == "ERROR"
    width = max(12, int((_width(context) - _MARGIN_PIXELS) / _LETTER_PIXELS))
    for index, line in enumerate(line for part in text.splitlines() for line in textwrap.wrap(part, width)):
        column.label(text=line, icon="BLANK1" if index else _ICONS[level], translate=False)
