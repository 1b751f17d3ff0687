"""The signed distance of one picture, asked along lines of sight."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from bodycast.photo import maps
from bodycast.photo.estimate import Estimate
from bodycast.photo.networks.hint import Advice
from bodycast.photo.networks.models import DistanceNet

Rays = Callable[[Tensor, Tensor], Tensor]
"""From (N,) numbers of rays and (N,) depths along them to (N,) signed distances."""
Field = Callable[[Tensor], Rays]
"""Gives the rays through (R, 2) places in `bodycast.photo.frustum`'s space, where they are parallel."""
_BATCH_STEP = 512
"""In bfloat16, a processor compiles and keeps a kernel for every batch size that it meets."""


def decoded(network: DistanceNet, features: Tensor, surfaces: Tensor, advice: Advice | None) -> Field:
    """The field of the two maps that `network.encode` gave."""

    def field(places: Tensor) -> Rays:
        described = maps.sample(features, places[None], "bicubic")[0]  # bilinear would show as facets
        described, known = described.contiguous(), maps.sample(surfaces, places[None])[0].contiguous()

        def rays(ray: Tensor, z: Tensor) -> Tensor:
            count = len(ray)
            if torch.is_autocast_enabled("cpu"):
                ray, z = (F.pad(each, (0, -count % _BATCH_STEP)) for each in (ray, z))
            return network.decode(described.index_select(0, ray), known[ray], z, advice)[:count]

        return rays

    return field


def field_of(network: DistanceNet, estimate: Estimate) -> Field:
    encoded = network.encode(estimate.depths, estimate.normals, estimate.mask, estimate.advice)
    return decoded(network, *encoded, estimate.advice)


def blended(plain: Field, other: Field, guide: Tensor, share: Callable[[Tensor, Tensor], Tensor]) -> Field:
    """`other` by a `share`, which reads the (N, C) values of the `guide` maps and (N,) depths."""

    def field(places: Tensor) -> Rays:
        first, second, known = plain(places), other(places), maps.sample(guide, places[None])[0]

        def rays(ray: Tensor, z: Tensor) -> Tensor:
            distance, weight = first(ray, z), share(known[ray], z)
            near = (weight > 0).nonzero()[:, 0]
            distance[near] = distance[near].lerp(second(ray[near], z[near]), weight[near])
            return distance

        return rays

    return field
