# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="attr-defined, func-returns-value, union-attr, valid-type"
"""The add-on's preferences, and the backend that they lead to."""

import os
import sys
from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty

from .backend import UnusableBackend, environment
from .installer.record import Record, bundled_version, models_in, python_in
from .settings import absolute


class Fields:
    location: StringProperty(
        name="Location",
        description="Optional folder for Install Backend to install into, such as one on a larger disk",
        subtype="DIR_PATH",
    )
    backend_python: StringProperty(
        name="Backend Python",
        description="Optional Python program of an environment of your own that has Bodycast, such as "
        ".venv/bin/python or .venv\\Scripts\\python.exe, in place of the one that Install Backend makes",
        subtype="FILE_PATH",
    )
    weights: StringProperty(
        name="Weights",
        description="Optional folder that bodycast-train wrote, in place of the shipped weights",
        subtype="DIR_PATH",
    )


def preferences(context: bpy.types.Context) -> Any:
    return context.preferences.addons[__package__].preferences


def home(context: bpy.types.Context) -> Path:
    """Where Install Backend installs. Blenders with different Pythons can share a location."""
    if chosen := preferences(context).location:
        location = absolute(chosen)
    elif sys.platform == "win32":
        # Torch has paths of 190 characters, which in Blender's own folder would pass Windows' limit of 260.
        location = os.environ["LOCALAPPDATA"]
    else:
        location = bpy.utils.extension_path_user(__package__)
    return Path(location, f"bodycast-{sys.version_info.major}{sys.version_info.minor}")


def backend_ready(context: bpy.types.Context) -> bool:
    if preferences(context).backend_python:
        return True
    record = Record.read(home(context))
    return record is not None and record.current


def backend_launch(context: bpy.types.Context) -> tuple[str, dict[str, str]]:
    """The backend's Python and its environment variables."""
    variables = environment(bpy.app.online_access)
    if chosen := preferences(context).backend_python:
        if not Path(python := absolute(chosen)).is_file():
            raise UnusableBackend(
                f"There is no Python program at {python}: correct Backend Python, or click Install Backend."
            )
        return python, variables
    if (record := Record.read(home(context))) is None:
        raise UnusableBackend("The backend is not installed yet: click Install Backend.")
    if not record.current:
        raise UnusableBackend(
            f"The backend ({record.version}) came with another build than this add-on "
            f"({bundled_version()}): click Update Backend."
        )
    folder = home(context) / record.environment
    return str(python_in(folder)), models_in(folder) | variables
