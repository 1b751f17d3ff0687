"""A folder of the user's takes. Each subfolder holds footage or keypoints, and any calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bodycast.body.model import Body
from bodycast.detect.sightings import Sightings, Silhouette
from bodycast.errors import BodycastError
from bodycast.formats.calibration import match_cameras, read_calibration
from bodycast.formats.footage import Footage
from bodycast.motion.arranging import USUAL_FPS, Shot, arrange
from bodycast.motion.cameras import Camera
from bodycast.motion.monocular import usual_camera
from bodycast.motion.recording import Recording
from bodycast.motion.weights import Learned
from bodycast.progress import silent
from bodycast_training.user_photos import VIDEO_SUFFIXES

TRUTH = "truth.npz"


@dataclass(frozen=True, eq=False)
class Filmed:
    cameras: list[Camera]
    units: str
    views: list[Sightings]
    footage: Sequence[Footage]
    fps: float
    origins: dict[Silhouette, int]
    """The frame of its file that each silhouette was found in."""


def find_takes(folders: Sequence[Path]) -> list[Path]:
    takes = []
    for folder in folders:
        found = [path for path in _visible(folder) if path.is_dir()] if folder.is_dir() else []
        if not found:
            raise BodycastError(f"{folder} is not a folder with a subfolder for each take.")
        takes += found
    return takes


def watch_take(folder: Path, body: Body, learned: Learned) -> Filmed:
    """Every video and subfolder is a camera. If there are other files, one must be the calibration."""
    entries = _visible(folder)
    paths = [path for path in entries if path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES]
    if not paths:
        raise BodycastError(f"{folder} holds no video, and no folder of frames or keypoints.")
    recording = Recording.open(paths)
    rig = read_calibration(folder) if {*entries} - {*paths, folder / TRUTH} else None
    sizes, nothing = recording.sizes(None), [None] * len(paths)
    views = recording.sightings(None, learned.reader, silent, learned.regressor)
    matched = match_cameras(rig, paths, sizes) if rig else nothing
    shots = list(map(Shot, views, recording.footage or nothing, sizes, matched))
    fps, posed = recording.fps or USUAL_FPS, rig is not None and rig.posed
    shots = arrange(shots, posed, fps, body, learned, None, silent)
    return Filmed(
        [shot.camera or usual_camera(shot.view) for shot in shots],
        rig.units if rig and posed else "arbitrary",
        [shot.view for shot in shots],
        [shot.footage for shot in shots if shot.footage],
        fps,
        {each: int(view.frame[row]) for view in views for row, each in view.silhouettes.items()},
    )


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
