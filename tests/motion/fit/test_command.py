"""`bodycast fit` as a user runs it. `demo/` has the true cameras and joints of the demo's rendered clips."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import bodycast
from bodycast.cli import main
from bodycast.demo import CLIPS
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.formats.calibration import Calibration, read_calibration
from bodycast.formats.footage import open_footage
from bodycast.motion.arranging import Shot
from bodycast.motion.capture import Wishes, capture
from bodycast.motion.smplify.start import align
from bodycast.motion.weights import load_learned
from bodycast.progress import silent

TRUE_CAMERAS = Path(__file__).with_name("demo") / "cameras.toml"
TRUE_JOINTS = np.load(TRUE_CAMERAS.with_name("joints.npy")).astype(float)
STARTS = np.array([0, 6, 10]) / 30


def error(take, aligned=False):
    truth = TRUE_JOINTS[take.frames]
    known = np.isfinite(truth[..., 0])
    found, truth = take.joints[known], truth[known]
    if aligned:
        found = found * truth.var(0).sum() ** 0.5 / found.var(0).sum() ** 0.5
        turn, shift = align(found, truth[None], np.ones((1, len(truth))))
        found = found @ turn[0].T + shift
    return np.linalg.norm(found - truth, axis=1).mean()


@pytest.mark.usefixtures("demo_files")
def test_videos_are_fitted_within_3_cm_and_the_second_time_without_the_detector(monkeypatch):
    monkeypatch.setenv("BODYCAST_MODELS", "nowhere")
    take = bodycast.fit(CLIPS, calibration=TRUE_CAMERAS)
    np.testing.assert_allclose(take.offsets, STARTS, atol=1 / 30)
    assert len(take.frames) >= 55 and error(take) < 0.03


def test_without_a_calibration_the_cameras_are_found_and_serve_a_later_take(demo_files, tmp_path):
    take = bodycast.fit(CLIPS)
    assert error(take, aligned=True) < 0.035
    soles = [take.vertices(index)[:, 2].min() for index in range(0, len(take.frames), 6)]
    assert abs(np.median(soles)) < 0.02 and np.ptp(soles) < 0.08
    again = bodycast.fit(CLIPS, tmp_path / "again.bvh", calibration=demo_files[4])
    assert np.linalg.norm(again.joints - take.joints, axis=2).mean() < 0.005
    assert [path.name for path in tmp_path.iterdir()] == ["again.bvh"]


def test_the_overlay_shows_a_body_in_every_view(demo_files):
    frames = [rgb for _, rgb in open_footage(demo_files[3]).frames()]
    assert len(frames) >= 55
    red, green, blue = np.moveaxis(frames[30].astype(int), 2, 0)
    tinted = ((blue > red + 50) & (blue > green + 15) & (green < 190)).astype(np.uint8)
    areas = cv2.connectedComponentsWithStats(tinted)[2][1:, cv2.CC_STAT_AREA]
    assert (areas > 1000).sum() >= 3


@pytest.mark.usefixtures("demo_files")
def test_the_frame_range_and_the_smoothing_are_obeyed():
    def roughness(smoothing):
        take = bodycast.fit(CLIPS, calibration=TRUE_CAMERAS, frames=(15, 44), smoothing=smoothing)
        assert take.frames.tolist() == list(range(15, 45))
        return np.linalg.norm(np.diff(take.joints, 3, axis=0), axis=2).mean()

    assert roughness(0) > 1.1 * roughness(1) > 1.3 * roughness(20)


def test_keypoint_files_are_fitted_without_slow_imports_and_residuals_printed(act, tmp_path):
    known = act(10)
    folders, rig = known.write(tmp_path)
    slow = {"torch", "ai_edge_litert", "av", "PIL", "scipy.signal", "scipy.spatial", "scipy.sparse"}
    script = f"import sys; from bodycast.cli import main; sys.exit(main() or {slow} & {{*sys.modules}} or 0)"
    options = ["--calibration", rig, "-o", tmp_path / "take.npz", "--people", "all", "--fps", "30"]
    result = subprocess.run(
        [sys.executable, "-c", script, "fit", *folders, *options], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "take_1.npz: 10 frames at 30 fps" in result.stdout and "cam4: median residual" in result.stdout
    assert np.linalg.norm(np.load(tmp_path / "take_1.npz")["joints"] - known.joints, axis=2).mean() < 0.02


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["cam9"], "cam9 does not exist"),
        ([str(CLIPS[0])], "give footage for every camera"),
        (["--height", "175"], "metres"),
        (["--height", "1.0"], "correct one of them"),
        (["--fps", "0"], "frame rate"),
        (["--people", "2"], "no person 2"),
        (["--frames", "50-"], "not in that range"),
        (["--smoothing", "-1"], "smoothing"),
        (["--skeleton", "body25"], "body25"),
        (["--overlay", "over.mp4"], "only keypoints"),
        (["--save-calibration", "rig.toml"], "one of the inputs"),
        (["--weights", "."], "motion.safetensors"),
    ],
)
def test_a_failure_is_a_sentence_and_keeps_the_old_output(act, tmp_path, monkeypatch, capsys, options, cause):
    act(3).write(tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("take.npz").write_text("old")
    assert main(["fit", "-o", "take.npz", "--calibration", "rig.toml", "cam1", "cam2", "cam3", *options]) == 1
    assert cause in capsys.readouterr().err
    assert Path("take.npz").read_text() == "old"


def test_the_written_cameras_name_a_view_that_was_left_out(act, tmp_path):
    folders, rig = act(10).write(tmp_path)
    for file in folders[0].iterdir():
        file.write_text('{"people": []}')
    size = read_calibration(rig).cameras[0].size
    bodycast.fit(folders, tmp_path / "take.npz", fps=30, image_size=size)
    written = read_calibration(tmp_path / "take_cameras.toml")
    assert [camera.name for camera in written.cameras] == ["cam2", "cam3", "cam4"]
    assert list(written.unusable) == ["cam1"]


def test_real_keypoints_with_a_bystander(shared_data):
    folder = shared_data / "footage" / "balance"
    cameras = sorted((folder / "openpose_body25b").iterdir())
    take = bodycast.fit(cameras, calibration=folder / "Calib.qca.txt", fps=60)
    assert len(take.frames) == 100 and np.median(take.residuals) < 14
    assert 1.65 < take.height < 1.8


def test_a_camera_that_moves_is_named_and_left_out(act, caplog):
    known = act(10)
    views = [replace(view, camera_moves=view.path.name == "cam1") for view in known.views()]
    shots = [Shot(view, None, None, camera) for view, camera in zip(views, known.cameras, strict=True)]
    rest = Calibration(Path(), tuple(known.cameras), "metres"), read_body(), load_learned(), Wishes(), silent
    (take,), _ = capture(shots, *rest)
    assert "The camera moves in cam1, so it was left out" in caplog.text
    assert [camera.name for camera in take.cameras] == ["cam2", "cam3", "cam4"]
    assert known.errors(take).mean() < 0.015
    with pytest.raises(BodycastError, match="moves in cam1, which leaves fewer than two"):
        capture(shots[:2], *rest)
