"""Run by Pose2Sim's own Python: `pose2sim_stages.py PROJECT POSE_MODEL FPS`. Writes PROJECT/stages.json.

The settings are those of its single-person demo, without the plots and the extra C3D files.
"""

import json
import os
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

STAGES = "personAssociation", "triangulation", "filtering", "markerAugmentation", "kinematics"

project, model, fps = sys.argv[1:]
os.chdir(project)
os.environ["QT_QPA_PLATFORM"] = "offscreen"
config = {
    "project": {"project_dir": project, "frame_rate": int(fps)},
    "pose": {"pose_model": model},
    "triangulation": {"make_c3d": False},
    "filtering": {"display_figures": False, "save_filt_plots": False, "make_c3d": False},
    "markerAugmentation": {"make_c3d": False},
}
pipeline, spent = import_module("Pose2Sim.Pose2Sim"), {}
for stage in STAGES:
    import_module(f"Pose2Sim.{stage}")
    start = sum(os.times()[:4])
    getattr(pipeline, stage)(config)
    spent[stage] = sum(os.times()[:4]) - start
if not list(Path("kinematics").glob("*.mot")):
    sys.exit("Pose2Sim wrote no joint angles.")
Path("stages.json").write_text(json.dumps({"version": version("pose2sim"), "stages": spent}))
