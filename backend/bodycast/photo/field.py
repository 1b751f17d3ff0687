"""The signed distance of one picture, asked along lines of sight."""

from collections.abc import Callable

from torch import Tensor

from bodycast.photo import maps
from bodycast.photo.estimate import Estimate
from bodycast.photo.hint import Advice
from bodycast.photo.networks import DistanceNet

Rays = Callable[[Tensor, Tensor], Tensor]
"""From (N,) numbers of rays and (N,) depths along them to (N,) signed distances."""
Field = Callable[[Tensor], Rays]
"""Gives the rays through (R, 2) places in `bodycast.photo.frustum`'s space, where they are parallel."""


def decoded(network: DistanceNet, features: Tensor, surfaces: Tensor, advice: Advice | None) -> Field:
    """The field of the two maps that `network.encode` gave."""

    def field(places: Tensor) -> Rays:
        described = maps.sample(features, places[None], "bicubic")[0]  # bilinear would show as facets
        described, known = described.contiguous(), maps.sample(surfaces, places[None])[0].contiguous()
        return lambda ray, z: network.decode(described.index_select(0, ray), known[ray], z, advice)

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
