# SPDX-License-Identifier: GPL-3.0-or-later
# mypy: disable-error-code="arg-type, valid-type"
"""Fit from Footage."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, StringProperty

from .backend import BackendError
from .calibration import read_cameras
from .job import Arrays, Job
from .operators import JobOperator, open_backend
from .pictures import PHONE_GLOB, PHONE_SUFFIXES
from .preferences import preferences
from .settings import PATH_FLAGS, FitOptions, absolute, draw_options, optional
from .status import Message
from .take import add_take


class BODYCAST_OT_fit(FitOptions, JobOperator):
    """Turn footage from fixed cameras into a rigged, animated body.
    Select a video or still for each camera, or open the folder that holds a folder for each"""

    bl_idname = "bodycast.fit"
    bl_label = "Fit from Footage"

    directory: StringProperty(
        name="Folder", description="Where the footage is", subtype="DIR_PATH", options=PATH_FLAGS
    )
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})
    filter_movie: BoolProperty(default=True, options={"HIDDEN"})
    filter_image: BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default=PHONE_GLOB, options={"HIDDEN"})

    def draw(self, context: bpy.types.Context) -> None:
        names = "person", "everybody", "height", "first_frame", "last_frame", "smoothing", "fps"
        draw_options(self.layout, self, (*names, "skeleton", "image_size"))

    def has_files(self) -> bool:
        return bool(self.directory)

    def start(self, context: bpy.types.Context) -> Job:
        self._footage = self._chosen_footage()
        self._used = read_cameras(context) if self.scene_cameras else {}
        arguments: dict[str, Any] = {
            "cameras": [str(path) for path in self._footage],
            "people": "all" if self.everybody else self.person,
            "height": round(self.height, 4) or None,
            "body": optional(self.body),
            "frames": (self.first_frame, None if self.last_frame < 0 else self.last_frame),
            "smoothing": self.smoothing,
            "save_calibration": optional(self.save_calibration),
            "weights": optional(preferences(context).weights),
            "fps": round(self.fps, 4) or None,
            "skeleton": None if self.skeleton == "auto" else self.skeleton,
            "image_size": self.image_size[:] if any(self.image_size) else None,
        }
        if self._used:
            arguments["scene_cameras"] = list(self._used.values())
        else:
            arguments["calibration"] = optional(self.calibration)
        return Job(open_backend(context), "fit", arguments)

    def finish(self, context: bpy.types.Context, arrays: Arrays) -> list[Message]:
        return add_take(context, self._footage[0].parent.name or "Take", arrays, self._used)

    def _chosen_footage(self) -> list[Path]:
        if not self.directory:
            raise BackendError("Choose the footage.")
        folder = Path(absolute(self.directory))
        # With nothing selected, the file browser hands over one empty name.
        if chosen := [folder / file.name for file in self.files if file.name]:
            return chosen
        try:
            entries = sorted(path for path in folder.iterdir() if self._is_footage(path))
        except OSError as error:
            raise BackendError(f"Cannot read {folder}: {error.strerror}.") from error
        if not entries:
            raise BackendError(f"{folder} holds no videos, stills or folders.")
        return entries

    def _is_footage(self, path: Path) -> bool:
        if path.name.startswith((".", "__MACOSX", "BL_proxy")):
            return False
        if path.is_dir():
            return not (self.calibration and Path(absolute(self.calibration)).is_relative_to(path))
        known = {*bpy.path.extensions_movie, *bpy.path.extensions_image, *PHONE_SUFFIXES}  # type: ignore[attr-defined]
        return path.suffix.lower() in known
