"""Binds a reconstruction to the skeleton of the body that was fitted to its photo."""

import numpy as np

from bodycast.body.kinematics import UPRIGHT, to_poses
from bodycast.geometry.graphs import averaging
from bodycast.mesh import Rig
from bodycast.rigging.figure import standard
from bodycast.rigging.skeleton import aim_hands, at_rest, follow, level_feet
from bodycast.rigging.statue import Statue
from bodycast.rigging.weights import four_joints, skin_weights
from bodycast.vectors import dot

_SQUEEZE = 0.7
"""Skinning narrows a joint that is bent by a right angle to this. The rest pose makes up for no more."""
_CREASE = 0.25
"""The share of the narrowing that it makes up for in a crease. All of it would hang there as a pouch."""
_EASING = 6
"""Rounds of averaging for the weights in a crease."""


def bind(statue: Statue) -> Rig:
    """The rig's pose gives the statue back, but for creases that get deeper."""
    body, scale = standard(statue.body)
    vertices = scale * statue.result.light.vertices
    both = statue.working.spread(skin_weights(statue.division))
    if statue.working.light is not statue.working.full:  # the stand-in cuts across the narrowest creases
        creased = np.flatnonzero(both[:, -1] > 0.01)
        mean = averaging(statue.working.full.edges[creased])
        for _ in range(_EASING):
            both[creased] = mean @ both
    weights, creases = four_joints(both[:, :-1]), both[:, -1]
    joints = aim_hands(statue.division.figure.joints, vertices, weights)
    rotations = level_feet(joints, follow(body, joints), vertices, weights)
    rest_joints = at_rest(joints, rotations)
    rest = _unskin(vertices, weights, creases, rest_joints, rotations, joints)
    sole = np.array([0, rest[:, 1].min(), 0])
    rest, rest_joints = ((points - sole) @ UPRIGHT.T / scale for points in (rest, rest_joints))
    rest = np.ascontiguousarray(rest, np.float32)
    return Rig(rest, rest_joints, weights, to_poses(rotations[None])[0], joints[0] / scale)


def _unskin(
    vertices: np.ndarray,
    weights: np.ndarray,
    creases: np.ndarray,
    rest_joints: np.ndarray,
    rotations: np.ndarray,
    joints: np.ndarray,
) -> np.ndarray:
    """Between the posed vertices skinned backwards, which narrows joints again, and skinning's inverse."""
    there = joints - np.einsum("jab,jb->ja", rotations, rest_joints)
    back = rest_joints - np.einsum("jba,jb->ja", rotations, joints)
    table = np.hstack([rotations.reshape(-1, 9), there, back]).astype(np.float32)
    *rows, there, back = (table.T @ weights.T).reshape(5, 3, -1)
    vertices = np.ascontiguousarray(vertices.T)
    narrow = np.einsum("abn,an->bn", rows, vertices) + back
    missed = vertices - np.einsum("abn,bn->an", rows, narrow) - there
    adjugate = np.array([np.cross(rows[k - 2], rows[k - 1], axis=0) for k in range(3)])
    determinant = dot(rows[0].T, adjugate[0].T)
    squeeze = np.abs(determinant).clip(0, _SQUEEZE**2)  # squared
    share = (1 / _SQUEEZE**2 - 1) * squeeze / (1 - squeeze) * np.interp(creases, (0, 1), (1, _CREASE))
    widening = np.einsum("abn,an->bn", adjugate, missed) * (determinant / (determinant**2 + 1e-7))
    return (narrow + share * widening).T
