"""A body cut down to what the regressor's losses need."""

from dataclasses import replace
from typing import Any

import numpy as np

from bodycast.body.kinematics import JOINT, articulate, skin
from bodycast.body.landmarks import Landmarks
from bodycast.body.model import Body
from bodycast.motion.regressor import NAMES, SHAPE

SHAPES = SHAPE.stop - SHAPE.start
_VERTICES = 48
ARRAYS = "template", "shape_dirs", "joint_template", "joint_dirs", "weights"


def mannequin_of(body: Body, landmarks: Landmarks) -> Body:
    """Its vertices are the landmarks, and then some of the body's own, as far from each other as can be."""
    some, gaps = [], np.full(len(body.template), np.inf)
    for _ in range(_VERTICES):
        some.append(gaps.argmax())
        gaps = np.minimum(gaps, np.linalg.norm(body.template - body.template[some[-1]], axis=1))
    bones = landmarks.bones
    arrays = (
        np.vstack([body.joint_template[bones] + landmarks.template, body.template[some]]),
        ten(np.vstack([body.joint_dirs[bones] + landmarks.dirs, body.shape_dirs[some]])),
        body.joint_template,
        ten(body.joint_dirs),
        np.vstack([np.eye(len(JOINT))[bones], body.weights[some]]),
    )
    fields: dict[str, Any] = {name: a.astype(np.float32) for name, a in zip(ARRAYS, arrays, strict=True)}
    return replace(body, pose_dirs=None, **fields)


def ten(values: np.ndarray) -> np.ndarray:
    """With as many shape components on the last axis as the regressor has."""
    return values @ np.eye(values.shape[-1], SHAPES)


def posed(mannequin: Body, turns: Any, shapes: Any) -> tuple[Any, Any, Any]:
    """Landmarks, vertices and joints about the pelvis, for (N, 24, 3, 3) and (N, 10) arrays or tensors.

    Everybody is scaled to the average size, since one view cannot tell size from distance.
    """
    rest, usual = mannequin.rest_joints(shapes), mannequin.joint_template - mannequin.joint_template[0]
    scale = ((usual**2).sum() / ((rest - rest[:, :1]) * usual).sum((1, 2)))[:, None, None]
    rotations, joints = articulate(rest, turns, -rest[:, 0])
    points = scale * skin(mannequin.rest_vertices(shapes), mannequin.weights, rest, rotations, joints)
    return points[:, : len(NAMES)], points[:, len(NAMES) :], scale * joints
