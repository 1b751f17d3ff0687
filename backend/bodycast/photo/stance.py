"""People who stand straight come out straight.

A photo hardly shows a lean or a slight bend along the view, so the depth network answers with the average of
what it was trained on, walkers included. These are taken out along the view only, which leaves the picture
as it is.
"""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

from bodycast.body.kinematics import JOINT, to_matrices
from bodycast.body.posed import PosedBody
from bodycast.geometry.raster import paint
from bodycast.photo import frustum, maps
from bodycast.photo.estimate import Estimate
from bodycast.photo.placement import levelling

_SLIGHT, _DELIBERATE = np.radians([20, 45])
"""Bends up to the first are taken for errors, and those from the second on are kept."""
_STRENGTH = 0.6
"""The share of a slight bend or lean that goes. More gains nothing on real depth, and harms renders."""
_LEANS = np.radians([10, 20])
"""The same as `_SLIGHT` and `_DELIBERATE`, for the lean of the whole body."""
_STRIDE = 4
_HIPS, _KNEES, _ANKLES, _FEET = (
    [JOINT[f"{side}_{name}"] for side in ("left", "right")] for name in ("hip", "knee", "ankle", "foot")
)


def _standing(body: PosedBody) -> np.ndarray:
    """(2,) from 0 to 1: how surely each leg is meant to be straight."""
    return np.interp(np.abs(body.pose[[_HIPS, _KNEES], 0]).max(0), [_SLIGHT, _DELIBERATE], [1, 0])


def _straightened(body: PosedBody) -> PosedBody:
    pose, shares = body.pose.copy(), _STRENGTH * _standing(body) * body.bones[0][0][2, 2] ** 2
    knees = shares * pose[_KNEES, 0]
    # What the legs share is a lean of the trunk. Their difference is a stride, which stays.
    pose[_HIPS, 0] += knees / 2 - shares.min() * (pose[_HIPS, 0] + pose[_KNEES, 0] / 2).mean()
    pose[_KNEES, 0] -= knees
    pose[_ANKLES, 0] += knees / 2
    return replace(body, pose=pose)


def straighten(estimate: Estimate, body: PosedBody) -> Estimate:
    """With less of the slight lean, and bend at the hips and knees, of the body that was fitted to it."""
    points, faces = frustum.to_frustum(body.vertices, estimate.scene.perspective), body.body.faces
    straight, joints = _straightened(body), body.bones[1]
    neck, drift = joints[JOINT["neck"], 1], (straight.bones[1] - joints)[_ANKLES, 2].mean()
    down = (body.vertices[:, 1] - neck) / max(joints[_ANKLES, 1].mean() - neck, 0.5 * body.height)
    moves = (straight.vertices - body.vertices)[:, 2] - drift * down  # the neck and the ankles stay
    # A lean is the fault of the depth or of the camera's tilt, so each gives way in part.
    moves += (1 - _STRENGTH) * _lean(estimate.scene.up, body) * body.vertices[:, 1]
    shape = estimate.mask.shape[2] // _STRIDE, estimate.mask.shape[3] // _STRIDE
    drawn = np.full((*shape, 1), np.nan, np.float32)
    paint(drawn, np.column_stack([frustum.to_pixels(points, shape), points[:, 2], moves])[faces])
    shift = torch.tensor(drawn).to(estimate.mask).view(1, 1, *shape)
    shift = maps.box(maps.extend(shift.nan_to_num(), shift.isfinite().float()))
    shift = F.interpolate(shift, scale_factor=float(_STRIDE), mode="bilinear")
    return replace(estimate, depths=estimate.depths + shift)


def _lean(up: np.ndarray, body: PosedBody) -> float:
    """Radians away from the camera, by which somebody who stands has their weight off their feet."""
    axes = levelling(up)
    joints, standing = body.bones[1] @ axes.T, _standing(body)
    a, b, c = (body.vertices @ axes.T)[body.body.faces.T]
    weight = np.average(a + b + c, 0, (a * np.cross(b, c)).sum(1)) / 4
    feet = 0.6 * joints[_ANKLES] + 0.4 * joints[_FEET]
    borne = (standing + 1e-6) * np.exp((feet[:, 2].min() - feet[:, 2]) / (0.15 * body.scale))
    _, ahead, above = weight - np.average(feet, 0, borne)
    lean = np.arctan2(ahead, above)
    return float(lean * standing.max() * np.interp(abs(lean), _LEANS, [1, 0]))


def balanced(up: np.ndarray, body: PosedBody) -> np.ndarray:
    """`up`, tipped to or from the camera to bring the weight of somebody who stands over their feet."""
    return to_matrices(-_STRENGTH * _lean(up, body) * levelling(up)[0]) @ up
