"""Times every job through every interface, and exits with 1 if a target is missed. See docs/speed.md."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

import report
from inputs import Inputs, Shoot
from jobs import fit, footage, photo, pose2sim, scene, start, training

JOBS = {
    "start": start.run,
    "photo": photo.plain,
    "command": photo.default_command,
    "character": photo.character,
    "refine": photo.refined,
    "calibrated": fit.calibrated,
    "uncalibrated": fit.uncalibrated,
    "pose2sim": pose2sim.run,
    "footage": footage.run,
    "scene": scene.run,
    "generate": training.generate,
    "step": training.step,
}


def _arguments() -> argparse.Namespace:
    def existing(text: str) -> Path:
        if not Path(text).exists():
            raise argparse.ArgumentTypeError(f"{text} does not exist")
        return Path(text).absolute()

    parser = argparse.ArgumentParser("python tests/benchmarks/speed", description=__doc__)
    add = parser.add_argument
    add("--jobs", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB", help=", ".join(JOBS))
    add("--photos", type=existing, nargs="+", help="the first is only used cold, if there are several")
    add("--videos", type=existing, nargs="+", help="one take, with a file for each camera")
    add("--keypoints", type=existing, nargs="+", help="one take, with a folder of OpenPose JSON for each")
    add("--calibration", type=existing, help="of the videos and the keypoints")
    add("--assets", type=existing, help="people for `bodycast-train generate`")
    add("--pose2sim", type=existing, metavar="PYTHON", help="of an environment that has Pose2Sim")
    add("--device", default="cpu", help="any other is held to the GPU's targets (default: cpu)")
    add("--seed", type=int, default=0, help="of the inputs that are made here")
    add("--quick", action="store_true", help="leave out the inputs of ten times the usual size")
    add("-o", "--output", type=Path, default="dist", help="for speed.md and speed.json (default: dist)")
    args = parser.parse_args()
    if (args.videos or args.keypoints) and not args.calibration:
        parser.error("--videos and --keypoints need --calibration")
    return args


def main(args: argparse.Namespace, folder: Path) -> int:
    args.output.mkdir(parents=True, exist_ok=True)
    os.environ |= {"BODYCAST_CACHE": str(folder / "cache"), "BLENDER_USER_RESOURCES": str(folder / "profile")}
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile the program again
    if args.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Blender's operators take no device
    shoots = (cameras and Shoot(cameras, args.calibration) for cameras in (args.videos, args.keypoints))
    inputs = Inputs(
        folder, args.device, args.seed, not args.quick, args.photos, *shoots, args.assets, args.pose2sim
    )
    hardware, results, failed, began = report.machine(args.device), [], [], time.monotonic()
    print(hardware, report.HEADER, sep="\n\n", flush=True)
    for name in args.jobs:
        try:
            for result in JOBS[name](inputs):
                result.job = name
                results.append(result)
                print(report.row(result), flush=True)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    judged, missed = sum(bool(each.limits) for each in results), sum(bool(each.missed) for each in results)
    remarks = [f"{judged - missed} of {judged} cases met their targets, in {time.monotonic() - began:.0f} s."]
    remarks += [f"The job `{name}` failed." for name in failed]
    if "pose2sim" in args.jobs and not args.pose2sim:
        remarks.append("Pose2Sim was not run, because --pose2sim was not given.")
    print("", *remarks, sep="\n")
    report.write(args.output, hardware, results, remarks)
    return int(bool(missed or failed))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="speed-") as scratch:
        sys.exit(main(_arguments(), Path(scratch)))
