"""Films held-out people moving through held-out clips, as a user's cameras would."""

from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from bodycast.body.kinematics import JOINT, UPRIGHT
from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.formats.calibration import write_calibration
from bodycast.motion.cameras import Camera
from bodycast_training.generate import studio_of
from bodycast_training.motion.retarget import LIMB_BONES
from bodycast_training.people.library import split_clips
from bodycast_training.people.mocap import read_clip
from bodycast_training.render.stage import Tableau, backdrop, looking_at
from bodycast_training.vectors import Z

FRAMES, VIEWS, SIZE = 60, 4, (1280, 720)


def film_take(assets: tuple[Path, ...], seed: int, job: tuple[int, Path]) -> None:
    """Fill a folder with videos, calibration.toml and truth.npz, unless that is done already."""
    number, folder = job
    if (folder / "truth.npz").exists():
        return
    studio, rng = studio_of(assets), np.random.default_rng([seed, number, 2])
    person, clips = studio.cast(rng, held_out=True), split_clips(studio.library.clips)[1]
    figure, skeleton = person.figure, person.figure.skeleton
    if skeleton is None or not clips:
        raise BodycastError("Filming needs rigged people, and BVH clips of which some are held out.")
    clip = read_clip(clips[rng.integers(len(clips))])
    frames = np.arange(len(clip.frames))[rng.integers(max(len(clip.frames) - FRAMES, 1)) :][:FRAMES]
    poses, hips = clip.poses(frames), clip.travel(frames) * skeleton.leg_length
    shifts = hips - skeleton.joint("pelvis") - hips.mean(0) * [1, 0, 1]
    joints = (np.array([skeleton.posed_joints(pose) for pose in poses]) + shifts[:, None]) @ UPRIGHT.T
    cameras = _ring(joints.reshape(-1, 3), rng)
    place, light = rng.integers(1 << 30, size=2)
    behind = [backdrop(camera, studio, np.random.default_rng(place)) for camera in cameras]

    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        videos = [files.enter_context(av.open(folder / f"{camera.name}.mp4", "w")) for camera in cameras]
        rate = Fraction(1 / clip.seconds_per_frame).limit_denominator(100)
        options = {"crf": "20", "preset": "veryfast"}
        streams = [video.add_stream("h264", rate, options, width=SIZE[0], height=SIZE[1]) for video in videos]
        for pose, shift in zip(poses, shifts, strict=True):
            vertices = (skeleton.skin(figure.vertices, figure.weights, pose) + shift).astype(np.float32)
            tableau = Tableau(replace(figure, vertices=vertices), person.garments, studio)
            for camera, empty, video, stream in zip(cameras, behind, videos, streams, strict=True):
                video.mux(stream.encode(av.VideoFrame.from_ndarray(tableau.film(camera, empty, light, None))))
        for video, stream in zip(videos, streams, strict=True):
            video.mux(stream.encode())
    write_calibration(cameras, folder / "calibration.toml")
    truth = np.full((len(frames), len(JOINT), 3), np.nan)
    truth[:, [*LIMB_BONES]] = joints[:, [*LIMB_BONES.values()]]
    with replacing(folder / "truth.npz") as scratch:
        np.savez(scratch, joints=truth)


def _ring(points: np.ndarray, rng: np.random.Generator) -> list[Camera]:
    """Cameras all round, each far enough to see every point."""
    middle = (points.min(0) + points.max(0)) / 2
    reach = np.linalg.norm((points - middle)[:, :2], axis=1).max()
    cameras = []
    for view, angle in enumerate(rng.uniform(0, 7) + np.arange(VIEWS) * 2 * np.pi / VIEWS):
        angle += rng.normal(0, 0.2)
        distance = rng.uniform(2.6, 3.6) + reach
        eye = (
            middle * [1, 1, 0]
            + distance * np.array([np.cos(angle), np.sin(angle), 0])
            + rng.uniform(1, 2.4) * Z
        )
        camera = looking_at(f"cam{view + 1:02}", eye, middle, rng.uniform(800, 1000), SIZE)
        cameras.append(replace(camera, distortion=np.pad([rng.uniform(-0.08, 0)], (0, 7))))
    return cameras
