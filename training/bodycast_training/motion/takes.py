"""Films held-out people moving through held-out clips, as a user's cameras would."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from bodycast.body.kinematics import JOINT, UPRIGHT
from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.formats.calibration import write_calibration
from bodycast.motion.cameras import Camera
from bodycast_training.motion.retarget import LIMB_BONES
from bodycast_training.people.figure import Figure
from bodycast_training.people.library import split_clips
from bodycast_training.people.mocap import Clip, read_clip
from bodycast_training.people.skeleton import Skeleton
from bodycast_training.render.stage import Tableau, backdrop, looking_at
from bodycast_training.render.studio import Person, Studio
from bodycast_training.render.workers import studio_of
from bodycast_training.rotations import Z, tilt

FRAMES, VIEWS, SIZE = 60, 4, (1280, 720)


@dataclass(frozen=True, eq=False)
class Performance:
    """A person going through a clip, Y up."""

    person: Person
    skeleton: Skeleton
    poses: np.ndarray
    shifts: np.ndarray

    @staticmethod
    def of(person: Person, clip: Clip, frames: np.ndarray, yaw: float = 0) -> "Performance":
        """Centred on the origin, and turned by `yaw` degrees."""
        if (skeleton := person.figure.skeleton) is None:
            raise BodycastError("Filming needs rigged people.")
        hips, turn = clip.travel(frames) * skeleton.leg_length, tilt(0, yaw, 0)
        hips = (hips - hips.mean(0) * [1, 0, 1]) @ turn.T
        return Performance(person, skeleton, turn @ clip.poses(frames), hips - skeleton.joint("pelvis"))

    @property
    def joints(self) -> np.ndarray:
        """(F, 24, 3) with Z up. Only the limb joints mean the same on every rig, so the rest are NaN."""
        bones = np.array([self.skeleton.posed_joints(pose) for pose in self.poses]) + self.shifts[:, None]
        joints = np.full((len(bones), len(JOINT), 3), np.nan)
        joints[:, [*LIMB_BONES]] = bones[:, [*LIMB_BONES.values()]] @ UPRIGHT.T
        return joints

    def figure(self, frame: int) -> Figure:
        rest = self.person.figure
        vertices = self.skeleton.skin(rest.vertices, rest.weights, self.poses[frame]) + self.shifts[frame]
        return replace(rest, vertices=vertices.astype(np.float32))


def film_take(assets: tuple[Path, ...], seed: int, job: tuple[int, Path]) -> None:
    """Fill a folder with videos, calibration.toml and truth.npz, unless that is done already."""
    number, folder = job
    if (folder / "truth.npz").exists():
        return
    studio, rng = studio_of(assets), np.random.default_rng([seed, number, 2])
    person, clips = studio.cast(rng, held_out=True), split_clips(studio.library.clips)[1]
    if not clips:
        raise BodycastError("Filming needs BVH clips, of which some are held out.")
    clip = read_clip(clips[rng.integers(len(clips))])
    frames = np.arange(len(clip.frames))[rng.integers(max(len(clip.frames) - FRAMES, 1)) :][:FRAMES]
    performance = Performance.of(person, clip, frames)
    film(studio, [performance], ring(performance.joints, rng), 1 / clip.seconds_per_frame, folder, rng)
    with replacing(folder / "truth.npz") as scratch:
        np.savez(scratch, joints=performance.joints)


def film(
    studio: Studio,
    performances: Sequence[Performance],
    cameras: Sequence[Camera],
    fps: float,
    folder: Path,
    rng: np.random.Generator,
) -> None:
    """Write a video named after each camera, and calibration.toml."""
    place, light = rng.integers(1 << 30, size=2)
    behind = [backdrop(camera, studio, np.random.default_rng(place)) for camera in cameras]
    write_calibration(cameras, folder / "calibration.toml")
    with ExitStack() as files:
        videos = [files.enter_context(av.open(folder / f"{camera.name}.mp4", "w")) for camera in cameras]
        rate, options = Fraction(fps).limit_denominator(100), {"crf": "20", "preset": "veryfast"}
        streams = [
            video.add_stream("h264", rate, options, width=empty.shape[1], height=empty.shape[0])
            for video, empty in zip(videos, behind, strict=True)
        ]
        for frame in range(min(len(each.poses) for each in performances)):
            cast = [Tableau(each.figure(frame), each.person.garments, studio) for each in performances]
            places = np.array([each.shifts[frame] for each in performances]) @ UPRIGHT.T
            for camera, picture, video, stream in zip(cameras, behind, videos, streams, strict=True):
                for index in np.argsort(-camera.to_local(places)[:, 2]):
                    picture = cast[index].film(camera, picture, light, None)
                video.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        for video, stream in zip(videos, streams, strict=True):
            video.mux(stream.encode())


def ring(points: np.ndarray, rng: np.random.Generator) -> list[Camera]:
    """Cameras all round, each far enough to see every point."""
    points = points[np.isfinite(points[..., 0])]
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
