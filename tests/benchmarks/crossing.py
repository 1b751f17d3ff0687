"""Three held-out people walk across each other's paths, and are fitted from the videos.

python tests/benchmarks/crossing.py FOLDER ASSETS WALK.bvh
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import bodycast
from bodycast_training.motion.takes import Performance, film, ring
from bodycast_training.people.mocap import read_clip
from bodycast_training.render.workers import studio_of
from bodycast_training.rotations import X, tilt

folder, assets, walk = map(Path, sys.argv[1:])
studio, clip, rng = studio_of((assets,)), read_clip(walk), np.random.default_rng(0)
walkers = []
for yaw in 0, 120, 240:
    walker = Performance.of(studio.cast(rng, held_out=True), clip, np.arange(len(clip.frames))[:80], yaw)
    walkers.append(replace(walker, shifts=walker.shifts + 0.45 * tilt(0, yaw, 0) @ X))
truth = np.array([walker.joints for walker in walkers])
if not folder.exists():
    film(studio, walkers, ring(truth, rng), 1 / clip.seconds_per_frame, folder, rng)

videos, options = sorted(folder.glob("cam*.mp4")), {"people": "all", "overlay": folder / "overlay.mp4"}
for take in bodycast.fit(videos, calibration=folder / "calibration.toml", **options):
    errors = np.nanmean(np.linalg.norm(take.joints - truth[:, take.frames], axis=3), 2)
    frames = np.bincount(errors.argmin(0), minlength=len(truth))
    print(f"frames nearest to each walker: {frames}, error {1000 * errors[frames.argmax()].mean():.0f} mm")
