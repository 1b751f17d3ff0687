"""Fits the signed distance to one photo's depth, with the losses that train it on many."""

from copy import deepcopy

import torch
from torch import Tensor

from bodycast.photo import maps
from bodycast.photo.estimate import Estimate
from bodycast.photo.networks.models import DistanceNet
from bodycast.photo.refining.agreement import Seen, agreement_losses, trusted
from bodycast.photo.solid.field import Field, blended, decoded
from bodycast.progress import Progress, silent

STEPS = 80
_RAYS = 1024
_FEATURE_RATE, _DECODER_RATE = 0.03, 3e-4


def refined_field(network: DistanceNet, estimate: Estimate, progress: Progress = silent) -> Field:
    """Tunes copies of the photo's features and of the decoder, and uses them near the front only."""
    with torch.no_grad():
        features, surfaces = network.encode(estimate.depths, estimate.normals, estimate.mask, estimate.advice)
    decoder, tuned = deepcopy(network), features.clone().requires_grad_()
    weights = [*decoder.hidden.parameters(), *decoder.output.parameters()]
    optimiser = torch.optim.Adam(
        [{"params": [tuned], "lr": _FEATURE_RATE}, {"params": weights, "lr": _DECODER_RATE}]
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 5, 1 - step / STEPS)
    )
    field, seen = decoded(decoder, tuned, surfaces, estimate.advice), Seen.of(estimate)
    generator = torch.Generator().manual_seed(0)
    with torch.enable_grad():
        for step in range(STEPS):
            progress("Refining on the photo", step / STEPS)
            optimiser.zero_grad()
            torch.stack(list(agreement_losses(field, seen, _RAYS, generator).values())).sum().backward()
            optimiser.step()
            schedule.step()
    return _near_the_front(field, decoded(network, features, surfaces, estimate.advice), estimate, seen.reach)


def _near_the_front(inner: Field, outer: Field, estimate: Estimate, reach: float) -> Field:
    """`inner` round the visible surface, fading into `outer`, which alone shapes the body's farther half."""
    guide = torch.cat([maps.extend(estimate.depths, estimate.mask), trusted(estimate, reach)], 1)

    def share(known: Tensor, z: Tensor) -> Tensor:
        front, back, cover = known.T
        behind = ((back - front) / 2).clamp(1e-6, 2 * reach)
        return cover * (2 - 2 * torch.maximum((z - front) / behind, (front - z) / (2 * reach))).clamp(0, 1)

    return blended(outer, inner, guide, share)
