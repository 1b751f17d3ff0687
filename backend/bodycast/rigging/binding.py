"""Binds a reconstruction to the skeleton of the body that was fitted to its photo."""

import numpy as np

from bodycast.body.kinematics import UPRIGHT
from bodycast.body.posed import PosedBody
from bodycast.mesh import Mesh, Rig
from bodycast.rigging.figure import HEIGHT, fit_figure
from bodycast.rigging.patches import Patches
from bodycast.rigging.skeleton import posed_skeleton, to_poses
from bodycast.rigging.weights import skin_weights

_PATCH = 0.022


def bind(mesh: Mesh, body: PosedBody) -> Rig:
    """`body` is in the mesh's space."""
    scale = HEIGHT / body.height
    vertices, body = scale * mesh.vertices.astype(float), body.moved(np.eye(3), scale, np.zeros(3))
    patches = Patches(vertices, mesh.faces, _PATCH)
    figure = fit_figure(body, patches.points, patches.normals)
    rest_joints, rotations = posed_skeleton(body, figure.joints)
    weights = skin_weights(patches, figure)
    shifts = figure.joints - np.einsum("jab,jb->ja", rotations, rest_joints)
    blended = (weights @ rotations.reshape(-1, 9)).reshape(-1, 3, 3)
    rest = np.linalg.solve(blended, (vertices - weights @ shifts)[..., None])[..., 0]
    origin = np.array([rest_joints[0, 0], rest[:, 1].min(), rest_joints[0, 2]])
    rest, rest_joints = ((points - origin) @ UPRIGHT.T / scale for points in (rest, rest_joints))
    return Rig(
        rest.astype(np.float32), rest_joints, weights, to_poses(rotations[None])[0], figure.joints[0] / scale
    )
