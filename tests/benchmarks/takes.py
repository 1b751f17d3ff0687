"""CPU seconds to write a take of 10,000 frames, and to bring one of 3,000 into Blender."""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

from bodycast.formats.bodies import read_body
from bodycast.formats.takes import write_take
from bodycast.formats.takes.staging import scene_arrays
from bodycast.motion.cameras import Camera
from bodycast.motion.take import Take

sys.path.append(str(Path(__file__).parents[2]))
from blender_addon.take import add_take


def waving(body, count):
    frames = np.arange(count)
    poses = np.sin(frames[:, None, None] / 20 + np.arange(72).reshape(24, 3))
    cameras = (Camera("cam", (1080, 1920), np.diag([1e3, 1e3, 1]), np.zeros(8), np.eye(3), np.zeros(3)),) * 4
    footage = (Path("cam.json"),) * 4
    return Take(body, np.zeros(16), poses, poses[:, 0], frames, 60, cameras, footage, np.ones(4), np.zeros(4))


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return f"{time.process_time() - start:.2f} s"


open_body = read_body()
pose_dirs = np.random.default_rng(0).normal(0, 0.002, (len(open_body.template), 3, 207))
for label, body in ("open", open_body), ("correctives", replace(open_body, pose_dirs=pose_dirs)):
    with tempfile.TemporaryDirectory() as folder:
        for path in (Path(folder, f"take.{suffix}") for suffix in ("npz", "glb", "bvh")):
            spent = seconds(write_take, waving(body, 10_000), path)
            print(label, path.suffix, spent, f"{path.stat().st_size / 1e6:.0f} MB")
    arrays = {key: np.asarray(value) for key, value in scene_arrays([waving(body, 3000)]).items()}
    bpy.ops.wm.read_homefile()
    print(label, "Blender", seconds(add_take, bpy.context, "Take", arrays, {}))
