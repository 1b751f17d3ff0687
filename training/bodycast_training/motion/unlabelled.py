"""The user's takes and photos as scenes for the collaborative loop."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bodycast.detect.blazepose import BlazePose, Pose, load_blazepose
from bodycast.detect.crops import Pyramid, Region
from bodycast.detect.search import PERSON, find_people
from bodycast.detect.sightings import Sightings
from bodycast.downloads import blazepose_folder
from bodycast.errors import BodycastError
from bodycast.formats.pictures import read_mask, read_photo
from bodycast.motion.monocular import clear_frames, usual_camera
from bodycast.motion.people.association import find_subjects
from bodycast.motion.people.company import follow_people
from bodycast.motion.triangulation import robust_triangulation
from bodycast.motion.world import moved, stature
from bodycast_training import processes
from bodycast_training.motion.course import Course
from bodycast_training.motion.scenes import Pictures, Scene, separate_instants
from bodycast_training.motion.user_takes import Filmed, find_takes, watch_take
from bodycast_training.user_photos import Source, find_sources

INSTANTS = 40
"""The most that one person in one take gives."""


def read_scenes(takes: Sequence[Path], photos: Sequence[Path], course: Course) -> list[Scene]:
    """The processes share the work. What is unusable is skipped, with a warning that says why."""
    jobs = [(path, partial(take_scenes, path)) for path in find_takes(takes)]
    jobs += [(source.path, partial(photo_scenes, source)) for source in find_sources(photos)]
    found = {}
    for index in tqdm(range(processes.rank(), len(jobs), processes.count()), "Looking", mininterval=5):
        try:
            found[index] = jobs[index][1](course)
        except BodycastError as error:
            logging.getLogger(__name__).warning("Skipped %s: %s", jobs[index][0], error)
    found = {index: scenes for share in processes.gather(found) for index, scenes in share.items()}
    if jobs and not found:
        raise BodycastError("None of the takes and photos is usable.")
    return [scene for index in sorted(found) for scene in found[index]]


def photo_scenes(source: Source, course: Course) -> list[Scene]:
    rgb, model = read_photo(source.path).rgb, load_blazepose(blazepose_folder())
    if source.mask:
        poses = _masked(Pyramid(rgb), read_mask(source.mask, rgb.shape[:2]), model)
    else:
        poses = find_people(rgb, model)[:1]
    scenes = []
    for pose in (pose for pose in poses if pose.certainty > PERSON):
        keypoints, confidence = (part[None] for part in course.learned.reader(pose))
        view = Sightings(
            source.path, "blazepose", rgb.shape[1::-1], 1, None, np.zeros(1), keypoints, confidence
        )
        subject = separate_instants(keypoints[None], confidence[None])
        if clear_frames(subject).all():
            scenes.append(Scene([usual_camera(view)], subject, view.skeleton, Pictures.of([pose])))
    if not scenes:
        raise BodycastError("It shows nobody clearly.")
    return scenes


def _masked(picture: Pyramid, mask: np.ndarray, model: BlazePose) -> list[Pose]:
    """Two looks, the first at somebody who stands in the mask."""
    rows, columns = np.nonzero(mask)
    region = Region(columns.mean(), (rows.min() + rows.max()) / 2, 1.35 * (np.ptp(rows) + 1))
    return [model.pose(picture, model.pose(picture, region).whole_region)]


def take_scenes(folder: Path, course: Course) -> list[Scene]:
    """One for each person."""
    take = watch_take(folder, course.body, replace(course.learned, regressor=None))
    cameras, views, skeleton = take.cameras, take.views, take.views[0].skeleton
    alone = len(cameras) == 1
    subjects = (
        follow_people(cameras[0], views[0], take.fps) if alone else find_subjects(cameras, views, take.fps)
    )
    scenes: list[Scene] = []
    for subject in subjects:
        # The tracker keeps its crop for the rows that have a silhouette.
        kept = np.any([np.isin(subject.rows[:, v], [*view.silhouettes]) for v, view in enumerate(views)], 0)
        usable = np.flatnonzero(clear_frames(subject) & (kept | (not take.footage)))
        if not len(usable):
            continue
        if not (alone or scenes):  # the regressor answers in metres
            points, landmarks = robust_triangulation(cameras, subject)[0], course.landmarks[skeleton]
            scale = np.ptp(course.body.template[:, 1]) / stature(
                course.body, landmarks, points[:, landmarks.columns]
            )
            cameras = moved(
                cameras,
                10 ** round(np.log10(scale)) if take.units == "metres" else scale,
                np.eye(3),
                np.zeros(3),
            )
        subject = subject[usable[:: -(-len(usable) // INSTANTS)]]
        poses = [_look_again(take, v, subject.rows[:, v]) for v in range(len(take.footage))]
        shown = zip(*np.nonzero(subject.confidence.any(2)), strict=True)
        pictures = Pictures.of([poses[v].get(subject.rows[f, v]) if poses else None for f, v in shown])
        scenes.append(
            Scene(cameras, separate_instants(subject.keypoints, subject.confidence), skeleton, pictures)
        )
    if not scenes:
        raise BodycastError("Its cameras do not show anybody clearly, or not in the same place.")
    return scenes


def _look_again(take: Filmed, camera: int, rows: np.ndarray) -> dict[int, Pose]:
    """By row. The tracker does not keep the features, which are large."""
    silhouettes, model = take.views[camera].silhouettes, load_blazepose(blazepose_folder())
    wanted = {take.origins[silhouettes[row]]: row for row in rows if row in silhouettes}
    frames = zip(range(max(wanted, default=-1) + 1), take.footage[camera].frames(), strict=False)
    return {
        wanted[number]: model.pose(Pyramid(rgb), silhouettes[wanted[number]].region)
        for number, (_, rgb) in frames
        if number in wanted
    }
