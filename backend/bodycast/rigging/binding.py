"""Binds a reconstruction to the skeleton of the body that was fitted to its photo."""

import numpy as np

from bodycast.body.kinematics import UPRIGHT, to_poses
from bodycast.body.posed import PosedBody
from bodycast.mesh import Mesh, Rig
from bodycast.rigging.figure import fit_figure, standard
from bodycast.rigging.patches import Patches
from bodycast.rigging.skeleton import aim_hands, at_rest, follow, level_feet
from bodycast.rigging.weights import skin_weights

_SQUEEZE = 0.7
"""Skinning narrows a joint that is bent by a right angle to this. The rest pose makes up for no more."""
_CREASE = 0.25
"""The share of the narrowing that it makes up for in a crease. All of it would hang there as a pouch."""


def bind(mesh: Mesh, body: PosedBody) -> Rig:
    """`body` is in the mesh's space. The rig's pose gives the mesh back, but for creases that get deeper."""
    body, scale = standard(body)
    vertices = scale * mesh.vertices.astype(float)
    patches = Patches(vertices, mesh.faces)
    figure = fit_figure(body, patches.points, patches.normals)
    weights, creases = skin_weights(patches, figure)
    joints = aim_hands(figure.joints, vertices, weights)
    rotations = level_feet(joints, follow(body, joints), vertices, weights)
    rest_joints = at_rest(joints, rotations)
    rest = _unskin(vertices, weights, creases, rest_joints, rotations, joints)
    sole = np.array([0, rest[:, 1].min(), 0])
    rest, rest_joints = ((points - sole) @ UPRIGHT.T / scale for points in (rest, rest_joints))
    return Rig(rest.astype(np.float32), rest_joints, weights, to_poses(rotations[None])[0], joints[0] / scale)


def _unskin(
    vertices: np.ndarray,
    weights: np.ndarray,
    creases: np.ndarray,
    rest_joints: np.ndarray,
    rotations: np.ndarray,
    joints: np.ndarray,
) -> np.ndarray:
    """Between the posed vertices skinned backwards, which narrows joints again, and skinning's inverse."""
    blended = (weights @ rotations.reshape(-1, 9)).reshape(-1, 3, 3)
    there = weights @ (joints - np.einsum("jab,jb->ja", rotations, rest_joints))
    back = weights @ (rest_joints - np.einsum("jba,jb->ja", rotations, joints))
    narrow = np.einsum("nba,nb->na", blended, vertices) + back
    missed = vertices - np.einsum("nab,nb->na", blended, narrow) - there
    products = blended.swapaxes(1, 2) @ blended + 1e-7 * np.eye(3)
    widening = np.linalg.solve(products, np.einsum("nba,nb->na", blended, missed)[..., None])[..., 0]
    squeeze = np.sqrt(np.abs(np.linalg.det(blended))).clip(0, _SQUEEZE)
    share = (1 / _SQUEEZE**2 - 1) * squeeze**2 / (1 - squeeze**2) * np.interp(creases, (0, 1), (1, _CREASE))
    return narrow + share[:, None] * widening
