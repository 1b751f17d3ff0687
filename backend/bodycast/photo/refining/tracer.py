"""Differentiable sphere tracing along parallel rays."""

import torch
from torch import Tensor

from bodycast.photo.solid.field import Rays

_STEPS = 16
_ARRIVED, _TOUCHED = 3e-4, 2e-3
"""Distances at which a ray stops early, and within which it counts as a hit after the last step."""
_PROBE = 1e-3
_GRAZING = 0.1
"""The least slope that a hit is given. At the outline, the depth's true gradient is infinite."""


def trace(rays: Rays, near: Tensor, far: Tensor) -> tuple[Tensor, Tensor]:
    """For each ray, the depth of the first surface between `near` and `far`, and whether there is one.

    The march keeps no gradients. A last Newton step supplies them: where f(z) = 0, dz = -df / (df/dz).
    """
    every = torch.arange(len(near), device=near.device)
    with torch.no_grad():
        z, marching = near.clone(), every
        for _ in range(_STEPS):
            distance = rays(marching, z[marching])
            z[marching] = moved = z[marching] + distance
            marching = marching[
                (distance.abs() > _ARRIVED) & (moved >= near[marching]) & (moved <= far[marching])
            ]
            if not len(marching):
                break
        ahead = rays(every, z + _PROBE)
    distance = rays(every, z)
    descent = (distance.detach() - ahead) / _PROBE
    hit = (distance.abs() < _TOUCHED) & (descent > 0) & (z >= near) & (z <= far)
    return z + distance / descent.clamp(min=_GRAZING), hit
