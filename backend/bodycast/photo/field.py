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
        known = maps.sample(surfaces, places[None])[0]
        return lambda ray, z: network.decode(described[ray], known[ray], z, advice)

    return field


def field_of(network: DistanceNet, estimate: Estimate) -> Field:
    encoded = network.encode(estimate.depths, estimate.normals, estimate.mask, estimate.advice)
    return decoded(network, *encoded, estimate.advice)
