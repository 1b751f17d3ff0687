"""The regressor's stages, on a few looks at a mannequin."""

import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import bodycast
from bodycast.body.kinematics import to_matrices
from bodycast.formats.calibration import write_calibration
from bodycast.motion.regressor import perceive, respond
from bodycast.motion.weights import load_learned
from bodycast.motion.world import moved
from bodycast_training.cli import main
from bodycast_training.motion import looks, loop
from bodycast_training.motion.course import Course
from bodycast_training.motion.joint_errors import LIMB_JOINTS, joint_errors
from bodycast_training.motion.mannequin import ARRAYS, posed
from bodycast_training.motion.regression import labelled
from bodycast_training.motion.scenes import Pictures, Scene, separate_instants
from bodycast_training.motion.smplify import Fits, fit_scene
from bodycast_training.motion.unlabelled import read_scenes
from bodycast_training.people.library import split
from bodycast_training.render.stage import looking_at

DEMO = Path(bodycast.__file__).with_name("demo.png")
CAMERAS = [
    looking_at(f"cam{n}", np.array(eye), np.array([0, 0, 1]), 1100, (1920, 1080))
    for n, eye in enumerate([(3.5, 0.5, 1.4), (0.3, 3.8, 2), (-3, -2, 1.1)])
]


@pytest.fixture(scope="module")
def folder(make_glb, tmp_path_factory):
    folder, rigged = tmp_path_factory.mktemp("looks"), tmp_path_factory.mktemp("rigged")
    for side in split([rigged / f"{number}.glb" for number in range(99)]):
        side[0].write_bytes(make_glb())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(looks, "POSES", 1)
        for job in (0, False), (1, False), (0, True):
            looks._write_looks((rigged,), folder, 0, job)
    return folder


@pytest.fixture(scope="module")
def course(folder):
    return Course.open(folder, None, None)


@pytest.fixture(scope="module")
def filmed(course):
    """Three everyday poses: their joints, and the scene of their exact keypoints."""
    from bodycast.motion.smplify.state import Motion

    facing = to_matrices(np.outer([0, 1, 2], [0, 0, 1])) @ to_matrices(np.array([np.pi / 2, 0, 0]))
    angles = course.learned.prior.neutral + 0.1 * np.random.default_rng(0).normal(size=(3, 57))
    rotations, joints = Motion(np.tile([0, 0, 0.95], (3, 1)), facing, angles).pose(course.body.joint_template)
    points = course.landmarks["coco17"].place(np.zeros(16), rotations, joints)
    keypoints = np.stack([camera.project(points) for camera in CAMERAS], 1)
    subject = separate_instants(keypoints, np.full(keypoints.shape[:3], 0.9))
    return joints, Scene(CAMERAS, subject, "coco17", Pictures.of([None] * 9))


def write_take(folder, scene, cameras, scale=1):
    for view, camera in enumerate(CAMERAS[:cameras]):
        (folder / camera.name).mkdir(parents=True)
        rows = np.dstack([scene.subject.keypoints[:1, view], scene.subject.confidence[:1, view]]).repeat(4, 0)
        for frame, row in enumerate(rows):
            people = {"people": [{"pose_keypoints_2d": row.ravel().tolist()}]}
            (folder / camera.name / f"{frame}.json").write_text(json.dumps(people))
    if cameras > 1:
        write_calibration(moved(CAMERAS, scale, np.eye(3), np.zeros(3)), folder / "calibration.toml")


def test_the_network_and_the_body_answer_alike_on_arrays_and_tensors(course):
    examples, pictures = labelled(course.read(course.labelled)[0])

    def run(convert):
        layers = {name: convert(layer) for name, layer in course.regressor.layers.items()}
        perceived = perceive(layers, convert(pictures.features.astype("f4")))
        turns, shapes, camera = respond(layers, convert(examples.spots), perceived)
        body = replace(course.mannequin, **{name: convert(vars(course.mannequin)[name]) for name in ARRAYS})
        return turns, camera, *posed(body, turns, shapes)

    for array, tensor in zip(run(np.asarray), run(torch.tensor), strict=True):
        np.testing.assert_allclose(tensor, array, atol=1e-4)


def test_a_renders_label_has_its_joints_and_its_cameras_see_them(course):
    (render,) = course.read(course.labelled)
    joints = posed(course.mannequin, to_matrices(render.poses), render.shapes)[2]
    assert joint_errors(joints[:, LIMB_JOINTS], render.joints)["pa_mpjpe_mm"] < 15
    truth = looks.read_looks(course.labelled)["joints"]
    for camera, own in zip(render.scene.cameras, truth, strict=True):
        np.testing.assert_allclose(camera.to_local(truth[0]), own, atol=1e-4)


@given(st.floats(0.1, 3), st.floats(0.5, 2))
def test_procrustes_forgives_a_similarity_but_no_mirror(angle, scale):
    truth = np.random.default_rng(0).normal(size=(2, 12, 3))
    errors = joint_errors(scale * truth @ to_matrices(np.array([0, angle, 0])) + 5, truth)
    assert errors["pa_mpjpe_mm"] < 1e-6 and errors["mpjpe_mm"] > 50
    assert (
        joint_errors(truth + 5, truth)["mpjpe_mm"] < 1e-6 < 500 < joint_errors(-truth, truth)["pa_mpjpe_mm"]
    )


def test_fits_beat_the_regressor_and_only_better_ones_replace_them(course, filmed):
    joints, scene = filmed
    fits = fit_scene(scene, course.regressor, course)
    found = posed(course.mannequin, to_matrices(fits.poses), fits.shapes)[2]
    assert fits.good.all() and joint_errors(found[:, LIMB_JOINTS], joints[:, LIMB_JOINTS])["mpjpe_mm"] < 20
    keypoints = scene.subject.keypoints.copy()
    keypoints[1] += np.random.default_rng(0).normal(0, 60, keypoints[1].shape)
    worse = fit_scene(
        replace(scene, subject=replace(scene.subject, keypoints=keypoints)), course.regressor, course
    )
    assert worse.good.tolist() == [True, False, True]
    for best in fits.or_better(worse), Fits.missing(3).or_better(worse).or_better(fits):
        np.testing.assert_array_equal(best.poses[1], fits.poses[1])


def test_takes_and_photos_become_scenes_and_the_unusable_are_listed(course, filmed, tmp_path, caplog):
    takes, photos = tmp_path / "takes", tmp_path / "photos"
    write_take(takes / "a in millimetres", filmed[1], 3, 1000)
    write_take(takes / "b with one camera", filmed[1], 1)
    for made in takes / "c is empty", takes / "d has frames" / "cam", photos:
        made.mkdir(parents=True)
    shutil.copy(DEMO, takes / "d has frames" / "cam")
    shutil.copy(DEMO, photos / "person.png")
    Image.fromarray(np.pad(np.ones((688, 200), bool), [(40, 40), (156, 156)])).save(
        photos / "person_mask.png"
    )
    (photos / "broken.jpg").touch()
    with caplog.at_level(logging.WARNING):
        scenes = read_scenes([takes], [photos], course)
    assert [(len(s.cameras), bool(s.pictures.present.all())) for s in scenes] == [
        (3, False),
        (1, False),
        (1, True),
        (1, True),
    ]
    assert "c is empty" in caplog.text and "broken.jpg" in caplog.text
    assert all(fit_scene(scene, course.regressor, course).good.all() for scene in scenes)


def train(stage, assets, folder, output, *options):
    arguments = [stage, assets, "--looks", folder, "-o", output, "--batch", 16, "--device", "cpu", *options]
    assert main([*map(str, arguments)]) == 0
    return json.loads((output / "log.jsonl").read_text().splitlines()[-1])


def test_pretraining_lowers_the_error_and_leaves_weights_that_load(assets, folder, tmp_path):
    before = train("lift", assets, folder, tmp_path / "brief", "--steps", 1)
    after = train("lift", assets, folder, tmp_path, "--steps", 40, "--learning-rate", 0.02)
    assert (
        after["joints"] < 0.8 * before["joints"]
        and not load_learned(tmp_path).regressor.layers["whole"].any()
    )
    train("regressor", assets, folder, tmp_path, "--steps", 2)
    assert load_learned(tmp_path).regressor.layers["whole"].any()


def test_the_loop_resumes_exactly_and_a_bad_fit_teaches_nothing(assets, folder, tmp_path, monkeypatch):
    def run(name, *options):
        train("collaborate", assets, folder, tmp_path / name, "--steps", 3, "--save-every", 0, *options)
        return load_learned(tmp_path / name).regressor.fingerprint

    def stopping(task, batch, losses=loop.Collaboration.losses):
        assert batch[0] < 2
        return losses(task, batch)

    monkeypatch.setattr(Fits, "good", property(lambda fits: np.isfinite(fits.poses).all((1, 2))))
    whole = run("whole")
    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(loop.Collaboration, "losses", stopping)
        run("stopped")
    assert run("stopped") == whole
    monkeypatch.setattr(Fits, "good", property(lambda fits: fits.miss < 0))
    assert run("all bad") == run("without", "--no-smplify") != whole


def test_evaluation_takes_the_users_joints_and_the_held_out_looks(folder, filmed, tmp_path, capsys):
    write_take(tmp_path / "take", filmed[1], 2)
    assert main(["evaluate-fit", "--footage", str(tmp_path)]) == 1
    assert "truth.npz is missing" in capsys.readouterr().err
    joints = filmed[0][:1].repeat(3, 0)
    joints[1] = np.nan
    np.savez(tmp_path / "take" / "truth.npz", joints=joints)
    assert main(["evaluate-fit", "--footage", str(tmp_path)]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["2_views"]["pa_mpjpe_mm"] <= report["2_views"]["mpjpe_mm"] < 25
    assert report["2_views"]["mpjpe_mm"] < report["1_view"]["mpjpe_mm"] < 120
    assert main(["evaluate-regressor", str(folder)]) == 0
    assert json.loads(capsys.readouterr().out)["four_views_fitted"]["pa_mpjpe_mm"] > 0
