"""Pose2Sim in its own environment, and then our fit, on the same keypoints and calibration."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from inputs import FPS, Inputs
from measuring import Result, as_command
from ways import through_api

from bodycast.formats.calibration import write_calibration
from bodycast.formats.openpose import read_openpose
from jobs import fit

_MODELS = {"body25": "BODY_25", "body25b": "BODY_25B", "coco17": "COCO_17", "halpe26": "HALPE_26"}


def run(inputs: Inputs) -> Iterator[Result]:
    if not inputs.pose2sim:
        return
    shoot, project = inputs.given_keypoints or inputs.keypoints(fit.FRAMES), inputs.folder / "pose2sim"
    write_calibration(shoot.matched(), project / "calibration" / "Calib.toml")
    for number, folder in enumerate(shoot.cameras, 1):
        shutil.copytree(folder, project / "pose" / f"cam{number:02}_json")

    cold, warm = (fit.case(inputs, name, shoot, True) for name in ("Cold", "Warm"))
    peer = replace(cold, way="Pose2Sim", figures={})
    script, model = Path(__file__).with_name("pose2sim_stages.py"), read_openpose(shoot.cameras[0]).skeleton
    as_command(peer, [inputs.pose2sim, "-I", script, project, _MODELS[model], FPS])
    told = json.loads((project / "stages.json").read_text())
    peer.stages = {stage: seconds / peer.count for stage, seconds in told["stages"].items()}
    working = sum(peer.stages.values())
    peer.stages = {"imports": peer.figures["cpu"] - working} | peer.stages
    peer.note = f"Version {told['version']} ran {', '.join(told['stages'])}"
    yield peer
    ours = through_api("fit", [cold, warm])
    ours[0].note = f"Pose2Sim takes {peer.figures['cpu'] / ours[0].figures['cpu']:.1f} times as long"
    ours[1].note = f"Pose2Sim, less its imports, takes {working / ours[1].figures['cpu']:.1f} times as long"
    yield from ours
