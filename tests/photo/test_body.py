"""The body in the photo job, on pictures of the body itself, for which the truth is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from bodycast.body.kinematics import JOINT, to_matrices
from bodycast.body.posed import PosedBody
from bodycast.body.prior import MOVING
from bodycast.detect.blazepose import load_blazepose
from bodycast.downloads import blazepose_folder
from bodycast.geometry.raster import cover, signed_areas
from bodycast.motion.weights import load_learned
from bodycast.photo import frustum
from bodycast.photo.bodyfit import BodyFitter
from bodycast.photo.bodyfit.marks import Marks
from bodycast.photo.crop import Crop
from bodycast.photo.edges import OPEN, cut_edges
from bodycast.photo.estimate import Estimate
from bodycast.photo.networks.hint import STRIDE, HintNet, hint_maps
from bodycast.photo.networks.weights import SHIPPED, load_networks
from bodycast.photo.placement import Placement
from bodycast.photo.rear import match
from bodycast.photo.scene import Scene
from bodycast.photo.solid.behind import without_ghosts
from bodycast.photo.solid.completion import Completion, body_distances
from bodycast.photo.solid.hidden import add_hidden_limbs
from bodycast.photo.solid.volume import Volume
from bodycast.photo.stance import balanced, straighten
from bodycast.photo.study import Study
from bodycast.progress import silent

SHAPE = 256, 192
UNCUT = np.array([[-OPEN, -OPEN], [OPEN, OPEN]])


@pytest.fixture(scope="module")
def fitter():
    return BodyFitter(load_blazepose(blazepose_folder(silent)), load_learned())


def person(fitter, turn=0.0, **angles):
    """Standing in the middle of the crop and facing the camera, unless turned."""
    pose = np.zeros((24, 3))
    pose[MOVING] = fitter.learned.prior.neutral.reshape(-1, 3)
    for name, rotvec in angles.items():
        pose[JOINT[name]] = rotvec
    body = PosedBody(fitter.body, np.zeros(16), pose, np.zeros(3), 1.1)
    body = body.moved(np.diag([1.0, -1, -1]) @ to_matrices(np.array([0, turn, 0])), 1, np.zeros(3))
    return replace(body, pelvis=-(body.vertices.min(0) + body.vertices.max(0)) / 2)


def study_of(body, perspective=0.2):
    drawn = torch.tensor(hint_maps(body, perspective, np.multiply(SHAPE, STRIDE)))[None]
    scene = Scene(np.array([0, -1.0, 0]), perspective, body.height / body.scale, 1)
    found = Estimate(drawn[:, :1], torch.zeros(1, 3, *SHAPE), drawn[:, [1, 4]], scene)
    mask = drawn[0, 0].numpy() > 0
    return Study(np.zeros((*SHAPE, 3), np.uint8), mask, Crop.whole(SHAPE), UNCUT, found, body)


@given(st.integers(0, 1000))
def test_two_triangles_cover_each_pixel_of_their_parallelogram_once(seed):
    rng = np.random.default_rng(seed)
    origin, sides = rng.integers(0, 20, 2), rng.integers(-15, 15, (2, 2))
    corners = (origin + 30 + np.array([[[0, 0], [1, 0], [1, 1]], [[0, 0], [1, 1], [0, 1]]]) @ sides).astype(
        float
    )
    covered = cover(corners, (90, 80))
    assert len(set(covered.pixels)) == len(covered.pixels) == abs(signed_areas(corners)[0])
    places = np.column_stack(np.divmod(covered.pixels, 80)[::-1])
    np.testing.assert_allclose(covered.blend(corners), places, atol=1e-3)


def test_the_fit_finds_how_far_a_hand_reaches_towards_the_camera(fitter, monkeypatch):
    truth = person(fitter, 0.3, left_elbow=(0, -1.5, 0), right_hip=(-0.5, 0, 0), right_knee=(0.7, 0, 0))
    keypoints, confidence = np.zeros((33, 2)), np.zeros(33)
    marked = fitter.probes.place(truth)[0][: fitter.probes.marked]
    keypoints[fitter.columns], confidence[fitter.columns] = frustum.to_frustum(marked, 0.2)[:, :2], 0.9
    marks = Marks.of(keypoints, confidence, fitter.learned)
    monkeypatch.setattr("bodycast.photo.bodyfit.fitting.readings", lambda *_: [None, marks])
    study = study_of(truth)
    fit = fitter(study.photo, study.estimate, UNCUT)
    errors = np.linalg.norm(fit.body.bones[1] - truth.bones[1], axis=1)
    assert fit.marks is marks
    assert errors.mean() < 0.025
    assert errors[JOINT["left_wrist"]] < 0.04


@pytest.mark.parametrize(("bend", "kept"), [(0.3, False), (1.0, True)])
def test_a_slight_bend_of_the_knees_goes_and_a_squat_stays(fitter, bend, kept):
    angles = {"hip": -bend / 2, "knee": bend, "ankle": -bend / 2}
    legs = {f"{side}_{name}": (angle, 0, 0) for name, angle in angles.items() for side in ("left", "right")}
    study = study_of(person(fitter, **legs))
    joints = frustum.to_frustum(study.body.bones[1][[JOINT[f"left_{name}"] for name in angles]], 0.2)
    columns, rows = frustum.to_pixels(joints, SHAPE).round().astype(int).T
    moves = (straighten(study.estimate, study.body).depths - study.estimate.depths)[0, 0, rows, columns]
    knee_goes_back = float(moves[1] - (moves[0] + moves[2]) / 2)
    assert knee_goes_back == 0 if kept else 0.02 < knee_goes_back < 0.08


@pytest.mark.parametrize(("tilt", "righted"), [(-0.1, True), (0.1, True), (1.2, False)])
def test_somebody_who_stands_is_balanced_and_somebody_who_lies_is_not(fitter, tilt, righted):
    up, turn = np.array([0, -1.0, 0]), to_matrices(np.array([tilt, 0, 0]))
    found = balanced(up, person(fitter).moved(turn, 1, np.zeros(3)))
    assert np.linalg.norm(found - turn @ up) < 0.06 if righted else np.array_equal(found, up)


def test_a_completed_sitting_person_is_scaled_by_their_standing_height(fitter):
    bent = {
        f"{side}_{name}": (angle, 0, 0)
        for side in ("left", "right")
        for name, angle in [("hip", -1.5), ("knee", 1.5)]
    }
    study = study_of(person(fitter, **bent))
    study = replace(study, edges=np.array([[-OPEN, -OPEN], [OPEN, 0.4]]))
    place = Placement.of(study.body_points, study)
    world = place.points(study.body_points)
    assert place.body(study.body).height == pytest.approx(study.estimate.scene.height, rel=0.025)
    assert (world[:, 2].min(), world[:, 2].max() < 1.4) == (pytest.approx(0, abs=1e-6), True)
    np.testing.assert_allclose(place.body(study.body).vertices, world, atol=1e-5)
    sight = place.sight(study.photo, study.mask, study.crop)
    np.testing.assert_allclose(
        sight.project(world)[:, :2], frustum.to_pixels(study.body_points, SHAPE), atol=1e-3
    )
    assert sight.towards(world)[:, 1].max() < -0.9


@pytest.mark.parametrize("padding", [0, 40])
def test_a_cut_is_found_at_the_border_and_in_a_padded_cut_out(fitter, padding):
    whole = study_of(person(fitter)).mask
    assert (np.abs(cut_edges(whole, Crop.whole(SHAPE))) == OPEN)[:, 0].all()
    edges = cut_edges(np.pad(whole[:160], ((0, padding), (0, 0))), Crop.whole(SHAPE))
    np.testing.assert_allclose(edges, [[-OPEN, -OPEN], [OPEN, 0.25]])


@pytest.mark.parametrize(("bottom", "completed"), [(0.92, False), (0.3, True), (-0.6, False)])
def test_legs_are_completed_but_not_soles_or_a_bust(fitter, bottom, completed):
    edges = np.array([[-OPEN, -OPEN], [OPEN, bottom]])
    assert (Completion.of(replace(study_of(person(fitter)), edges=edges)) is not None) == completed


def test_overlapping_parts_of_a_body_make_one_solid():
    ball = trimesh.creation.icosphere(3, 10)
    pair = trimesh.util.concatenate([ball.copy().apply_translation([15, 15, z]) for z in (15, 25)])
    distances = body_distances(pair.vertices, pair.faces, (31, 31, 41))
    assert np.flatnonzero(distances[15, 15] < 0).tolist() == pytest.approx(list(range(6, 35)), abs=1)
    assert distances[15, 1, 15] == pytest.approx(4, abs=0.7)


def test_the_far_arm_of_a_side_view_is_added_and_no_arm_of_a_front_view(fitter):
    empty = Volume(np.full((65, 65, 65), 5, np.float32), np.full(3, -1.0), 1 / 32)
    assert add_hidden_limbs(empty, study_of(person(fitter))) is empty
    study = study_of(person(fitter, np.pi / 2), 0)
    elbows = study.body.bones[1][[JOINT["left_elbow"], JOINT["right_elbow"]]]
    volume = add_hidden_limbs(empty, study)
    cells = np.rint((elbows[elbows[:, 2].argsort()] - volume.origin) / volume.cell).astype(int)
    assert (volume.distances[cells[:, 1], cells[:, 0], cells[:, 2]] < 0).tolist() == [False, True]


def test_a_back_photo_is_matched_although_an_arm_has_moved(fitter):
    front = study_of(person(fitter, left_shoulder=(0, 0, -0.9)))
    back = study_of(person(fitter, np.pi, left_shoulder=(0, 0, -0.5)))
    joints = [JOINT[name] for name in ("left_wrist", "right_knee", "spine2", "head")]
    here, there = (
        frustum.to_pixels(frustum.to_frustum(s.body.bones[1][joints], 0.2), SHAPE) for s in (front, back)
    )
    columns, rows = here.round().astype(int).T
    assert np.abs(match(front, back)[rows, columns] - there).max() < 4


def test_only_the_trunk_behind_an_arm_is_asked_again(fitter):
    networks = load_networks(SHIPPED)
    study = study_of(person(fitter, left_shoulder=(0, -0.9, -1.1), left_elbow=(0, -1.5, 0)), 0)
    wrist, chest, knee = study.body.bones[1][[JOINT[name] for name in ("left_wrist", "spine3", "left_knee")]]
    points = torch.tensor(np.array([[*wrist[:2], chest[2] - 0.09], wrist, knee]), dtype=torch.float32)
    with torch.no_grad():
        field = without_ghosts(lambda places: lambda ray, z: 0 * z + 7, networks, study)
        behind, *others = field(points[:, :2])(torch.arange(3), points[:, 2]).tolist()
    assert abs(behind) < 0.05
    assert others == [7, 7]


def test_an_untrained_hint_changes_nothing(fitter):
    study, network = study_of(person(fitter)), HintNet(16, 32)
    found, hint = study.estimate, torch.tensor(hint_maps(person(fitter, 1), 0, SHAPE))[None]
    assert torch.equal(network.correct(found.depths, found.normals, found.mask, hint), found.depths)
    advice = network.advise(found.depths, found.normals, found.mask, hint)
    assert not advice.features.any()
    assert not advice.at(torch.rand(9, 6), torch.rand(9)).any()
