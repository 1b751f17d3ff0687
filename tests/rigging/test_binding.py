from dataclasses import replace

import numpy as np
import pytest

from bodycast.body.kinematics import JOINT, UPRIGHT, forward, skin
from bodycast.photo.solid.parting import part_limbs
from bodycast.photo.solid.surface import bridge, extract
from bodycast.rigging import Statue, bind


def skinned(rig, pose):
    joints = rig.rest_joints @ UPRIGHT
    bones = forward(joints, pose[None], rig.pelvis[None] - joints[0])
    return skin(rig.rest_vertices @ UPRIGHT, rig.weights, joints, *bones)[0]


def lengths(vertices, faces):
    return np.linalg.norm(vertices[faces] - vertices[faces[:, [1, 2, 0]]], axis=2)


@pytest.fixture(scope="module")
def bound(dolls):
    mesh, body = dolls.finished()
    return mesh, bind(Statue.of(mesh.vertices, mesh.faces, body))


def test_the_photos_pose_gives_the_mesh_back_outside_the_armpits(bound):
    mesh, rig = bound
    errors = np.linalg.norm(skinned(rig, rig.pose) - mesh.vertices, axis=1)
    shoulders = rig.rest_joints[[JOINT["left_shoulder"], JOINT["right_shoulder"]]]
    away = np.linalg.norm(rig.rest_vertices[:, None] - shoulders, axis=2).min(1)
    assert errors[away > 0.2].max() < 0.002
    assert (errors > 0.002).mean() < 0.04 and errors.max() < 0.05
    assert rig.weights.min() >= 0 and np.count_nonzero(rig.weights, axis=1).max() <= 4
    np.testing.assert_allclose(rig.weights.sum(1), 1, atol=1e-5)


def test_at_rest_it_stands_in_a_t_with_nothing_under_its_arms(bound):
    mesh, rig = bound
    x, _, z = rig.rest_vertices.T
    assert z.min() == pytest.approx(0, abs=1e-6)
    assert x.max() > 0.75 and x.min() < -0.75
    assert np.abs(z[np.abs(x) > 0.3] - rig.rest_joints[JOINT["left_shoulder"], 2]).max() < 0.1
    assert lengths(rig.rest_vertices, mesh.faces).max() < 0.06


def test_raising_the_arms_leaves_the_sides_where_they_are(bound):
    _, rig = bound
    raised = rig.pose.copy()
    raised[[JOINT["left_shoulder"], JOINT["right_shoulder"]], 2] = 1, -1
    x, _, z = rig.rest_vertices.T
    sides = (np.abs(x) < 0.3) & (z < rig.rest_joints[JOINT["left_shoulder"], 2] - 0.17)
    assert np.abs(skinned(rig, raised) - skinned(rig, rig.pose))[sides].max() < 0.01


def test_a_wide_skirt_that_is_nearer_to_the_hands_than_to_the_legs_stays_down(dolls):
    body = dolls.body(collar=(0, 0, -0.3), shoulder=(0, 0, -0.7))
    solid, pelvis = dolls.solid(body, resolution=128), body.bones[1][0]
    solid = replace(solid, distances=np.pad(solid.distances, ((0, 0), (0, 0), (0, 20)), constant_values=2))
    for x, z in np.ndindex(9, 4):
        hem = pelvis + np.array([0.1 * x - 0.4, 0.25, 0.1 * z - 0.1])
        ends = ((np.array([pelvis, hem]) - solid.origin) / solid.cell)[:, [1, 0, 2]]
        bridge(solid.distances, *ends, 0.1 / solid.cell)
    points, faces = extract(part_limbs(solid, body, 0))
    rig = bind(Statue.of(points @ UPRIGHT, faces, body.moved(UPRIGHT.T, 1, np.zeros(3))))
    arms = rig.weights[:, JOINT["left_shoulder"] :].sum(1)
    hands = body.bones[1][[JOINT["left_wrist"], JOINT["right_wrist"]]]
    assert arms[np.linalg.norm(points[:, None] - hands, axis=2).argmin(0)].min() > 0.99
    assert arms[points[:, 1] > pelvis[1] + 0.15].max() == 0
    assert lengths(rig.rest_vertices, faces).max() < 0.15


def test_in_a_stride_a_skirt_stretches_evenly(dolls):
    mesh, body = dolls.finished(skirt=True)
    rig = bind(Statue.of(mesh.vertices, mesh.faces, body))
    stride = rig.pose.copy()
    stride[[JOINT["left_hip"], JOINT["right_hip"]], 0] = 0.4, -0.4
    before, after = (lengths(skinned(rig, pose), mesh.faces) for pose in (rig.pose, stride))
    centres = mesh.vertices[mesh.faces].mean(1) - rig.pelvis
    cloth = (
        (np.abs(centres[:, 2] + 0.27) < 0.08)
        & (np.abs(centres[:, 1]) > 0.08)
        & (np.abs(centres[:, 0]) < 0.12)
    )
    assert after[cloth].max() < 2.2 * before[cloth].max()


def test_a_body_bound_to_itself_gets_its_own_rest_pose_back_at_any_size(dolls):
    body = dolls.body(
        shoulder=(0, -0.3, -0.6), elbow=(0, -0.8, 0), left_hip=(-0.6, 0, 0), left_knee=(0.9, 0, 0)
    )
    body = replace(body, scale=0.6)
    rig = bind(Statue.of(body.vertices, body.body.faces, body))
    rest = body.rest_vertices - body.rest_joints[0]
    errors = np.linalg.norm((rig.rest_vertices - rig.rest_joints[0]) @ UPRIGHT - rest, axis=1)
    assert np.median(errors) < 0.005 and errors.max() < 0.03
