"""The regressor's errors on renders of held-out people."""

from collections.abc import Sequence

import cv2
import numpy as np

from bodycast.body.kinematics import PARENTS, articulate, to_matrices
from bodycast.body.model import Body
from bodycast.motion.regressor import POSE, SHAPE, Regressor
from bodycast.motion.smplify.fusion import fuse
from bodycast_training.motion.course import Course
from bodycast_training.motion.joint_errors import LIMB_JOINTS, joint_errors
from bodycast_training.motion.renders import Render
from bodycast_training.motion.scenes import Scene
from bodycast_training.motion.smplify import Fits, fit_scene

_TILE = 160


def regressed_errors(
    regressor: Regressor, renders: Sequence[Render], mannequin: Body
) -> dict[str, dict[str, float]]:
    """From one view, from its keypoints alone, and from the four views of an instant together."""
    found: dict[str, list[np.ndarray]] = {"one_view": [], "one_view_keypoints_only": [], "four_views": []}
    for scene in (render.scene for render in renders):
        answers = scene.answers(regressor)
        found["one_view"].append(_alone(scene, answers, mannequin))
        found["one_view_keypoints_only"].append(_alone(scene, scene.answers(regressor, False), mannequin))
        shapes = answers[..., SHAPE].sum(1) / np.bincount(scene.shown[0])[:, None]
        found["four_views"].append(
            _joints(mannequin, fuse(scene.cameras, scene.subject, answers).poses, shapes)
        )
    each = np.vstack([render.joints[render.scene.shown[0]] for render in renders])
    truth = each, each, np.vstack([render.joints for render in renders])
    return {
        name: joint_errors(np.vstack(joints)[:, LIMB_JOINTS], true)
        for (name, joints), true in zip(found.items(), truth, strict=True)
    }


def fitted_errors(renders: Sequence[Render], course: Course) -> dict[str, dict[str, float]]:
    """After SMPLify from the regressor's answer, on each instant's first view and on all four."""
    alone = [
        render.scene.view(row)
        for render in renders
        for row in np.unique(render.scene.shown[0], return_index=True)[1]
    ]
    truth, errors = np.vstack([render.joints for render in renders]), {}
    for name, scenes in (
        ("one_view_fitted", alone),
        ("four_views_fitted", [render.scene for render in renders]),
    ):
        fits = Fits.joined([fit_scene(scene, course.regressor, course) for scene in scenes])
        errors[name] = joint_errors(_joints(course.mannequin, fits.poses, fits.shapes)[:, LIMB_JOINTS], truth)
    return errors


def sketch(regressor: Regressor, renders: Sequence[Render], mannequin: Body) -> np.ndarray:
    """A few answers over the true poses in grey: above as the camera sees them, below from the side."""
    tiles = np.full((2, len(renders[:8]), _TILE, _TILE, 3), 255, np.uint8)
    for column, render in enumerate(renders[:8]):
        answer = _alone(render.scene, render.scene.answers(regressor), mannequin)[0]
        for joints, colour in (
            (_joints(mannequin, render.poses, render.shapes)[0], (170,) * 3),
            (answer, (200, 0, 0)),
        ):
            for tile, axes in zip(tiles[:, column], ([0, 1], [2, 1]), strict=True):
                pixels = (((joints - joints[0])[:, axes] / 2.2 + 0.5) * _TILE).astype(np.int32)
                cv2.polylines(tile, list(np.stack([pixels, pixels[[*PARENTS]]], 1)[1:]), False, colour, 2)
    return np.vstack([np.hstack(list(row)) for row in tiles])


def _alone(scene: Scene, answers: np.ndarray, mannequin: Body) -> np.ndarray:
    """(N, 24, 3) in the world's axes, from each view by itself."""
    own = answers[scene.shown]
    joints = _joints(mannequin, own[:, POSE].reshape(len(own), -1, 3), own[:, SHAPE])
    return joints @ scene.axes.swapaxes(1, 2)


def _joints(mannequin: Body, poses: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    return articulate(mannequin.rest_joints(shapes), to_matrices(poses), 0)[1]
