"""The user's photos and footage, seeded stand-ins for those not given, and other sizes of both."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from bodycast.body.kinematics import forward
from bodycast.body.landmarks import bind
from bodycast.formats.bodies import read_body
from bodycast.formats.calibration import match_cameras, read_calibration, write_calibration
from bodycast.formats.footage import open_footage
from bodycast.formats.pictures import read_photo
from bodycast.motion.cameras import Camera
from bodycast.motion.weights import load_learned
from bodycast_training import starter
from bodycast_training.motion.takes import Performance, film
from bodycast_training.people.mocap import read_clip
from bodycast_training.render.stage import Tableau, backdrop, looking_at
from bodycast_training.render.workers import studio_of

FPS = 60


@dataclass(frozen=True)
class Shoot:
    cameras: list[Path]
    calibration: Path

    def matched(self) -> list[Camera]:
        return match_cameras(read_calibration(self.calibration), self.cameras, [None] * len(self.cameras))


@dataclass
class Inputs:
    """What is not given is made in `folder` when a job first asks for it."""

    folder: Path
    device: str
    seed: int
    large: bool
    """Whether to run the cases of ten times the usual size."""
    given_photos: list[Path] | None
    given_videos: Shoot | None
    given_keypoints: Shoot | None
    given_assets: Path | None
    pose2sim: Path | None

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @cached_property
    def assets(self) -> Path:
        return self.given_assets or self._starters

    @cached_property
    def _starters(self) -> Path:
        starter.write_assets(self.folder / "assets")
        return self.folder / "assets"

    @cached_property
    def photos(self) -> list[Path]:
        if self.given_photos:
            return self.given_photos
        studio, rng = studio_of((self._starters,)), np.random.default_rng(self.seed)
        camera = looking_at("photo", np.array([0, -3, 1.2]), np.array([0, 0, 0.9]), 1700, (1080, 1440))
        paths = [self.folder / f"render{number}.jpg" for number in range(3)]
        for path in paths:
            acting = self._performance(rng, 1)
            tableau = Tableau(acting.figure(0), acting.person.garments, studio)
            Image.fromarray(tableau.film(camera, backdrop(camera, studio, rng), self.seed, self.seed)).save(
                path
            )
        return paths

    @cached_property
    def videos(self) -> Shoot:
        if self.given_videos:
            return self.given_videos
        folder, rng = self.folder / "film", np.random.default_rng(self.seed)
        film(studio_of((self._starters,)), [self._performance(rng, FPS)], _ring(4, rng), FPS, folder, rng)
        return Shoot(sorted(folder.glob("*.mp4")), folder / "calibration.toml")

    def _performance(self, rng: np.random.Generator, frames: int) -> Performance:
        studio = studio_of((self._starters,))
        clip = read_clip(studio.library.clips[rng.integers(len(studio.library.clips))])
        acting = Performance.of(studio.cast(rng, held_out=True), clip, np.arange(frames))
        return replace(acting, shifts=acting.shifts - [0, acting.figure(0).vertices[:, 1].min(), 0])

    def keypoints(self, frames: int, views: int = 4) -> Shoot:
        """OpenPose's JSON of somebody who sways and circles, with heavy-tailed noise of 3 pixels."""
        folder, rng = self.folder / f"keypoints-{frames}-{views}", np.random.default_rng(self.seed)
        body, seconds = read_body(), np.arange(frames) / FPS
        shape, poses = 0.7 * rng.standard_normal(body.shape_dirs.shape[2]), starter.swaying(seconds, rng)
        cameras = _ring(views, rng)
        shoot = Shoot([folder / camera.name for camera in cameras], folder / "calibration.toml")
        if not folder.exists():
            circle = 0.8 * np.column_stack([np.cos(seconds), np.sin(seconds), 0 * seconds])
            landmarks = bind(body, "body25b", load_learned().offsets, body)
            points = landmarks.place(shape, *forward(body.rest_joints(shape), poses, circle))
            points[..., 2] -= points[..., 2].min(1, keepdims=True)
            write_calibration(cameras, shoot.calibration)
            for camera, path in zip(cameras, shoot.cameras, strict=True):
                rows = np.zeros((frames, 25, 3))
                rows[:, landmarks.columns, :2] = camera.project(points) + 3 * rng.standard_t(
                    4, (*points.shape[:2], 2)
                )
                rows[:, landmarks.columns, 2] = rng.uniform(0.6, 0.95, points.shape[:2])
                rows[:, 17] = rows[:, 5:7].mean(1)  # the neck, which only Pose2Sim uses
                path.mkdir()
                for frame, row in enumerate(rows.reshape(frames, -1).round(3).tolist()):
                    text = json.dumps({"version": 1.3, "people": [{"pose_keypoints_2d": row}]})
                    (path / f"{path.name}_{frame:06}.json").write_text(text)
        return shoot

    def resized(self, photo: Path, times: float) -> Path:
        """With `times` as many pixels."""
        picture, path = Image.fromarray(read_photo(photo).rgb), self.folder / f"{photo.stem}-x{times}.jpg"
        picture.resize([round(side * times**0.5) for side in picture.size]).save(path, quality=95)
        return path

    def there_and_back(self, videos: list[Path]) -> list[Path]:
        """Up to 100 frames, forwards and then backwards, which can be repeated without a jump."""
        (folder := self.folder / "there-and-back").mkdir()
        for video in videos:
            footage = open_footage(video)
            pictures = [
                av.VideoFrame.from_ndarray(rgb).reformat(format="yuv420p")
                for _, rgb in islice(footage.frames(), 100)
            ]
            with av.open(folder / f"{video.stem}.mp4", "w") as target:
                size = {"width": pictures[0].width, "height": pictures[0].height}
                stream = target.add_stream("h264", round(footage.fps), {"preset": "veryfast"}, **size)
                for number, picture in enumerate(pictures + pictures[::-1]):
                    picture.pts = number
                    target.mux(stream.encode(picture))
                target.mux(stream.encode())
        return [folder / f"{video.stem}.mp4" for video in videos]

    def recut(self, videos: list[Path], frames: int) -> list[Path]:
        """Each video's own packets, cut short or played over and over, so that decoding costs the same."""
        (folder := self.folder / f"videos-{frames}").mkdir()
        for video in videos:
            with av.open(video) as source, av.open(folder / video.name, "w") as target:
                stream = target.add_stream_from_template(source.streams.video[0])
                packets = [packet for packet in source.demux(video=0) if packet.size]
                length = sum(packet.duration for packet in packets)
                for number in range(frames):
                    packet, shift = packets[number % len(packets)], number // len(packets) * length
                    copy = av.Packet(bytes(packet))
                    copy.pts, copy.dts = packet.pts + shift, packet.dts + shift
                    copy.time_base, copy.duration = packet.time_base, packet.duration
                    copy.stream, copy.is_keyframe = stream, packet.is_keyframe
                    target.mux(copy)
        return [folder / video.name for video in videos]


def _ring(count: int, rng: np.random.Generator) -> list[Camera]:
    angles = 2 * np.pi * np.arange(count) / max(count, 4) + rng.normal(0, 0.1, count)
    eyes = np.column_stack([4 * np.cos(angles), 4 * np.sin(angles), rng.uniform(1, 2.2, count)])
    target, size = np.array([0, 0, 0.9]), (1920, 1080)
    return [looking_at(f"cam{number:02}", eye, target, 1400, size) for number, eye in enumerate(eyes, 1)]
