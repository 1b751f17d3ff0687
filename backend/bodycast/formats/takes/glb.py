"""A take as a skinned, animated glTF."""

from typing import Any, BinaryIO

import numpy as np

from bodycast.body.kinematics import JOINT_NAMES
from bodycast.body.model import Body, corrective_weights
from bodycast.formats.gltf import INDEX_DATA, VERTEX_DATA, Container
from bodycast.formats.takes.rig import Rig, to_rig
from bodycast.formats.takes.skins import bone_nodes, skin_of, weight_attributes
from bodycast.mesh import vertex_normals
from bodycast.motion.take import Take

_MESH_NODE, _TOP_NODE = len(JOINT_NAMES), len(JOINT_NAMES) + 1


def write_glb(take: Take, file: BinaryIO) -> None:
    rig, store = to_rig(take), Container()
    shifts, weights = _correctives(take)
    document = {
        "scene": 0,
        "scenes": [{"nodes": [_MESH_NODE, _TOP_NODE]}],
        "nodes": [
            *bone_nodes(rig),
            {"name": "Body", "mesh": 0, "skin": 0},
            {"name": "Person", "children": [0]},
        ],
        "meshes": [_mesh(take.body, rig, shifts, store)],
        "skins": [skin_of(rig, store)],
        "materials": [
            {"name": "Body", "pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 0.7}}
        ],
        "animations": [_animation(take, rig, weights, store)],
    }
    file.write(store.pack(document))


def _mesh(body: Body, rig: Rig, shifts: np.ndarray, store: Container) -> dict[str, Any]:
    attributes = {
        "POSITION": store.add(rig.vertices, target=VERTEX_DATA, bounds=True),
        "NORMAL": store.add(vertex_normals(rig.vertices, body.faces), target=VERTEX_DATA),
        **weight_attributes(body.weights, store),
    }
    indices = store.add(body.faces.ravel(), "<u4", INDEX_DATA)
    primitive: dict[str, Any] = {"attributes": attributes, "indices": indices, "material": 0}
    if not len(shifts):
        return {"name": "Body", "primitives": [primitive]}
    primitive["targets"] = [{"POSITION": store.add(s, target=VERTEX_DATA, bounds=True)} for s in shifts]
    names = ["PoseBase", *(f"Pose{index:03}" for index in range(len(shifts) - 1))]
    return {"name": "Body", "primitives": [primitive], "extras": {"targetNames": names}}


def _correctives(take: Take) -> tuple[np.ndarray, np.ndarray]:
    """Morph targets (T, V, 3) and their weights (F, T), which importers such as Blender's clamp to 0..1.

    So each corrective spans its range in this take, above a first target that holds all their minima.
    """
    if take.body.pose_dirs is None:
        return np.empty(0), np.empty(0)
    shifts, weights = np.moveaxis(take.body.pose_dirs, -1, 0), corrective_weights(take.poses)
    low, span = weights.min(0), np.maximum(np.ptp(weights, axis=0), 1e-6)
    targets = np.concatenate([np.tensordot(low, shifts, 1)[None], shifts * span[:, None, None]])
    return targets, np.c_[np.ones(len(weights)), (weights - low) / span]


def _animation(take: Take, rig: Rig, weights: np.ndarray, store: Container) -> dict[str, Any]:
    tracks = [(joint, "rotation", rig.quaternions[:, joint]) for joint in range(len(JOINT_NAMES))]
    tracks.append((0, "translation", rig.pelvis))
    if weights.size:
        tracks.append((_MESH_NODE, "weights", weights.ravel()))
    seconds = store.add(take.frames / take.fps, bounds=True)
    return {
        "name": "Take",
        "samplers": [{"input": seconds, "output": store.add(values)} for _, _, values in tracks],
        "channels": [
            {"sampler": index, "target": {"node": node, "path": path}}
            for index, (node, path, _) in enumerate(tracks)
        ],
    }
