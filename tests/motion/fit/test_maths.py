"""The fast paths against plain ones."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bodycast.body.kinematics import to_matrices, to_rotvecs
from bodycast.body.landmarks import bind
from bodycast.formats.bodies import read_body
from bodycast.motion.cameras import Camera
from bodycast.motion.smplify.chain import Chain, joint_changes
from bodycast.motion.smplify.contacts import find_contacts
from bodycast.motion.smplify.elimination import Elimination
from bodycast.motion.smplify.smoothness import Smoothness
from bodycast.motion.smplify.state import UNKNOWNS, Motion
from bodycast.motion.weights import load_learned

BODY, LEARNED = read_body(), load_learned()
LANDMARKS = bind(BODY, "blazepose", LEARNED.offsets, BODY)
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def some_motion(rng):
    return Motion(
        rng.normal(size=(1, 3)), to_matrices(rng.normal(0, 2, (1, 3))), rng.normal(0, 0.7, (1, UNKNOWNS - 6))
    )


def place(shape, motion):
    return LANDMARKS.place(shape, *motion.pose(BODY.rest_joints(shape)))


@settings(max_examples=15)
@given(seeds)
def test_closed_form_derivatives_equal_finite_differences(rng):
    motion, shape = some_motion(rng), rng.normal(size=16)
    rotations, joints = motion.pose(BODY.rest_joints(shape))
    points = place(shape, motion)
    nudged = motion[np.zeros(UNKNOWNS, int)].moved(1e-6 * np.eye(UNKNOWNS))
    jacobian = (place(shape, nudged) - points) / 1e-6
    forces = rng.normal(size=(*points.shape, 3))
    weights = forces @ forces.swapaxes(2, 3)
    chain = Chain(motion.angles, rotations, joints, points, LANDMARKS.bones)
    np.testing.assert_allclose(chain.back(forces)[0], np.tensordot(jacobian, forces[0], 2), atol=1e-3)
    whole = np.einsum("aki,kij,bkj->ab", jacobian, weights[0], jacobian, optimize=True)
    np.testing.assert_allclose(chain.curvature(weights)[0], np.triu(whole), atol=1e-3)
    change = rng.normal(size=16)
    grown = motion.pose(BODY.rest_joints(shape + change))[1]
    np.testing.assert_allclose(joint_changes(BODY.joint_dirs, rotations) @ change, grown - joints, atol=1e-9)


@given(seeds, st.integers(1, 7))
def test_the_banded_solve_equals_a_dense_one(rng, count):
    size = 6
    values, gradient, roots = (
        rng.normal(size=(count, size)),
        rng.normal(size=(count, size)),
        rng.normal(size=(count, size, 9)),
    )
    blocks = roots @ roots.swapaxes(1, 2)
    first, second = (rng.random((max(count - order, 0), size)) for order in (1, 2))
    step = Smoothness(first, second).solve(gradient, np.triu(blocks), np.diff(values, axis=0), slack=1e9)

    dense = np.einsum("fg,fij->figj", np.eye(count), blocks).reshape(count * size, -1)
    ties = np.zeros_like(dense)
    for order, weights in (1, first**2), (2, 2 * second**2):
        rows = np.kron(np.diff(np.eye(count), order, axis=0), np.eye(size))
        ties += rows.T * weights.ravel() @ rows
    wanted = -np.linalg.solve(dense + ties, gradient.ravel() + ties @ values.ravel())
    np.testing.assert_allclose(step.ravel(), wanted, atol=1e-7)


@given(seeds, st.sampled_from([0, 1e-9, 1e-3, 1, 3, np.pi - 1e-9]))
def test_rotations_equal_scipys(rng, angle):
    rotvecs = angle * Rotation.random(20, rng).as_matrix()[:, 0]
    matrices = Rotation.from_rotvec(rotvecs).as_matrix()
    np.testing.assert_allclose(to_matrices(rotvecs), matrices, atol=1e-12)
    np.testing.assert_allclose(to_rotvecs(matrices), rotvecs, atol=1e-12)


@given(seeds)
def test_eliminating_the_poses_equals_a_dense_solve(rng):
    roots, columns = rng.normal(size=(2, 6, 40)), rng.normal(0, 0.1, (2, 6, 4))
    curvature, step = roots @ roots.swapaxes(1, 2), rng.normal(size=3)
    chain = SimpleNamespace(back=lambda pushes: pushes)
    local = SimpleNamespace(chain=chain, gradient=columns[..., -1], curvature=np.triu(curvature))
    poses, answers = Elimination(local, columns[..., :-1]), np.linalg.solve(curvature, columns)
    explained = np.einsum("fuc,fud->cd", columns[..., :-1], answers)
    np.testing.assert_allclose(poses.explained, explained, atol=1e-12)
    np.testing.assert_allclose(poses.following(step), -answers @ np.append(step, 1), atol=1e-12)


@given(seeds)
def test_a_step_leads_to_the_other_motion(rng):
    start, end = some_motion(rng), some_motion(rng)
    np.testing.assert_allclose(start.moved(start.step_to(end)).poses, end.poses, atol=1e-9)


@given(seeds, st.booleans())
def test_cameras_project_as_opencv_does_and_back(rng, fisheye):
    lens = rng.normal(0, 0.02, 4 if fisheye else 8)
    matrix, points = np.array([[900, 0, 640], [0, 910, 360], [0, 0, 1.0]]), rng.uniform(-1, 1, (20, 3))
    turn, shift = rng.normal(size=3), np.array([0, 0, 4.0])
    camera = Camera("", None, matrix, lens, to_matrices(turn), shift, fisheye)
    pixels = (cv2.fisheye if fisheye else cv2).projectPoints(points[:, None], turn, shift, matrix, lens)[0][
        :, 0
    ]
    np.testing.assert_allclose(camera.project(points), pixels, atol=1e-6)
    np.testing.assert_allclose(camera.to_pixels(camera.to_rays(pixels)), pixels, atol=1e-2)


@pytest.mark.parametrize("fps", [24, 120])
def test_steps_are_contacts_at_any_height_and_glides_are_not(fps):
    time = np.arange(3 * fps) / fps
    stairs = np.floor(time) + np.clip(time % 1 * 2.5 - 1.5, 0, 1)
    paths = [np.outer(stairs, [0.6, 0, 0.2])] * 2 + [np.outer(time, [speed, 0, 0]) for speed in (0.15, 1)]
    feet = np.stack(paths, 1) + np.random.default_rng(0).normal(0, 0.004, (len(time), 4, 3))
    pins = find_contacts(feet, np.zeros((len(time), 4)), np.arange(len(time)), fps)
    standing, swinging = abs(time % 1 - 0.3) < 0.2, abs(time % 1 - 0.8) < 0.15
    assert pins[standing, :2, 3].all() and not pins[swinging, :2, 3].any() and not pins[:, 2:, 3].any()
    np.testing.assert_allclose(pins[standing, 0, :3], paths[0][standing], atol=0.006)
