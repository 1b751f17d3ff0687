"""A calibration's unit and up axis, which most files do not record, from the person in it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bodycast.body.kinematics import swing
from bodycast.body.landmarks import Landmarks
from bodycast.body.model import Body
from bodycast.errors import BodycastError
from bodycast.motion.cameras import Camera
from bodycast.motion.gravity import find_up
from bodycast.motion.smplify.contacts import FEET

_UNITS = 1.0, 0.01, 0.001
_STATURES = 0.75, 2.4
_MISFIT = 0.15
_SEGMENTS = [("left_shoulder", "right_shoulder")] + [
    (f"{side}_{a}", f"{side}_{b}")
    for side in ("left", "right")
    for a, b in [
        ("shoulder", "elbow"),
        ("elbow", "wrist"),
        ("shoulder", "hip"),
        ("hip", "knee"),
        ("knee", "ankle"),
    ]
]
_AXES = np.vstack([np.eye(3)[::-1], -np.eye(3)])
_log = logging.getLogger(__name__)


def moved(cameras: Sequence[Camera], scale: float, turn: np.ndarray, shift: np.ndarray) -> list[Camera]:
    """The same cameras in a world where `new = scale * turn @ old + shift`."""
    return [
        replace(
            c, rotation=c.rotation @ turn.T, translation=scale * c.translation - c.rotation @ turn.T @ shift
        )
        for c in cameras
    ]


def stature(body: Body, landmarks: Landmarks, points: np.ndarray) -> float:
    """The standing height that goes with the limbs of (F, K, 3) landmarks, NaN where unknown."""
    rest = body.joint_template[landmarks.bones] + landmarks.template
    measured, usual = 0.0, 0.0
    for ends in _SEGMENTS:
        a, b = map(landmarks.names.index, ends)
        lengths = np.linalg.norm(points[:, a] - points[:, b], axis=1)
        if np.isfinite(lengths).any():
            measured, usual = (
                measured + np.nanmedian(lengths),
                usual + float(np.linalg.norm(rest[a] - rest[b])),
            )
    if not measured:
        raise BodycastError("No two cameras show the same limb of the person at the same time.")
    return float(np.ptp(body.template[:, 1]) * measured / usual)


def find_unit(units: str, size: float, height: float | None) -> float | None:
    """Metres in the calibration's unit, given the person's size in it. None if it is no real unit."""
    if units == "arbitrary":
        return None
    likely = next((each for each in _UNITS if _STATURES[0] < size * each < _STATURES[1]), None)
    if height is None:
        if likely is None:
            _log.warning(
                "The calibration is in no metric unit, so the person's size is a guess: give the height."
            )
        return likely
    if likely and units == "metres" and abs(np.log(size * likely / height)) > _MISFIT:
        raise BodycastError(
            f"By the calibration the person is about {size * likely:.2f} m tall, not {height} m: "
            "correct one of them, or leave the height out."
        )
    return next((each for each in _UNITS if abs(np.log(size * each / height)) <= _MISFIT), None)


def clearances(body: Body, shape: np.ndarray) -> np.ndarray:
    """(24,) each joint's height when the person stands."""
    return body.rest_joints(shape)[:, 1] - body.rest_vertices(shape)[:, 1].min()


def level(
    cameras: Sequence[Camera], joints: np.ndarray, clearance: np.ndarray, measured: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The turn and shift that put Z up, with the floor at 0. A measured world that has Z up gets none.

    Args:
        joints: (F, 24, 3) in metres.
        clearance: What `clearances` returns.
        measured: Whether the world's axes may mean something.
    """
    up = find_up(joints, clearance, cameras)
    if measured:
        lowest = np.percentile((joints @ _AXES.T).min(1), 25, axis=0)
        above = (np.array([camera.centre for camera in cameras]) @ _AXES.T).min(0)
        floored, leaning = (abs(lowest - 0.05) < 0.15) & (above > 0.1), _AXES @ up
        upright = leaning > np.cos(np.radians(30))
        # Somebody who lies on the floor throughout does not point up.
        if (floored[0] and not (floored & upright).any()) or upright[0]:
            return np.eye(3), np.zeros(3)
        if (floored & upright).any():
            return _raising(_AXES[leaning.argmax()]), np.zeros(3)
    turn = _raising(up)
    floor = np.percentile((joints[:, FEET] @ up - clearance[FEET]).min(1), 30)
    return turn, -np.append((turn @ joints[0, 0])[:2], floor)


def _raising(up: np.ndarray) -> np.ndarray:
    return swing(up, _AXES[0]) if up[:2].any() else np.diag([up[2], 1, up[2]])
