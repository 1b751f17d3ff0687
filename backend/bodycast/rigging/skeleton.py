"""The skeleton of a reconstruction: its joints at rest, and the turns that take them to the photo's pose."""

import numpy as np

from bodycast.body.kinematics import PARENTS, joints_named, swing, to_matrices
from bodycast.body.posed import PosedBody
from bodycast.rigging.figure import NEXT

_PITCHES = np.radians(np.arange(-35, 36))


def follow(body: PosedBody, joints: np.ndarray) -> np.ndarray:
    """The body's (24, 3, 3) rotations in the world, once its joints have moved to `joints`."""
    rotations, fitted = body.bones
    rotations = swing(fitted[NEXT] - fitted, joints[NEXT] - joints) @ rotations
    ends = joints_named("hand", "foot")
    rotations[ends] = rotations[np.array(PARENTS)[ends]]
    return rotations


def aim_hands(joints: np.ndarray, vertices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The joints, with each hand's bone pointing at the middle of the hand that it carries."""
    joints = joints.copy()
    for wrist in np.flatnonzero(joints_named("wrist")):
        bone, hand = joints[NEXT[wrist]] - joints[wrist], [wrist, NEXT[wrist]]
        spokes = vertices[np.add(*weights.T[hand]) > 0.5] - joints[wrist]
        spokes = spokes[np.linalg.norm(spokes, axis=1) < 2 * np.linalg.norm(bone)]
        joints[NEXT[wrist]] = joints[wrist] + swing(bone, spokes.sum(0)) @ bone
    return joints


def level_feet(
    joints: np.ndarray, rotations: np.ndarray, vertices: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The rotations with which the shoes stand flat at rest, on their heels however high those are."""
    rotations, tilts = rotations.copy(), to_matrices(_PITCHES[:, None] * (1, 0, 0))
    for ankle in np.flatnonzero(joints_named("ankle")):
        foot = [ankle, NEXT[ankle]]
        shoe = (vertices[np.add(*weights.T[foot]) > 0.5] - joints[foot].mean(0)) @ rotations[ankle]
        # The floor that is nearest straight under the arch touches both the heel and the ball.
        depths = -(shoe @ tilts[:, 1].T).min(0, initial=0) / np.cos(_PITCHES)
        rotations[foot] = rotations[foot] @ tilts[(depths + 0.01 * _PITCHES**2).argmin()].T
    return rotations


def at_rest(joints: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """The (24, 3) joints before those rotations, in SMPL's axes about the pelvis."""
    rest = np.zeros_like(joints)
    for joint, parent in list(enumerate(PARENTS))[1:]:
        rest[joint] = rest[parent] + (joints[joint] - joints[parent]) @ rotations[parent]
    return rest
