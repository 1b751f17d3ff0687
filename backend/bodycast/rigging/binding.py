"""Binds a reconstruction to the skeleton of the body that was fitted to its photo."""

import numpy as np

from bodycast.body.kinematics import UPRIGHT
from bodycast.body.posed import PosedBody
from bodycast.mesh import Mesh, Rig
from bodycast.rigging.figure import HEIGHT, fit_figure
from bodycast.rigging.patches import Patches
from bodycast.rigging.skeleton import aim_hands, level_feet, posed_skeleton, to_poses
from bodycast.rigging.weights import skin_weights


def bind(mesh: Mesh, body: PosedBody) -> Rig:
    """`body` is in the mesh's space."""
    scale = HEIGHT / body.height
    vertices, body = scale * mesh.vertices.astype(float), body.moved(np.eye(3), scale, np.zeros(3))
    patches = Patches(vertices, mesh.faces)
    figure = fit_figure(body, patches.points, patches.normals)
    weights, armpits = skin_weights(patches, figure)
    joints = aim_hands(figure.joints, vertices, weights)
    rest_joints, rotations = posed_skeleton(body, joints)
    rest = unskin(vertices, weights, rest_joints, rotations, joints, armpits)
    rest_joints, rotations = level_feet(rest, weights, rest_joints, rotations, joints)
    rest = unskin(vertices, weights, rest_joints, rotations, joints, armpits)
    origin = np.array([rest_joints[0, 0], rest[:, 1].min(), rest_joints[0, 2]])
    rest, rest_joints = ((points - origin) @ UPRIGHT.T / scale for points in (rest, rest_joints))
    return Rig(
        rest.astype(np.float32), rest_joints, weights, to_poses(rotations[None])[0], figure.joints[0] / scale
    )


def unskin(vertices, weights, rest_joints, rotations, joints, armpits):
    shifts = joints - np.einsum("jab,jb->ja", rotations, rest_joints)
    blended = (weights @ rotations.reshape(-1, 9)).reshape(-1, 3, 3)
    back = rest_joints - np.einsum("jba,jb->ja", rotations, joints)
    chord = np.einsum("nba,nb->na", blended, vertices) + weights @ back
    missed = vertices - np.einsum("nab,nb->na", blended, chord) - weights @ shifts
    normal = blended.swapaxes(1, 2) @ blended + 1e-6 * np.eye(3)
    bulge = np.linalg.solve(normal, np.einsum("nba,nb->na", blended, missed)[..., None])[..., 0]
    squeeze = np.sqrt(np.abs(np.linalg.det(blended))).clip(1e-3, 0.7)
    share = (1 / 0.7 - 0.7) / (1 / squeeze - squeeze) * (squeeze / 0.7) * (1 - 0.75 * armpits)
    return chord + share[:, None] * bulge
