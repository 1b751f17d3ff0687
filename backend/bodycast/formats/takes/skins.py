"""The parts of a glTF that bind a mesh to SMPL's skeleton. The bones are consecutive nodes from `first`."""

from typing import Any

import numpy as np

from bodycast.body.kinematics import JOINT_NAMES, PARENTS
from bodycast.formats.gltf import VERTEX_DATA, Container
from bodycast.formats.takes.rig import Rig


def bone_nodes(rig: Rig, first: int = 0) -> list[dict[str, Any]]:
    """At rest."""
    nodes: list[dict[str, Any]] = [
        {"name": name, "translation": offset.tolist()}
        for name, offset in zip(JOINT_NAMES, rig.offsets, strict=True)
    ]
    for child, parent in list(enumerate(PARENTS))[1:]:
        nodes[parent].setdefault("children", []).append(first + child)
    return nodes


def skin_of(rig: Rig, store: Container, first: int = 0) -> dict[str, Any]:
    # glTF's matrices go column by column, which puts the translation in the last row here.
    unbind = np.tile(np.eye(4), (len(JOINT_NAMES), 1, 1))
    unbind[:, 3, :3] = -rig.joints
    return {"joints": list(range(first, first + len(JOINT_NAMES))), "inverseBindMatrices": store.add(unbind)}


def weight_attributes(weights: np.ndarray, store: Container) -> dict[str, int]:
    """Four to a set, the heaviest first, for the viewers that read one set only."""
    joints = np.argsort(-weights, axis=1, kind="stable")
    weights = np.take_along_axis(weights, joints, 1) / weights.sum(1, keepdims=True)
    joints[weights == 0] = 0
    attributes = {}
    for index, start in enumerate(range(0, np.count_nonzero(weights, axis=1).max(), 4)):
        attributes[f"JOINTS_{index}"] = store.add(joints[:, start : start + 4], "u1", VERTEX_DATA)
        attributes[f"WEIGHTS_{index}"] = store.add(weights[:, start : start + 4], target=VERTEX_DATA)
    return attributes
