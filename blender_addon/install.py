# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="attr-defined, union-attr, valid-type"
"""Install Backend, and what the panel and the preferences show of the backend."""

import sys
import textwrap
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from .backend import BackendError, Installer, environment
from .installer.record import Record, size_text
from .job import Arrays, Job
from .operators import BODYCAST_OT_cancel, BODYCAST_OT_copy_log, Finish, JobOperator, Outcome, advance, redraw
from .preferences import Fields, backend_ready, home, preferences
from .settings import PATH_FLAGS, BodycastOptions, absolute
from .status import Message, status

_POLL_SECONDS = 0.2
_LINE_LETTERS = 75
_SIZES = ("Downloads about 0.7 GB",) + (() if sys.platform == "darwin" else ("(3.5 GB with an NVIDIA card)",))


class _FolderBrowser:
    directory: StringProperty(name="Folder", subtype="DIR_PATH", options=PATH_FLAGS | {"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})


class _InstallerOperator(JobOperator):
    """It takes minutes, so Esc, loading a file and closing the preferences all leave it running."""

    bl_options = set()  # noqa: RUF012

    def follow(self, context: bpy.types.Context) -> Outcome:
        status.timer = partial(_tick, self._job, self.finish)
        bpy.app.timers.register(status.timer, persistent=True)
        redraw(context)
        return {"FINISHED"}

    def ask(self, context: bpy.types.Context, name: str, **arguments: Any) -> Job:
        installer = Installer(sys.executable, environment(bpy.app.online_access))
        return Job(installer, name, {"home": str(home(context)), **arguments})


class BODYCAST_OT_install_backend(_FolderBrowser, _InstallerOperator):
    """Set up the networks and what they need, apart from Blender's own Python"""

    bl_idname = "bodycast.install_backend"
    bl_label = "Install Backend"

    from_folder: BoolProperty(description="Ask for the folder", options={"HIDDEN", "SKIP_SAVE"})
    reinstall: BoolProperty(
        description="Replace a backend that is up to date", options={"HIDDEN", "SKIP_SAVE"}
    )

    @classmethod
    def description(cls, context: bpy.types.Context, properties: Any) -> str:
        offline = "Install without the network, from a folder that Save for Offline filled"
        return offline if properties.from_folder else ""

    def has_files(self) -> bool:
        return bool(self.directory) or not self.from_folder

    def start(self, context: bpy.types.Context) -> Job:
        folder, record = absolute(self.directory) if self.directory else None, Record.read(home(context))
        if folder is not None:
            if not (Path(folder, "packages").is_dir() and Path(folder, "models").is_dir()):
                raise BackendError(f"{folder} lacks the packages and models that Save for Offline writes.")
        elif self.reinstall or record is None or not record.current:
            _require_online()
        status.close()
        return self.ask(context, "install", folder=folder, reinstall=self.reinstall)

    @staticmethod
    def finish(context: bpy.types.Context, arrays: Arrays) -> list[Message]:
        if (record := Record.read(home(context))) is None:
            raise BackendError("Location was changed during the install. Change it back, or install again.")
        text = f"The backend is installed ({size_text(record.size)}). It runs on the {record.device}."
        if replaced := preferences(context).backend_python:
            preferences(context).backend_python, context.preferences.is_dirty = "", True
            text += f" It takes the place of {replaced}."
        return [("INFO", text)]


class BODYCAST_OT_save_backend(_FolderBrowser, _InstallerOperator):
    """Fill a folder with the packages and models, to install from on a computer without the network"""

    bl_idname = "bodycast.save_backend"
    bl_label = "Save for Offline"

    def has_files(self) -> bool:
        return bool(self.directory)

    def start(self, context: bpy.types.Context) -> Job:
        if not self.directory:
            raise BackendError("Choose a folder.")
        _require_online()
        return self.ask(context, "save", folder=absolute(self.directory))

    @staticmethod
    def finish(context: bpy.types.Context, arrays: Arrays) -> list[Message]:
        return [("INFO", "Saved. On the other computer, click Install from Folder.")]


class BodycastPreferences(Fields, bpy.types.AddonPreferences):
    bl_idname = __package__

    @classmethod
    def register(cls) -> None:
        """Lets a script on the bpy module exit, where 4.2 would crash and 4.5 hang.

        Our modules must let go of `bpy`, and Python empties only those that are still alive at its exit.
        Blender holds `BodycastOptions` to the end.
        """
        BodycastOptions.modules = [
            each for name, each in sys.modules.items() if name.startswith(str(__package__))
        ]

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        if (job := status.job) is not None:
            layout.progress(factor=job.fraction, text=job.stage)
            layout.operator(BODYCAST_OT_cancel.bl_idname, icon="X")
        else:
            draw_backend(layout, context)
            if backend_ready(context) and not (self.backend_python or status.unusable):
                row = layout.row()
                _install_button(row, "Reinstall", reinstall=True)
                _install_button(row, "Reinstall from Folder", reinstall=True, from_folder=True)
                row.operator(BODYCAST_OT_save_backend.bl_idname)
        for level, text in status.messages:
            paragraph = layout.column(align=True)
            paragraph.alert = level == "ERROR"
            for line in textwrap.wrap(text, _LINE_LETTERS):
                paragraph.label(text=line, translate=False)
        if status.log:
            layout.operator(BODYCAST_OT_copy_log.bl_idname, icon="COPYDOWN")
        column = layout.column()
        column.enabled = job is None
        for name in Fields.__annotations__:
            column.prop(self, name)


CLASSES = (
    BodycastPreferences,
    BODYCAST_OT_install_backend,
    BODYCAST_OT_save_backend,
    BODYCAST_OT_cancel,
    BODYCAST_OT_copy_log,
)


def draw_backend(layout: Any, context: bpy.types.Context) -> None:
    """The device if all is well, and otherwise the button that puts it right."""
    record, own = Record.read(home(context)), preferences(context).backend_python
    if backend_ready(context) and not status.unusable:
        if record is not None and not own:
            layout.label(text=f"Runs on the {record.device}", icon="CHECKMARK", translate=False)
        return
    outdated = record is not None and not record.current
    reinstall = status.unusable and not own
    row = layout.row()
    row.scale_y, row.enabled = 1.5, bpy.app.online_access
    _install_button(row, "Update Backend" if outdated else "Install Backend", reinstall=reinstall)
    column = layout.column(align=True)
    for line in ("It differs from the add-on's",) if outdated else _SIZES:
        column.label(text=line)
    if not bpy.app.online_access:
        layout.operator("extensions.userpref_allow_online", text="Allow Online Access", icon="INTERNET")
    _install_button(layout, "Install from Folder", reinstall=reinstall, from_folder=True)
    if own and context.area.type != "PREFERENCES":
        layout.label(text="Backend Python")
        layout.prop(preferences(context), "backend_python", text="")


def _install_button(layout: Any, text: str, reinstall: bool, from_folder: bool = False) -> None:
    icon = "FILE_FOLDER" if from_folder else "IMPORT"
    button = layout.operator(BODYCAST_OT_install_backend.bl_idname, text=text, icon=icon)
    button.reinstall, button.from_folder = reinstall, from_folder


def _require_online() -> None:
    if not bpy.app.online_access:
        raise BackendError(
            "This needs a download and online access is off. Allow it in Preferences > System > Network, "
            "or install from a folder."
        )


def _tick(job: Job, finish: Finish) -> float | None:
    if (messages := advance(bpy.context, job, finish, wait=False)) is None:
        return _POLL_SECONDS
    status.messages = messages
    redraw(bpy.context)
    return None
