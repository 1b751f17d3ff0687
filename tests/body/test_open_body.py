"""The open body that the package ships."""

import numpy as np
import pytest
import smplx
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial import KDTree
from smplx.utils import Struct

from bodycast.body.kinematics import JOINT, JOINT_NAMES, PARENTS, forward
from bodycast.body.model import OPEN_BODY
from bodycast.formats.bodies import OPEN_BODY_FILE, read_body
from bodycast_training.body.bake import joint_regressor, shape_space

MIRROR = np.array([-1, 1, 1])
SMPL_BONES = {
    "left_knee": (0.036, -0.379, -0.007),
    "left_ankle": (-0.015, -0.398, -0.043),
    "left_foot": (0.026, -0.052, 0.121),
    "left_shoulder": (0.094, 0.032, -0.009),
    "left_elbow": (0.256, -0.013, -0.025),
    "left_wrist": (0.253, 0.008, -0.003),
    "left_hand": (0.084, -0.007, -0.013),
}
shapes = arrays(float, 16, elements=st.floats(-1.5, 1.5))


@pytest.fixture(scope="module")
def body():
    return read_body()


def test_it_is_small_shared_and_read_only(body):
    assert OPEN_BODY_FILE.stat().st_size < 1_500_000
    assert (body.name, body.gender, body.pose_dirs) == (OPEN_BODY, "neutral", None)
    assert read_body() is body
    assert not body.template.flags.writeable
    assert read_body(OPEN_BODY_FILE).name == OPEN_BODY


def test_smplx_gets_our_vertices_and_joints(body):
    content = dict(np.load(OPEN_BODY_FILE))
    content["shapedirs"] = np.pad(content["shapedirs"], ((0, 0), (0, 0), (0, 284)))  # else it keeps only 10
    model = smplx.SMPL("", data_struct=Struct(**content), num_betas=16, dtype=torch.float64)
    rng = np.random.default_rng(0)
    for shape in rng.normal(size=(3, 16)):
        poses, trans = rng.normal(0, 0.6, (1, 24, 3)), rng.normal(size=(1, 3))
        inputs = shape[None], poses[:, 1:].reshape(1, 69), poses[:, 0], trans
        output = model(*map(torch.tensor, inputs))
        np.testing.assert_allclose(body.vertices(shape, poses, trans), output.vertices, atol=1e-6)
        joints = forward(body.rest_joints(shape), poses, trans)[1]
        np.testing.assert_allclose(joints, output.joints[:, :24], atol=1e-6)


def test_the_average_is_one_closed_adult_with_the_joints_inside(body):
    mesh = trimesh.Trimesh(body.template, body.faces, process=False)
    assert mesh.is_volume and mesh.euler_number == 2 and mesh.body_count == 1
    assert mesh.extents[1] == pytest.approx(1.70, abs=0.02)
    assert 21 < 1000 * mesh.volume / mesh.extents[1] ** 2 < 26
    np.testing.assert_allclose(body.joint_template[0], (0, -0.223, 0.028), atol=1e-4)
    for name, joint in zip(JOINT_NAMES, body.joint_template, strict=True):
        rays = trimesh.unitize(body.template - joint)[body.faces]
        spread = 1 + (rays * np.roll(rays, 1, 1)).sum((1, 2))
        winding = np.arctan2(np.linalg.det(rays), spread).sum() / (2 * np.pi)
        assert winding == pytest.approx(1), name


def test_weights_suit_gltf(body):
    assert body.weights.min() == 0 and (body.weights.sum(1) == 1).all()
    assert np.count_nonzero(body.weights, axis=1).max() <= 4
    assert body.weights.max(0).min() > 0.4


def test_every_shape_is_symmetric(body):
    distances, twins = KDTree(body.template).query(body.template * MIRROR)
    assert distances.max() == 0
    np.testing.assert_array_equal(body.shape_dirs[twins] * MIRROR[:, None], body.shape_dirs)
    swap = {"left": "right", "right": "left"}
    others = [JOINT["_".join(swap.get(word, word) for word in name.split("_"))] for name in JOINT_NAMES]
    np.testing.assert_allclose(body.joint_dirs[others] * MIRROR[:, None], body.joint_dirs, atol=1e-5)
    np.testing.assert_allclose(body.weights[twins][:, others], body.weights, atol=0.05)


@given(shapes)
def test_limbs_point_as_smpls_do_in_every_shape(shape):
    joints = read_body().rest_joints(shape)
    for name, direction in SMPL_BONES.items():
        bone = joints[JOINT[name]] - joints[PARENTS[JOINT[name]]]
        np.testing.assert_allclose(trimesh.unitize(bone), trimesh.unitize(direction), atol=1e-3)


def test_palms_face_down_with_curled_fingers_and_feet_are_flat(body):
    hand = body.template[body.template[:, 0] > body.joint_template[JOINT["left_hand"], 0]]
    assert np.ptp(hand[:, 2]) > 1.3 * np.ptp(hand[:, 1])
    assert 0.02 < body.joint_template[JOINT["left_hand"], 1] - hand[hand[:, 0].argmax(), 1] < 0.07
    assert (body.finger_poses[:12, 2] < 0).all() and (body.finger_poses[15:27, 2] > 0).all()
    sole = body.template[body.template[:, 1] < body.template[:, 1].min() + 0.005]
    assert np.ptp(sole[:, 2]) > 0.18


def test_each_length_can_change_alone(body):
    ends = [(16, 18), (18, 20), (1, 4), (4, 7), (16, 17), (1, 2), (0, 12), (12, 15)]
    starts, stops = np.transpose(ends)
    bones = body.joint_template[stops] - body.joint_template[starts]
    slopes = np.einsum("bi,bis->bs", bones, body.joint_dirs[stops] - body.joint_dirs[starts])
    slopes /= (bones**2).sum(1, keepdims=True)
    deviations = np.diag(np.linalg.inv(slopes @ slopes.T)) ** -0.5  # given all the other lengths
    assert deviations.min() > 0.03


@pytest.mark.parametrize("stature", [1.0, 2.05])
def test_small_children_and_tall_adults_are_within_four_deviations(body, stature):
    top, bottom = body.template[:, 1].argmax(), body.template[:, 1].argmin()
    slope = body.shape_dirs[top, 1] - body.shape_dirs[bottom, 1]
    shape = slope * (stature - np.ptp(body.template[:, 1])) / (slope @ slope)
    assert np.linalg.norm(shape) < 4
    assert np.ptp(body.rest_vertices(shape)[:, 1]) == pytest.approx(stature, abs=0.02)


def test_baking_recovers_a_known_shape_space(body):
    numbers = np.random.default_rng(0).normal(size=(40, 16))
    vertices = np.array([body.rest_vertices(shape) for shape in numbers])
    joints = np.array([body.rest_joints(shape) for shape in numbers])
    adult = np.arange(40) >= 5
    points, skeleton = shape_space(vertices, joints, body.faces, adult)
    np.testing.assert_allclose(points[..., 0], vertices[adult].mean(0))
    offsets = (vertices - points[..., 0]).reshape(40, -1).T
    found, misfit = np.linalg.lstsq(points[..., 1:].reshape(-1, 16), offsets, rcond=None)[:2]
    assert misfit.max() < 1e-12
    np.testing.assert_allclose(found @ found.T / 40, np.eye(16), atol=1e-6)
    regressed = joint_regressor(points, skeleton) @ vertices
    np.testing.assert_allclose(regressed, joints, atol=1e-5)
