"""The skin of a rigged person in a glTF."""

from typing import Any

import numpy as np

from bodycast.body.kinematics import UPRIGHT
from bodycast.formats.gltf import Container
from bodycast.formats.takes import rig as animated
from bodycast.formats.takes.skins import bone_nodes, skin_of, weight_attributes
from bodycast.mesh import Rig


def add_skin(document: dict[str, Any], store: Container, rig: Rig, sources: np.ndarray) -> None:
    """Bind a document's only mesh, which is at rest, to new bones that are posed as in the photo.

    `sources` has the rig's vertex for each of the mesh's, which may be split at seams.
    """
    quaternions, pelvis = animated.to_quaternions(rig.pose[None]), rig.pelvis[None] @ UPRIGHT
    still = animated.Rig(rig.rest_vertices @ UPRIGHT, rig.rest_joints @ UPRIGHT, quaternions, pelvis)
    nodes = document["nodes"]
    first = len(nodes)
    bones = bone_nodes(still, first)
    bones[0]["translation"] = pelvis[0].tolist()
    for bone, quaternion in zip(bones, quaternions[0], strict=True):
        bone["rotation"] = quaternion.tolist()
    nodes[0]["skin"] = 0
    nodes += [*bones, {"name": "Rig", "children": [first]}]
    document["scenes"][0]["nodes"].append(len(nodes) - 1)
    # Without a `skeleton` above the pelvis, Blender takes the pelvis's pose for its rest.
    document["skins"] = [skin_of(still, store, first) | {"skeleton": len(nodes) - 1}]
    document["meshes"][0]["primitives"][0]["attributes"] |= weight_attributes(rig.weights[sources], store)
