"""The trunk behind an arm, on which the distance network would otherwise leave the arm's outline.

The arm is painted out of the depth, and the network is asked again.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from bodycast.body.kinematics import joints_named
from bodycast.photo import maps
from bodycast.photo.networks.hint import STRIDE
from bodycast.photo.networks.models import Networks
from bodycast.photo.solid.field import Field, blended, field_of
from bodycast.photo.study import Study

_ARMS = joints_named("shoulder", "elbow", "wrist", "hand")
_CLEAR, _THICK = 0.035, 0.09
"""Metres: from the trunk to what counts as before it, and from an arm's front to surely behind it."""


def _filled(values: Tensor, known: Tensor) -> Tensor:
    """The known values carried smoothly into the gaps, from near where there are any, else from far."""
    near = (4 * maps.spread(known, torch.ones_like(known), 4)).clamp(max=1)
    return maps.spread(values, known, 16).lerp(maps.spread(values, known, 4), near)


def without_ghosts(field: Field, networks: Networks, study: Study) -> Field:
    found, body = study.estimate, study.body
    metre, front = body.scale, found.depths[:, :1]
    centimetre, faces = max(0.005 * metre * found.mask.shape[2], 1), body.body.faces
    rest = faces[body.body.weights[faces[:, 0]][:, _ARMS].sum(1) < 0.5]
    whole, hint = found.hint_of(body), found.hint_of(body, rest)
    arm = hint[:, :1] * (whole[:, 1:2] < hint[:, 1:2] - _CLEAR * metre)
    small = torch.cat(
        [hint[:, :1], maps.box(maps.extend(hint[:, [1, 4]], hint[:, :1])), maps.grown(arm, centimetre)], 1
    )
    covered, skin, suspect = F.interpolate(small, scale_factor=float(STRIDE), mode="bilinear").split(
        [1, 2, 1], 1
    )
    covered = covered.round() * found.mask
    under = skin[:, :1] + _filled(front - skin[:, :1], covered * (1 - suspect.ceil()))
    before = covered * suspect.round() * (front < under - _CLEAR * metre)
    if not before.any():
        return field

    hidden = maps.grown(before, 2 * centimetre) * covered
    known, share = covered * (1 - hidden), maps.box(maps.box(hidden, 5), 5) * covered
    depths = skin + _filled(found.depths - skin, known)
    normals = found.normals.lerp(F.normalize(_filled(found.normals, known), dim=1), share)
    bare = replace(found, depths=found.depths.lerp(depths, share), normals=normals)
    if networks.hint:
        bare = replace(bare, advice=networks.hint.advise(bare.depths, normals, found.mask, hint))
    arms_back = _THICK * metre - maps.grown(torch.where(before > 0, -front, -9), 4 * centimetre)
    start = torch.maximum(depths[:, :1] - 1.5 * _CLEAR * metre, arms_back)
    guide = maps.box(maps.box(torch.cat([maps.grown(hidden, centimetre), start, depths[:, :1]], 1), 5), 5)
    guide[:, :1] *= covered

    def weight(known: Tensor, z: Tensor) -> Tensor:
        """Only round the trunk's front. The two answers for its back differ enough to leave a step."""
        cover, begins, surface = known.T
        return cover * (torch.minimum(z - begins, surface + _THICK * metre - z) / (0.02 * metre)).clamp(0, 1)

    return blended(field, field_of(networks.sdf, bare), guide, weight)
