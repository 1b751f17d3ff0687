import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bodycast.photo.estimate import Estimate
from bodycast.photo.networks.weights import SHIPPED, load_networks
from bodycast.photo.refining import refinement
from bodycast.photo.refining.agreement import Seen, agreement_losses, surface_loss, trusted, volume_loss
from bodycast.photo.refining.tracer import trace
from bodycast.photo.scene import Scene
from bodycast.photo.solid.field import field_of

PLACES = torch.cartesian_prod(*[torch.linspace(-0.6, 0.6, 25, dtype=torch.float64)] * 2)
NEAR, FAR = (torch.full((len(PLACES),), z, dtype=torch.float64) for z in (-1, 1))


def rays_of(distance):
    return lambda ray, z: distance(torch.column_stack([PLACES[ray], z]))


def assert_traced(distance, exact, parameters):
    """The depth and its gradient for each parameter, on the rays where `exact` is given."""
    depth, hit = trace(rays_of(distance), NEAR, FAR)
    chosen, exact = exact
    assert hit[chosen].all()
    torch.testing.assert_close(depth[chosen], exact, atol=2e-5, rtol=0)
    weights = torch.rand(len(exact), generator=torch.Generator().manual_seed(0))
    ours, theirs = (torch.autograd.grad((weights * z).mean(), parameters) for z in (depth[chosen], exact))
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0.01)
    return hit


def parameter(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


@given(st.floats(-0.1, 0.1), st.floats(-0.3, 0.3), st.floats(0.2, 0.5), st.floats(0.7, 1.3))
def test_tracing_a_sphere_even_with_distances_of_the_wrong_scale(x, z, size, scale):
    centre, radius = parameter(x, 0.03, z), parameter(size)
    across = (PLACES - centre[:2]).square().sum(1)
    chosen = across < (0.8 * size) ** 2
    exact = centre[2] - (radius**2 - across[chosen]).sqrt()
    hit = assert_traced(
        lambda points: scale * ((points - centre).norm(dim=1) - radius), (chosen, exact), [centre, radius]
    )
    assert not hit[across > (size + 0.005) ** 2].any()


@given(st.floats(-0.7, 0.7), st.floats(-0.3, 0.3))
def test_tracing_a_tilted_plane(slope, z):
    slopes, offset = parameter(slope, 0.2), parameter(z)

    def distance(points):
        return (points[:, :2] @ slopes + offset - points[:, 2]) / (1 + slopes @ slopes).sqrt()

    assert_traced(distance, (slice(None), PLACES @ slopes + offset), [slopes, offset])


def test_tracing_a_torus_stops_at_it_and_passes_through_its_hole_to_a_wall():
    tube, wall = parameter(0.15), parameter(0.5)
    beside = (PLACES.norm(dim=1) - 0.4).abs()

    def distance(points):
        return torch.minimum(
            torch.hypot(points[:, :2].norm(dim=1) - 0.4, points[:, 2]) - tube, wall - points[:, 2]
        )

    chosen = (beside < 0.12) | (beside > 0.22)
    exact = torch.where(beside < 0.15, -(tube**2 - beside.clamp(max=0.14) ** 2).sqrt(), wall)[chosen]
    assert_traced(distance, (chosen, exact), [tube, wall])


def test_a_surface_outside_the_range_is_not_hit():
    for wall in -1.2, 1.2:
        assert not trace(rays_of(lambda points, wall=wall: wall - points[:, 2]), NEAR, FAR)[1].any()


@pytest.mark.parametrize("shift", [0.0, 0.005, -0.005])
def test_the_losses_of_a_wall_that_stands_off_the_depth(shift):
    seen = Seen(torch.zeros(9000, 2), torch.zeros(9000), torch.ones(9000), reach=0.015)
    wall = torch.tensor(shift, requires_grad=True)
    volume = volume_loss(lambda ray, z: wall - z, seen, torch.Generator().manual_seed(0))
    surface = surface_loss(lambda ray, z: wall - z, seen)
    # A third of the points on one side have the wrong sign, and count twice.
    assert volume.item() == pytest.approx(abs(shift) * (1 + 1 / 9), rel=0.01)
    assert surface.item() == pytest.approx(abs(shift), abs=2e-6)
    assert torch.autograd.grad(surface, wall)[0] == pytest.approx(np.sign(shift), abs=1e-3)


def test_thin_parts_are_not_labelled_as_thicker():
    seen = Seen(torch.zeros(99, 2), torch.zeros(99), torch.full((99,), 0.01), reach=0.015)
    assert volume_loss(lambda ray, z: torch.maximum(-z, z - 0.01), seen, torch.Generator()) < 1e-8


@pytest.fixture(scope="module")
def egg():
    """With ripples and a step, in a small crop."""
    y, x = torch.meshgrid(torch.linspace(-1, 1, 128), torch.linspace(-0.5, 0.5, 64), indexing="ij")
    inside = 1 - (x / 0.3) ** 2 - (y / 0.95) ** 2
    bulge = 0.15 * inside.clamp(min=0).sqrt()
    depths = torch.stack([0.1 - bulge + 0.004 * torch.sin(60 * y) - 0.1 * (y > 0.5), 0.1 + bulge])
    normals = torch.nn.functional.normalize(torch.stack([x / 0.6, y / 6, -bulge / 0.15 - 0.01]), dim=0)
    return Estimate(
        (inside > 0).float()[None, None], normals[None], depths[None], Scene.from_vector(np.zeros(6))
    )


def test_pixels_at_a_jump_in_depth_are_not_learned_from(egg):
    kept = trusted(egg, 0.015)[0, 0, :, 32]
    assert not kept[95:97].any()
    assert kept[10:93].all()


def test_refining_fits_the_front_and_changes_neither_the_far_half_nor_the_network(egg, monkeypatch):
    monkeypatch.setattr(refinement, "STEPS", 20)
    network, seen = load_networks(SHIPPED).sdf, Seen.of(egg)
    with torch.no_grad():
        plain = field_of(network, egg)
        every, behind = torch.arange(len(seen.front)), seen.front + seen.thickness * 0.51
        hidden = plain(seen.places)(every, behind)
        refined = refinement.refined_field(network, egg)
        before, after = (agreement_losses(f, seen, 3000, torch.Generator()) for f in (plain, refined))
        assert torch.equal(refined(seen.places)(every, behind), hidden)
    assert all(after[name] < 0.8 * before[name] for name in before)
    torch.testing.assert_close(network.state_dict(), load_networks(SHIPPED).sdf.state_dict(), rtol=0, atol=0)
