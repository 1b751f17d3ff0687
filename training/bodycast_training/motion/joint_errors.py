"""The usual errors of 3D poses."""

import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.motion.smplify.fusion import nearest_rotations
from bodycast_training.motion.retarget import LIMB_BONES

LIMB_JOINTS = [*LIMB_BONES]
_HIPS = [LIMB_JOINTS.index(JOINT[name]) for name in ("left_hip", "right_hip")]


def joint_errors(found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Millimetres for (F, 12, 3) `LIMB_JOINTS`: with the hips together, and after the best similarity."""
    misses = found - truth
    misses = misses - misses[:, _HIPS].mean(1, keepdims=True)
    found, truth = found - found.mean(1, keepdims=True), truth - truth.mean(1, keepdims=True)
    found = found @ nearest_rotations(found.swapaxes(1, 2) @ truth)
    scale = (found * truth).sum((1, 2), keepdims=True) / (found**2).sum((1, 2), keepdims=True)
    errors = {"mpjpe_mm": misses, "pa_mpjpe_mm": scale * found - truth}
    return {name: 1000 * float(np.linalg.norm(each, axis=2).mean()) for name, each in errors.items()}
