# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="attr-defined, func-returns-value"
"""Bodycast for Blender. The work happens in another Python; this side needs only bpy and numpy."""

import bpy

from .fit import BODYCAST_OT_fit
from .operators import BODYCAST_OT_cancel
from .panel import BODYCAST_PT_panel
from .reconstruct import BODYCAST_OT_reconstruct
from .settings import BodycastFitOptions, BodycastOptions, BodycastPreferences
from .status import status

_CLASSES = (
    BodycastPreferences,
    BodycastOptions,
    BodycastFitOptions,
    BODYCAST_OT_reconstruct,
    BODYCAST_OT_fit,
    BODYCAST_OT_cancel,
    BODYCAST_PT_panel,
)


@bpy.app.handlers.persistent
def _leave_file(*_: object) -> None:
    status.reset()


def register() -> None:
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.WindowManager.bodycast = bpy.props.PointerProperty(type=BodycastOptions)
    bpy.types.WindowManager.bodycast_fit = bpy.props.PointerProperty(type=BodycastFitOptions)
    bpy.app.handlers.load_pre.append(_leave_file)


def unregister() -> None:
    # Blender drops a running modal operator of a disabled add-on without calling its `cancel`.
    status.reset()
    bpy.app.handlers.load_pre.remove(_leave_file)
    del bpy.types.WindowManager.bodycast, bpy.types.WindowManager.bodycast_fit
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
