"""Joint errors of the whole product, from videos to takes, beside plain triangulation of its keypoints."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.detect.skeletons import LIMBS, indices
from bodycast.formats.bodies import read_body
from bodycast.formats.calibration import match_cameras, read_calibration
from bodycast.motion.association import find_subjects
from bodycast.motion.pipeline import fit_takes
from bodycast.motion.recording import Recording
from bodycast.motion.triangulation import robust_triangulation
from bodycast.motion.weights import Learned, load_learned
from bodycast.progress import silent
from bodycast_training.generate import render_all
from bodycast_training.motion.takes import film_take

_JOINTS = [JOINT[name] for name in LIMBS]
_RIGS = {"4_views": [0, 1, 2, 3], "3_views": [0, 1, 2], "2_views": [0, 1]}


def evaluate_fit(
    assets: Sequence[Path], output: Path, count: int, seed: int, weights: Path | None, workers: int | None
) -> dict[str, dict[str, float]]:
    """Means over the takes, in millimetres, of the 12 limb joints with no alignment."""
    folders = [output / f"{number:03}-seed{seed}" for number in range(count)]
    render_all(partial(film_take, tuple(assets), seed), list(enumerate(folders)), workers)
    learned = load_learned(weights)
    rows = [_errors(folder, learned) for folder in folders]
    return {
        rig: {name: round(float(np.mean([row[rig][name] for row in rows])), 1) for name in rows[0][rig]}
        for rig in _RIGS
    }


def _errors(folder: Path, learned: Learned) -> dict[str, dict[str, float]]:
    recording, truth = Recording.open(sorted(folder.glob("*.mp4"))), np.load(folder / "truth.npz")["joints"]
    rig = match_cameras(read_calibration(folder / "calibration.toml"), recording.paths, recording.sizes(None))
    seen, fps = recording.sightings(None, learned.reader, silent), recording.fps or 30
    errors = {}
    for name, chosen in _RIGS.items():
        cameras, views = [rig[view] for view in chosen], [seen[view] for view in chosen]
        take, subject = (
            fit_takes(cameras, views, fps, read_body(), learned)[0],
            find_subjects(cameras, views, fps)[0],
        )
        points = robust_triangulation(cameras, subject)[0][:, indices("blazepose", LIMBS)]
        errors[name] = {
            "fit_mm": 1000 * np.linalg.norm(take.joints - truth[take.frames], axis=2)[:, _JOINTS].mean(),
            "triangulation_mm": 1000
            * np.nanmean(np.linalg.norm(points - truth[subject.frames][:, _JOINTS], axis=2)),
            "frames_fitted_percent": 100 * len(take.frames) / len(truth),
        }
    return errors
