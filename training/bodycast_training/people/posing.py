"""Puts a rigged figure into a random pose, with whatever hangs from it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bodycast_training.chance import pick
from bodycast_training.people import extras, stances
from bodycast_training.people.arms import Trunk, place_arms
from bodycast_training.people.figure import Figure, merge
from bodycast_training.people.mocap import read_clip
from bodycast_training.people.skeleton import BONE, bones
from bodycast_training.people.tailoring import share


def _uprightness(pose: np.ndarray, *prefixes: str) -> float:
    return float(pose[bones(*prefixes), 1, 1].min())


def strike_pose(figure: Figure, clips: Sequence[Path], rng: np.random.Generator, everyday: bool) -> Figure:
    """The posed figure, which has no skeleton any more. `everyday` allows only plain standing poses."""
    if figure.skeleton is None:
        return figure
    source = "standing" if everyday else pick(rng, {"standing": 62, "sitting": 8, "clip": 30 * bool(clips)})
    return pose_from(source, figure, clips, rng, everyday)[0]


def pose_from(
    source: str, figure: Figure, clips: Sequence[Path], rng: np.random.Generator, everyday: bool = False
) -> tuple[Figure, np.ndarray]:
    """A rigged figure "standing", "sitting" or in a "clip", and that pose."""
    skeleton = figure.skeleton
    assert skeleton
    if source == "clip":
        clip = read_clip(clips[int(rng.integers(len(clips)))])
        pose = clip.pose(int(rng.integers(len(clip.frames))))
        stances.turn_head(pose, rng)
    else:
        pose = stances.standing(skeleton, rng) if source == "standing" else stances.sitting(rng)

    posed = replace(figure, vertices=skeleton.skin(figure.vertices, figure.weights, pose))
    joints = skeleton.posed_joints(pose)
    added = []
    if not everyday and _uprightness(pose, "chest") > 0.95 and _uprightness(pose, "thigh", "calf") > 0.8:
        added = extras.hanging_clothes(posed, joints, rng)
    body = posed.vertices[share(figure, "pelvis", "spine", "chest", "thigh") > 0.7]
    outline = np.vstack([body, *(layer.vertices for layer in added)])[::2]
    keep = source == "clip" and (rng.random() < 0.7 or _uprightness(pose, "chest") < 0.9)
    place_arms(pose, skeleton, Trunk(outline, joints[0], pose[BONE["spine"]]), rng, keep)

    posed = replace(figure, vertices=skeleton.skin(figure.vertices, figure.weights, pose))
    joints = skeleton.posed_joints(pose)
    if not everyday and rng.random() < 0.13 and _uprightness(pose, "chest", "head") > 0.95:
        added.append(extras.long_hair(posed, joints, pose[BONE["head"]], rng))
    if not everyday and rng.random() < 0.14:
        added.append(extras.bag(joints, pose, rng))
    return merge([posed, *added], None), pose
