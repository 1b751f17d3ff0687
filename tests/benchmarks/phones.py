"""What having no calibration costs, and how far planted feet slide, on the films of `evaluate-fit`.

python tests/benchmarks/phones.py FILMS
"""

import sys
from pathlib import Path

import numpy as np
from scipy.ndimage import find_objects, label
from scipy.spatial.distance import pdist

import bodycast
from bodycast.body.kinematics import JOINT
from bodycast_training.motion.joint_errors import LIMB_JOINTS, joint_errors


def error(take, truth):
    """Millimetres after one similarity transform for the whole take."""
    found, true = (each[:, LIMB_JOINTS].reshape(1, -1, 3) for each in (take.joints, truth[take.frames]))
    return joint_errors(found, true)["pa_mpjpe_mm"]


def slides(take, truth):
    """Millimetres across each ankle's path, whenever the true one moves under 0.1 m/s for five frames."""
    for ankle in JOINT["left_ankle"], JOINT["right_ankle"]:
        speeds = np.linalg.norm(np.gradient(truth[take.frames, ankle], axis=0), axis=1) * take.fps
        for (frames,) in find_objects(label(speeds < 0.1)[0]):
            if frames.stop - frames.start >= 5:
                yield 1000 * pdist(take.joints[frames, ankle, :2]).max()


for count in 4, 3, 2:
    errors, slid, refused = [], [], 0
    for film in sorted(Path(sys.argv[1]).iterdir()):
        videos, truth = sorted(film.glob("*.mp4"))[:count], np.load(film / "truth.npz")["joints"]
        try:
            takes = [bodycast.fit(videos, calibration=rig) for rig in (film / "calibration.toml", None)]
        except bodycast.BodycastError as cause:
            print(cause)
            refused += 1
            continue
        errors.append([error(take, truth) for take in takes])
        slid += slides(takes[1], truth)
    (known, found), worst = np.mean(errors, 0), np.diff(errors).max()
    print(
        f"{count} cameras: {known:.1f} mm calibrated, {found:.1f} not, worst {worst:+.1f}; {refused} refused"
    )
    print(f"  {len(slid)} contacts slide {np.mean(slid):.1f} mm, {np.mean(np.less(slid, 10)):.0%} under 10")
