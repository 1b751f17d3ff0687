"""CPU time of the fit alone, from four views of keypoints. Fails above 6 ms a frame with a calibration.

python tests/benchmarks/fit.py CLIP.bvh
"""

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from bodycast.body.kinematics import UPRIGHT
from bodycast.body.landmarks import bind
from bodycast.detect.sightings import Sightings
from bodycast.formats.bodies import read_body
from bodycast.formats.calibration import Calibration
from bodycast.motion.arranging import Shot
from bodycast.motion.capture import Wishes, capture
from bodycast.motion.weights import load_learned
from bodycast.progress import silent
from bodycast_training.motion.prior import clip_motion
from bodycast_training.motion.takes import ring
from bodycast_training.people.mocap import Clip

TARGET_MS = 6
threadpool_limits(1)  # as `bodycast.fit` does while it reads keypoints
body, learned, rng = read_body(), load_learned(), np.random.default_rng(0)
landmarks, shape = bind(body, "blazepose", learned.offsets, body), rng.normal(size=16)
motion = clip_motion(Clip(Path(sys.argv[1])), body)
points = landmarks.place(shape, *motion.pose(body.rest_joints(shape))) @ UPRIGHT.T
cameras, worst = ring(points, rng), 0.0
for count in 100, 10_000:
    there_and_back = np.resize(np.r_[: len(points), len(points) - 2 : 0 : -1], count)
    views = []
    for camera in cameras:
        keypoints = np.zeros((count, 33, 2))
        seen = camera.project(points[there_and_back])
        keypoints[:, landmarks.columns] = seen + 3 * rng.standard_t(4, seen.shape)
        facts = Path(camera.name), "blazepose", camera.size, count, None, np.arange(count)
        views.append(Sightings(*facts, keypoints, 0.8 * keypoints.any(-1)))
    for label, rig, known in (
        ("calibrated", Calibration(Path(), tuple(cameras), "metres"), cameras),
        ("uncalibrated", None, [None] * 4),
    ):
        start = time.process_time()
        regressed = [
            replace(v, regressed=learned.regressor(v.skeleton, v.keypoints, v.confidence)) for v in views
        ]
        shots = [Shot(view, None, view.size, camera) for view, camera in zip(regressed, known, strict=True)]
        take = capture(shots, rig, body, learned, Wishes(fps=30), silent)[0][0]
        spent = 1000 * (time.process_time() - start) / count
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        print(
            f"{label}, {len(take.frames)} of {count} frames: {spent:.1f} CPU ms a frame, peak {peak:.0f} MB"
        )
        worst = max(worst, spent * bool(rig))
sys.exit(worst > TARGET_MS)
