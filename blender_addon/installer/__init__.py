# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds the backend's environment, in a process of its own. Nothing here touches bpy."""
