"""SelfPIFu's two self-supervised losses: how well a signed distance agrees with the estimated depth."""

from dataclasses import dataclass

import torch
from torch import Tensor

from bodycast.photo import maps, placement
from bodycast.photo.estimate import Estimate
from bodycast.photo.refining.tracer import trace
from bodycast.photo.solid.field import Field, Rays

SURFACE_WEIGHT = 0.618
REACH = 0.015
"""Metres along the view, to each side of the estimated depth, in which points are labelled."""
_SEARCH = 2
"""Reaches to each side in which the surface is looked for. Anything farther belongs to another limb."""
_JUMP = 6
"""Times the typical change between neighbours, which grows as the pixels do."""


def trusted(estimate: Estimate, reach: float) -> Tensor:
    """The mask without its rim, and without the pixels near a jump in depth.

    Learning from the rim raises a seam along the outline, and a jump lies in the air between two surfaces.
    """
    front = maps.extend(estimate.depths[:, :1], estimate.mask)
    spread = maps.grown(front, 1) + maps.grown(-front, 1)
    limit = spread[estimate.mask > 0].median().mul(_JUMP).clamp(min=_SEARCH * reach)
    kept = -maps.grown(-estimate.mask * (spread <= limit), 2)
    return kept if kept.any() else estimate.mask


@dataclass(frozen=True)
class Seen:
    """Points of the visible surface. Lengths are those of `bodycast.photo.frustum`."""

    places: Tensor
    """(N, 2)."""
    front: Tensor
    thickness: Tensor
    reach: float

    @staticmethod
    def of(estimate: Estimate) -> "Seen":
        points = estimate.visible_points()
        reach = REACH / placement.metres_per_unit(points, estimate.scene)
        inside, kept = estimate.mask[0, 0] > 0, trusted(estimate, reach)[0, 0] > 0
        front, back = estimate.depths[0][:, kept]
        return Seen(
            torch.tensor(points[:, :2]).to(front)[kept[inside]], front, (back - front).clamp(min=0), reach
        )

    def some(self, count: int, generator: torch.Generator) -> "Seen":
        chosen = torch.randint(len(self.front), (count,), generator=generator).to(self.front.device)
        return Seen(self.places[chosen], self.front[chosen], self.thickness[chosen], self.reach)


def signed_l1(predicted: Tensor, wanted: Tensor) -> Tensor:
    """L1, doubled where inside and outside are mistaken."""
    return ((predicted - wanted).abs() * (1 + (predicted * wanted < 0))).mean()


def volume_loss(rays: Rays, seen: Seen, generator: torch.Generator) -> Tensor:
    """Each ray labels the surface, a point before it and a point behind it with their offset along the view.

    Points stay in the nearer half of the body, or fingers and hems would be thickened.
    """
    before, behind = torch.rand(2, len(seen.front), generator=generator).to(seen.front)
    labels = torch.stack(
        [0 * before, before * seen.reach, -behind * (seen.thickness / 2).clamp(max=seen.reach)]
    )
    every = torch.arange(len(seen.front), device=labels.device).repeat(3)
    return signed_l1(rays(every, (seen.front - labels).flatten()), labels.flatten())


def surface_loss(rays: Rays, seen: Seen) -> Tensor:
    """The root mean square gap between the traced and the estimated depth, over the rays that hit."""
    depth, hit = trace(rays, seen.front - _SEARCH * seen.reach, seen.front + _SEARCH * seen.reach)
    return (((depth - seen.front) * hit).square().sum() / hit.sum().clamp(min=1) + 1e-12).sqrt()


def agreement_losses(field: Field, seen: Seen, count: int, generator: torch.Generator) -> dict[str, Tensor]:
    """Both losses with their weights, on `count` random rays."""
    seen = seen.some(count, generator)
    rays = field(seen.places)
    return {
        "volume": volume_loss(rays, seen, generator),
        "surface": SURFACE_WEIGHT * surface_loss(rays, seen),
    }
