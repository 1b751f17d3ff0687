"""The video cameras of optical motion capture systems: Qualisys and Vicon XML, in millimetres."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from bodycast.formats.calibration.rig import (
    Calibration,
    checked_camera,
    numbers,
    pinhole,
    quaternion_matrix,
    reading_camera,
    rotation_matrix,
)
from bodycast.formats.calibration.sizes import PADDING, scaled
from bodycast.formats.calibration.vicon_lens import opencv_distortion
from bodycast.formats.files import unreadable
from bodycast.motion.cameras import Camera

_SUBPIXELS = 64
_FULL_LINES = 1080
_QUALISYS_VIDEO = re.compile(r"video|hybrid|\dc\b|^none$", re.IGNORECASE)
_QUALISYS_DISTORTION = (
    "radialDistortion1 radialDistortion2 tangentalDistortion1 tangentalDistortion2 radialDistortion3"
)
_MARKERS_ONLY = "records markers, not video"


def read_xml(path: Path) -> Calibration:
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise unreadable(path, f"it is not valid XML, as Qualisys and Vicon write ({error})") from error
    if root.tag == "Cameras":
        return _vicon(path, root)
    if root.find(".//cameras") is not None:
        return _qualisys(path, root)
    raise unreadable(path, "it is not a Qualisys or Vicon calibration")


def _qualisys(path: Path, root: Element) -> Calibration:
    cameras, unusable = [], {}
    for node in root.iterfind(".//cameras/camera"):
        name = node.get("serial", "")
        if not _QUALISYS_VIDEO.search(node.get("model", "none")):
            unusable[name] = _MARKERS_ONLY
        elif node.get("active") == "0" or node.get("calibrated") == "false":
            unusable[name] = "has no pose"
        else:
            with reading_camera(path, name):
                cameras.append(_qualisys_camera(name, node))
    return Calibration(path, tuple(cameras), "metres", unusable)


def _qualisys_camera(name: str, node: Element) -> Camera:
    def read(tag: str, keys: str) -> np.ndarray:
        if (child := node.find(tag)) is None:
            raise KeyError(tag)
        return np.concatenate([numbers(child.attrib[key], key, 1) for key in keys.split()])

    left, top, right, bottom = read("fov_video", "left top right bottom")
    fx, fy, cx, cy = read("intrinsic", "focalLengthU focalLengthV centerPointU centerPointV") / _SUBPIXELS
    # A Qualisys camera looks along -z, with y up.
    rotation = np.diag([1, -1, -1]) @ rotation_matrix(
        read("transform", "r11 r12 r13 r21 r22 r23 r31 r32 r33")
    )
    size = np.array([right - left + 1, bottom - top + 1])
    camera = checked_camera(
        name,
        size,
        pinhole(fx, fy, cx - left, cy - top),
        read("intrinsic", _QUALISYS_DISTORTION),
        rotation,
        -rotation @ read("transform", "x y z") / 1000,
    )
    mode = re.fullmatch(r"([1-9]\d+)p", node.get("video_resolution", ""))
    if mode and int(mode[1]) + PADDING < min(*size, _FULL_LINES):
        scale = int(mode[1]) / _FULL_LINES
        return scaled(camera, (round(size[0] * scale), round(size[1] * scale)), scale)
    return camera


def _vicon(path: Path, root: Element) -> Calibration:
    cameras, unusable, aliases = [], {}, {}
    for node in root.iterfind("Camera"):
        name = node.get("DEVICEID", "")
        if label := node.get("NAME"):
            aliases[name] = label
        if node.get("SYSTEM") != "DV" and node.get("TYPE") != "VideoFile" and node.get("ISDV", "0") == "0":
            unusable[name] = _MARKERS_ONLY
        elif (frame := node.find("KeyFrames/KeyFrame")) is None:
            unusable[name] = "has no pose"
        else:
            with reading_camera(path, name):
                cameras.append(_vicon_camera(name, {"PIXEL_ASPECT_RATIO": "1"} | node.attrib | frame.attrib))
    return Calibration(path, tuple(cameras), "metres", unusable, aliases, cropped=True)


def _vicon_camera(name: str, values: dict[str, str]) -> Camera:
    def read(key: str, count: int) -> np.ndarray:
        return numbers(values[key].removeprefix("Vicon3Parameter"), key, count)

    (focal,), (aspect,) = read("FOCAL_LENGTH", 1), read("PIXEL_ASPECT_RATIO", 1)
    if min(focal, aspect) <= 0:
        raise ValueError("the focal length or the pixel aspect ratio is not positive")
    size, centre = read("SENSOR_SIZE", 2), read("PRINCIPAL_POINT", 2)
    radial = read("VICON_RADIAL", 2) if "VICON_RADIAL2" not in values else read("VICON_RADIAL2", 5)[2:]
    reach = np.hypot(*np.maximum(centre, size - centre) * [1, aspect])
    rotation = quaternion_matrix(*np.roll(read("ORIENTATION", 4), 1))
    return checked_camera(
        name,
        size,
        pinhole(focal, focal / aspect, *centre),
        opencv_distortion(radial, focal, reach),
        rotation,
        -rotation @ read("POSITION", 3) / 1000,
    )
