"""What the unseen parts look like."""

from dataclasses import replace

import numpy as np
import pytest

from bodycast.mesh import vertex_normals
from bodycast.rigging import Statue
from bodycast.texture import painted


def colors_from(model, *sights, body=None):
    return painted(Statue.of(model.vertices, model.faces, body or model.body), sights, False).colors.astype(
        float
    )


def share(colors, wanted, within=45):
    assert len(colors) > 20
    return np.mean(np.linalg.norm(colors - wanted, axis=1) < within)


@pytest.fixture(scope="module")
def away(model):
    return vertex_normals(model.vertices, model.faces)[:, 1]


@pytest.fixture(scope="module", params=[0, 0.025], ids=["exact body", "loose body"])
def colors(model, request):
    return colors_from(
        model, model.sight(), body=replace(model.body, pelvis=model.body.pelvis + request.param)
    )


def test_the_face_and_the_tie_stay_in_front(model, colors, away):
    above = model.vertices[:, 2] > 1.28
    for color in model.eyes, model.tie:
        assert share(colors[(model.colors == color).all(1) & (away < -0.5) & above], color, 80) > 0.7
        assert share(colors[away > 0.3], color, 80) == 0
    assert share(colors[model.part("head") & (away > 0.6) & (model.vertices[:, 2] > 1.57)], model.hair) > 0.95


def test_the_hand_is_printed_on_neither_side_of_the_shirt(model, colors):
    hand = model.part("left_wrist", "left_hand")
    assert np.abs(model.vertices[hand, 0]).min() < 0.08, "the hand is before the chest"
    assert share(colors[hand], model.skin) > 0.85
    assert share(colors[model.trunk], model.skin, 90) < 0.005


@pytest.mark.parametrize("other", ["bare", "gloved", "unseen"])
def test_a_hand_under_the_cloth_looks_like_the_other_hand_or_the_face(model, other):
    left, right = (model.part(f"{side}_wrist", f"{side}_hand") for side in ("left", "right"))
    truth, wanted = model.colors, (200, 30, 200) if other == "gloved" else model.skin
    truth[model.part("left_elbow", "right_elbow") | left], truth[right] = model.shirt, wanted
    truth[(truth == model.tie).all(1)] = model.shirt
    sight = model.sight(colors=truth)
    if other == "unseen":
        sight.mask[:, : int(sight.project(model.vertices[right])[:, 0].max()) + 3] = False
    colors = colors_from(model, sight)
    assert share(colors[model.part("left_hand")], wanted) > 0.9
    assert share(colors[model.trunk], model.shirt) > 0.98


def test_one_glove_before_the_shirt_is_kept(model):
    truth, glove = model.colors, (200, 30, 200)
    truth[model.part("left_wrist", "left_hand")] = glove
    assert share(colors_from(model, model.sight(colors=truth))[model.part("left_hand")], glove) > 0.85


def test_garments_meet_at_the_same_height_behind(model, colors, away):
    height, back = model.vertices[:, 2], (away > 0.5) & (model.joints < 10)
    assert share(colors[back & (height > 1.04) & (height < 1.35)], model.shirt) > 0.98
    assert share(colors[back & (height < 0.96)], model.trousers) > 0.98


def test_the_wall_does_not_bleed_in(colors):
    assert (colors[:, 1] - colors[:, [0, 2]].max(1)).max() < 25


def test_a_pattern_carries_on_round_the_back(model, away):
    checks = model.colors
    squares = (model.vertices[:, [0, 2]] // 0.03).sum(1) % 2 == 0
    checks[(checks == model.shirt).all(1) & squares] = 150, 220, 250
    colors = colors_from(model, model.sight(colors=checks))
    front, back = (colors[model.trunk & (side * away > 0.7), 1] for side in (-1, 1))
    assert back.std() > 0.6 * front.std() > 20


@pytest.mark.parametrize("turn", [90, 180])
def test_a_side_or_back_view_is_enough(model, away, turn):
    colors, height = colors_from(model, model.sight(turn)), model.vertices[:, 2]
    assert (
        share(colors[model.part("head") & (away < -0.5) & (np.abs(height - 1.55) < 0.03)], model.skin) > 0.9
    )
    assert share(colors[model.part("head") & (away > 0.6) & (height > 1.57)], model.hair) > 0.9
    assert share(colors[model.trunk], model.shirt) > 0.85
    assert share(colors[height < 0.7], model.trousers) > 0.98


def test_a_second_photo_gives_the_back_in_the_first_ones_light(model, away):
    badge = model.trunk & (away > 0.5) & (np.hypot(*(model.vertices[:, [0, 2]] - (0, 1.25)).T) < 0.06)
    truth = np.where(badge[:, None], (200, 30, 200), model.colors)
    colors = colors_from(model, model.sight(), model.sight(180, truth * (0.65, 0.72, 0.8)))
    assert share(colors[badge], (200, 30, 200), 20) > 0.7
    assert np.median(np.abs(colors - truth)[away > 0.5].max(1)) < 5


def test_legs_beyond_the_frame_continue_and_get_shoes(model):
    sight, height = model.sight(), model.vertices[:, 2]
    colors = colors_from(model, replace(sight, rgb=sight.rgb[:340], mask=sight.mask[:340]))
    assert share(colors[(height > 0.15) & (height < 0.6)], model.trousers) > 0.98
    assert colors[height < 0.05].max() < 70


def test_a_photo_that_shows_next_to_nothing_still_gives_colours(model):
    sight = model.sight(density=20)
    speck = np.zeros_like(sight.mask)
    speck[15, 16] = True
    colors = colors_from(model, replace(sight, mask=speck), replace(sight, mask=np.zeros_like(speck)))
    assert colors.min() > 0
