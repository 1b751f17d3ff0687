# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="attr-defined, func-returns-value"
"""Bodycast for Blender. The work happens in another Python; this side needs only bpy and numpy."""

import bpy

from . import install, motion
from .fit import BODYCAST_OT_fit
from .panel import BODYCAST_PT_panel, draw_imports, draw_progress
from .people import BODYCAST_OT_paint_mask, BODYCAST_OT_preview
from .previewed import previewed
from .reconstruct import BODYCAST_FH_photo, BODYCAST_OT_drop_photo, BODYCAST_OT_reconstruct
from .settings import BodycastFitOptions, BodycastOptions
from .status import status

_CLASSES = (
    *install.CLASSES,
    BodycastOptions,
    BodycastFitOptions,
    BODYCAST_OT_reconstruct,
    BODYCAST_OT_drop_photo,
    BODYCAST_FH_photo,
    BODYCAST_OT_preview,
    BODYCAST_OT_paint_mask,
    BODYCAST_OT_fit,
    *motion.CLASSES,
    BODYCAST_PT_panel,
)


@bpy.app.handlers.persistent
def _leave_file(*_: object) -> None:
    status.reset()
    previewed.clear()


def register() -> None:
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.WindowManager.bodycast = bpy.props.PointerProperty(type=BodycastOptions)
    bpy.types.WindowManager.bodycast_fit = bpy.props.PointerProperty(type=BodycastFitOptions)
    bpy.types.TOPBAR_MT_file_import.append(draw_imports)
    bpy.types.VIEW3D_MT_editor_menus.append(draw_progress)
    bpy.app.handlers.load_pre.append(_leave_file)


def unregister() -> None:
    # Blender drops a running modal operator of a disabled add-on without calling its `cancel`.
    status.close()
    previewed.clear()
    bpy.app.handlers.load_pre.remove(_leave_file)
    bpy.types.TOPBAR_MT_file_import.remove(draw_imports)
    bpy.types.VIEW3D_MT_editor_menus.remove(draw_progress)
    del bpy.types.WindowManager.bodycast, bpy.types.WindowManager.bodycast_fit
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
