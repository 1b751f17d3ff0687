"""Skin weights for SMPL's joints, from those of Anny's bones."""

import numpy as np
from scipy import sparse

from bodycast.body.kinematics import JOINT
from bodycast_training.body.source import Rig

_OWNERS = {
    "upperleg": {"hip": 1.0},
    "lowerleg": {"knee": 1.0},
    "foot": {"ankle": 1.0},
    "toe": {"foot": 1.0},
    "clavicle": {"collar": 1.0},
    "shoulder": {"collar": 0.75, "shoulder": 0.25},
    "upperarm": {"shoulder": 1.0},
    "lowerarm": {"elbow": 1.0},
    "wrist": {"wrist": 1.0},
    "metacarpal": {"wrist": 1.0},
    "finger1": {"wrist": 1.0},
    "finger": {"hand": 1.0},
    "neck01": {"neck": 1.0},
    "neck02": {"neck": 0.6, "head": 0.4},
    "neck03": {"neck": 0.2, "head": 0.8},
    "head": {"head": 1.0},
    "eye": {"head": 1.0},
}
"""By the first prefix that a bone's name has. The rest is the trunk, which is divided by position."""
_INFLUENCES = 4
_STEPS = 1024
"""Weights are multiples of 1 / `_STEPS`, so that they sum to exactly 1 in any precision."""


def skin_weights(rig: Rig, vertices: np.ndarray, faces: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(V, 24) for an average adult in the T-pose."""
    shares = np.zeros((len(rig.names), 24))
    for bone, name in enumerate(rig.names):
        side = {".L": "left_", ".R": "right_"}.get(name[-2:], "")
        owners = next((owners for prefix, owners in _OWNERS.items() if name.startswith(prefix)), {})
        for joint, share in owners.items():
            shares[bone, JOINT.get(side + joint, JOINT.get(joint))] = share
    weights = rig.weights @ shares
    weights += (1 - weights.sum(1, keepdims=True)).clip(0) * _trunk(vertices, joints)
    return _strongest(_smooth(weights, faces))


def _trunk(vertices: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Each spine joint takes over from the one below, and the collars take the shoulder blades."""
    x, y = vertices[:, 0], vertices[:, 1]
    weights = np.zeros((len(vertices), 24))
    weights[:, JOINT["pelvis"]] = 1
    shares = {name: _step(y - joints[JOINT[name], 1], 0.08) for name in ("spine1", "spine2")}
    shares["spine3"] = _step(y - joints[JOINT["spine3"], 1] - 0.02, 0.08)
    collar = joints[JOINT["left_collar"]]
    for name, outwards in ("left_collar", x), ("right_collar", -x):
        shares[name] = _step(outwards - collar[0] - 0.01, 0.08) * _step(y - collar[1] + 0.02, 0.09)
    for name, share in shares.items():
        weights *= 1 - share[:, None]
        weights[:, JOINT[name]] = share
    return weights


def _step(distance: np.ndarray, reach: float) -> np.ndarray:
    return 0.5 + 0.5 * np.sin(np.pi / 2 * (distance / reach).clip(-1, 1))


def _smooth(weights: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Anny spreads a turn over twist bones. With one bone in their place, each blend has to be wider."""
    neighbours = sparse.csr_array((np.ones(faces.size), (faces.ravel(), faces[:, [1, 2, 0]].ravel())))
    for _ in range(2):
        weights = (weights + neighbours @ weights / neighbours.sum(1)[:, None]) / 2
    return weights


def _strongest(weights: np.ndarray) -> np.ndarray:
    """Subtracting the fifth weight, rather than cutting it off, leaves no seam where the four change."""
    weights = (weights - np.sort(weights)[:, -_INFLUENCES - 1, None]).clip(0)
    steps = np.round(_STEPS * weights / weights.sum(1, keepdims=True))
    steps[np.arange(len(steps)), steps.argmax(1)] += _STEPS - steps.sum(1)
    return steps / _STEPS
