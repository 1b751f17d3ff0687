"""Runs inside Blender, and tells `desktop.py` what is on the screen. It presses nothing."""

import json
import os
import sys
import traceback

import bpy

# Allowing online access would otherwise let Blender look for its own extensions.
for repository in bpy.context.preferences.extensions.repos:
    repository.enabled = not repository.use_remote_url


def status():
    return sys.modules["bl_ext.user_default.bodycast"].status


def region(area_type, region_type):
    return next(
        (window, area, region)
        for window in bpy.context.window_manager.windows
        for area in window.screen.areas
        for region in area.regions
        if (area.type, region.type) == (area_type, region_type)
    )


def box(area_type, region_type):
    """Left, top, width and height in the region's window."""
    window, _, found = region(area_type, region_type)
    return found.x, window.height - found.y - found.height, found.width, found.height


def hovered():
    """The call behind the sidebar's button under the pointer."""
    window, area, sidebar = region("VIEW_3D", "UI")
    with bpy.context.temp_override(window=window, area=area, region=sidebar):
        if not bpy.ops.ui.copy_python_command_button.poll():
            return ""
        bpy.ops.ui.copy_python_command_button()
    return bpy.context.window_manager.clipboard


def answer():
    if line := sys.stdin.readline():
        try:
            reply = {"value": eval(line)}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print("\nANSWER", json.dumps(reply), flush=True)
    return 0.02


os.set_blocking(0, False)
bpy.app.timers.register(answer, first_interval=1.0, persistent=True)
