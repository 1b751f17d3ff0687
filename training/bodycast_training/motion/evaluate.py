"""Joint errors of the whole product, from videos to takes, and of the regressor by itself."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from bodycast.body.kinematics import JOINT, JOINT_NAMES
from bodycast.body.model import Body
from bodycast.detect.skeletons import indices
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.motion.monocular import fit_single
from bodycast.motion.multiview import fit_takes
from bodycast.motion.people.association import find_subjects
from bodycast.motion.triangulation import robust_triangulation
from bodycast.motion.weights import Learned, load_learned
from bodycast_training.motion.course import Course
from bodycast_training.motion.exam import fitted_errors, regressed_errors
from bodycast_training.motion.joint_errors import LIMB_JOINTS, joint_errors
from bodycast_training.motion.takes import film_take
from bodycast_training.motion.user_takes import TRUTH, watch_take
from bodycast_training.render.workers import render_all

Report = dict[str, dict[str, float]]


def film_takes(
    assets: Sequence[Path], output: Path | None, count: int, seed: int, workers: int | None
) -> list[Path]:
    """Folders with films of held-out people. None without assets."""
    if not assets:
        return []
    if output is None:
        raise BodycastError("Name a folder for the films with -o.")
    folders = [output / f"{number:03}-seed{seed}" for number in range(count)]
    render_all(partial(film_take, tuple(assets), seed), list(enumerate(folders)), workers)
    return folders


def evaluate_fit(takes: Sequence[Path], weights: Path | None, body_file: Path | None = None) -> Report:
    """Means over the takes, in millimetres, for the 12 limb joints, with all cameras and the first few."""
    if not takes:
        raise BodycastError("There is nothing to measure: give asset folders, or --footage.")
    learned, body, truths = load_learned(weights), read_body(body_file), [_truth(take) for take in takes]
    rows = [_errors(take, truth, body, learned) for take, truth in zip(takes, truths, strict=True)]
    rigs = {rig: [row[rig] for row in rows if rig in row] for each in rows for rig in each}
    return _rounded(
        {rig: {name: np.mean([row[name] for row in own]) for name in own[0]} for rig, own in rigs.items()}
    )


def evaluate_regressor(looks: Path, weights: Path | None, body_file: Path | None = None) -> Report:
    course = Course.open(looks, weights, body_file)
    if not course.held_out:
        raise BodycastError(f"{looks} holds no renders of held-out people.")
    renders = course.read(course.held_out)
    return _rounded(
        regressed_errors(course.regressor, renders, course.mannequin) | fitted_errors(renders, course)
    )


def _rounded(report: dict[str, dict]) -> Report:
    return {
        case: {name: round(float(value), 1) for name, value in row.items()} for case, row in report.items()
    }


def _truth(folder: Path) -> np.ndarray:
    """(F, 12, 3)."""
    try:
        with (folder / TRUTH).open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            joints = saved["joints"].astype(float)
    except (OSError, KeyError, ValueError, BadZipFile) as error:
        raise BodycastError(
            f"{folder / TRUTH} is missing, or is not an .npz with the array `joints`."
        ) from error
    if joints.shape[1:] != (len(JOINT), 3):
        raise BodycastError(f"The joints in {folder / TRUTH} are {joints.shape}, not (frames, 24, 3).")
    return joints[:, LIMB_JOINTS]


def _errors(folder: Path, truth: np.ndarray, body: Body, learned: Learned) -> Report:
    filmed, errors = watch_take(folder, body, learned), {}
    known = np.flatnonzero(np.isfinite(truth).all((1, 2)))
    fewer = [count for count in (3, 2, 1) if count < len(filmed.views) and (count > 1 or learned.regressor)]
    for count in len(filmed.views), *fewer:
        cameras, views = filmed.cameras[:count], filmed.views[:count]
        if count == 1:
            take = fit_single(views[0], cameras[0], filmed.fps, body, learned)[0]
        else:
            take = fit_takes(cameras, views, filmed.fps, body, learned, filmed.units)[0]
        if not (both := np.isin(take.frames, known)).any():
            raise BodycastError(f"{folder / TRUTH} has all 12 limb joints in none of the fitted frames.")
        # The fit may choose another world, but the first camera's axes are the same in both.
        found = take.cameras[0].to_local(take.joints[both][:, LIMB_JOINTS])
        true = cameras[0].to_local(truth[take.frames[both]])
        row = {"fit_mm": 1000 * np.linalg.norm(found - true, axis=2).mean(), **joint_errors(found, true)}
        if count > 1:
            subject = find_subjects(cameras, views, filmed.fps)[0]
            subject = subject[np.isin(subject.frames, known)]
            columns = indices(views[0].skeleton, [JOINT_NAMES[joint] for joint in LIMB_JOINTS])
            misses = robust_triangulation(cameras, subject)[0][:, columns] - truth[subject.frames]
            row["triangulation_mm"] = 1000 * np.nanmean(np.linalg.norm(misses, axis=2))
        errors[f"{count}_view{'s' * (count > 1)}"] = row | {
            "frames_fitted_percent": 100 * both.sum() / len(known)
        }
    return errors
