"""Blender's cameras as a calibration. They have no resolution, so each takes that of its footage."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bodycast.formats.calibration import Calibration, match_cameras
from bodycast.formats.footage import open_footage
from bodycast.formats.openpose import is_openpose
from bodycast.motion.cameras import Camera


@dataclass(frozen=True)
class SceneCamera:
    name: str
    object: str
    """The name in Blender, which may have a suffix such as ".001"."""
    fault: str | None
    """Why it cannot be used, which matters only if some footage is its."""
    placement: list[list[float]]
    """(4, 4) camera to world, in metres and OpenCV's axes."""
    lens: float
    sensor: Sequence[float]
    sensor_fit: str
    shift: Sequence[float]
    render_size: tuple[int, int]
    """Stands in for the size of footage that has none."""
    size: tuple[int, int] | None = None
    """This and the rest are known only for the cameras of an earlier take."""
    size_is_guessed: bool = False
    pixel_aspect: float = 1.0
    skew: float = 0.0
    fisheye: bool = False
    distortion: Sequence[float] = (0.0,) * 8

    def at(self, footage_size: tuple[int, int] | None) -> Camera:
        """The camera that sees what Blender would render at this size."""
        width, height = self.size or footage_size or self.render_size
        spans = {"HORIZONTAL": width, "VERTICAL": height / self.pixel_aspect}
        pixels = spans.get(self.sensor_fit, max(spans.values())) * np.array([1, self.pixel_aspect])
        fx, fy = pixels * self.lens / self.sensor[self.sensor_fit == "VERTICAL"]
        cx, cy = (np.array([width, height]) - 1) / 2 + pixels * self.shift * (-1, 1)
        matrix = np.array([[fx, self.skew * fx, cx], [0, fy, cy], [0, 0, 1]])
        view = np.linalg.inv(self.placement)
        size = None if self.size_is_guessed else (width, height)
        return Camera(
            self.name, size, matrix, np.array(self.distortion), view[:3, :3], view[:3, 3], self.fisheye
        )


def calibrated(cameras: Sequence[SceneCamera], footage: Sequence[Path]) -> list[Camera]:
    """The camera of each piece of footage."""
    sizes = [None if is_openpose(path) else open_footage(path).size for path in footage]
    usable = {camera.name: camera for camera in cameras if camera.fault is None}
    faults = {camera.name: camera.fault for camera in cameras if camera.fault is not None}
    scene = Calibration(Path("Blender's scene"), tuple(c.at(None) for c in usable.values()), "metres", faults)
    matched = match_cameras(scene, footage, [None] * len(footage))
    return [usable[camera.name].at(size) for camera, size in zip(matched, sizes, strict=True)]
