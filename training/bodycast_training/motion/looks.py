"""Shows the landmark model people whose joints are known, and records what it says."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from bodycast.body.kinematics import UPRIGHT
from bodycast.detect.blazepose import load_blazepose
from bodycast.detect.crops import Pyramid, Region
from bodycast.downloads import blazepose_folder
from bodycast.formats.atomic import replacing
from bodycast.motion.cameras import Camera
from bodycast_training.chance import log_uniform, pick
from bodycast_training.people.figure import Figure
from bodycast_training.people.library import Library, split_clips
from bodycast_training.people.posing import pose_from
from bodycast_training.people.skeleton import BONE, bones, t_pose
from bodycast_training.people.tailoring import share
from bodycast_training.render.stage import Tableau, backdrop, looking_at
from bodycast_training.render.workers import render_all, studio_of
from bodycast_training.rotations import tilt

POSES, VIEWS = 10, 4
"""Per person, and per pose."""
_BULKY = "mask_logits", "features"
_BONES = [bone for bone in BONE.values() if bone not in bones("finger")]


def nose_tip(vertices: np.ndarray, head: np.ndarray) -> np.ndarray:
    """The foremost point of the lower face, for an upright body and a mask of its head's vertices."""
    middle = vertices[head & (np.abs(vertices[:, 0]) < 0.01)]
    face = middle[middle[:, 1] < vertices[head, 1].max() - 0.4 * np.ptp(vertices[head, 1])]
    return face[face[:, 2].argmax()]


def collect_looks(
    assets: Sequence[Path], folder: Path, people: int, seed: int, workers: int | None
) -> list[dict[str, np.ndarray]]:
    """Those for training and those of held-out people, as arrays with a row for each look.

    Truth is in the camera's axes, and the head's entry in "joints" is the tip of the nose.
    What `folder` already holds is not rendered again.
    """
    counts = people, people // 10 * Library(assets).has_held_out
    jobs = sorted((number, held_out) for held_out in (False, True) for number in range(counts[held_out]))
    render_all(partial(_write_looks, tuple(assets), folder, seed), jobs, workers)
    return [read_looks([_path(folder, seed, *job) for job in jobs if job[1] == kind]) for kind in (0, 1)]


def read_looks(paths: Sequence[Path]) -> dict[str, np.ndarray]:
    files = [dict(np.load(path)) for path in paths if path.exists()]
    looks = {name: np.concatenate([file[name] for file in files]) for name in (files[0] if files else ())}
    nearest = np.searchsorted(_BONES, range(len(BONE)), side="right") - 1
    return looks | {name: looks[name][:, nearest] for name in ("joints", "rotations") if name in looks}


def _path(folder: Path, seed: int, number: int, held_out: bool) -> Path:
    return folder / f"{'validation' if held_out else 'training'}-{number:05}-seed{seed}.npz"


def _write_looks(assets: tuple[Path, ...], folder: Path, seed: int, job: tuple[int, bool]) -> None:
    number, held_out = job
    if (path := _path(folder, seed, *job)).exists():
        return
    studio = studio_of(assets)
    rng = np.random.default_rng([seed, number, held_out])
    person = studio.cast(rng, held_out)
    skeleton = person.figure.skeleton
    if skeleton is None:
        return
    model, clips = load_blazepose(blazepose_folder()), split_clips(studio.library.clips)[held_out]
    upright = skeleton.skin(person.figure.vertices, person.figure.weights, t_pose())
    nose = nose_tip(upright, share(person.figure, "head") > 0.9) - skeleton.joint("head")
    rows = []
    for _ in range(POSES):
        source = pick(rng, {"standing": 15, "sitting": 5, "clip": 80 * bool(clips)})
        figure, pose = pose_from(source, person.figure, clips, rng)
        tableau = Tableau(figure, person.garments, studio)
        joints = skeleton.posed_joints(pose)
        joints[BONE["head"]] += pose[BONE["head"]] @ nose
        for _ in range(VIEWS):
            camera = _random_camera(joints[0] @ UPRIGHT.T, person.figure.height, rng)
            paint = int(rng.integers(1 << 30)) if rng.random() < 0.65 else None
            frame = tableau.film(camera, backdrop(camera, studio, rng), int(rng.integers(1 << 30)), paint)
            region = _region(camera, figure, joints, rng)
            seen = asdict(model.pose(Pyramid(_degraded(frame, rng)), region))
            seen |= {name: [*seen[name].values()] for name in ("region", "next_region")}
            seen["mask_logits"] = cv2.resize(seen["mask_logits"], (64, 64), interpolation=cv2.INTER_AREA)
            truth = {
                "joints": camera.to_local(joints[_BONES] @ UPRIGHT.T),
                "rotations": camera.rotation @ UPRIGHT @ pose[_BONES],
                "matrix": camera.matrix,
                "height": person.figure.height,
            }
            rows.append(seen | truth)
    arrays = {
        name: np.array([row[name] for row in rows], "f2" if name in _BULKY else "f4") for name in rows[0]
    }
    with replacing(path) as scratch:
        np.savez(scratch, **arrays)  # type: ignore[arg-type]


def _random_camera(hips: np.ndarray, height: float, rng: np.random.Generator) -> Camera:
    distance, side = log_uniform(rng, 2.2, 7), 2 * int(rng.uniform(130, 260))
    rise = np.clip(rng.normal(10, 12), -np.degrees(0.7 * hips[2] / distance), 45)
    eye = hips + UPRIGHT @ tilt(-rise, rng.uniform(0, 360), 0)[:, 2] * distance
    lift = rng.uniform(0.2, 0.5) * height * (rng.random() < 0.08)  # cuts the legs off
    return looking_at("", eye, hips + np.array([0, 0, lift]), side * distance / height / 1.4, (side, side))


def _region(camera: Camera, figure: Figure, joints: np.ndarray, rng: np.random.Generator) -> Region:
    """About where a tracker would look."""
    hips, neck = camera.project(joints[[0, BONE["neck"]]] @ UPRIGHT.T)
    reach = np.linalg.norm(camera.project(figure.vertices[::20] @ UPRIGHT.T) - hips, axis=1).max()
    tip = hips + (neck - hips) / np.linalg.norm(neck - hips) * reach * rng.normal(1, 0.04)
    return Region.around(*(np.array([hips, tip]) + rng.normal(0, 0.02 * reach, (2, 2))))


def _degraded(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    blurred = cv2.GaussianBlur(frame, (0, 0), 0.3 + 1.2 * rng.random() ** 3)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 98))]
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", blurred, quality)[1], cv2.IMREAD_COLOR))
