"""The `bodycast-train` stages of the body fit."""

import argparse
import json
from pathlib import Path

from bodycast_training.arguments import add_training_options, positive

_STAGES = {
    "lift": "start the regressor, on the keypoints of projected motion capture",
    "regressor": "teach the regressor to read pictures too, on the renders of `motion`",
    "collaborate": "improve the regressor on takes and photos without labels, with SMPLify in the loop",
}
_TAKES = "folders with a subfolder for each take"


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    body = commands.add_parser("body", help="bake the open body from Anny, which is in the extra `bake`")
    body.add_argument("-o", "--output", type=Path, required=True, help="folder for body.npz")
    learn = commands.add_parser("motion", help="learn the pose prior, and how to read the detector")
    learn.add_argument("--people", type=positive, default=260, help="40 pictures each (default: %(default)s)")
    learn.add_argument("--steps", type=positive, default=4000, help="default: %(default)s")
    stages = [commands.add_parser(name, help=text) for name, text in _STAGES.items()]
    for command in learn, *stages:
        command.add_argument("assets", type=Path, nargs="+", help="folders of avatars, clips and skies")
        command.add_argument("-o", "--output", type=Path, required=True, help="folder; a stopped run resumes")
    for command in stages:
        command.add_argument("--looks", type=Path, help="the renders of `motion` (default: OUTPUT/looks)")
        command.add_argument(
            "--weights", type=Path, help="default: those in the output, else the shipped ones"
        )
        add_training_options(command)
    loop = stages[-1]
    loop.add_argument("--footage", type=Path, nargs="+", default=[], help=_TAKES)
    loop.add_argument("--photos", type=Path, nargs="+", default=[], help="photos, or folders of them")
    loop.add_argument(
        "--no-smplify", dest="smplify", action="store_false", help="learn from 2D keypoints only"
    )

    exam = commands.add_parser(
        "evaluate-regressor", help="measure the regressor on renders of held-out people"
    )
    exam.add_argument("looks", type=Path, help="the folder `looks` that `motion` wrote")
    measure = commands.add_parser(
        "evaluate-fit", help="measure the body fit on held-out people or your takes"
    )
    measure.add_argument("assets", type=Path, nargs="*", help="folders of avatars, clips and skies to film")
    measure.add_argument("-o", "--output", type=Path, help="folder for the films; a stopped run resumes")
    measure.add_argument("--takes", type=positive, default=12, help="films to make (default: %(default)s)")
    measure.add_argument("--footage", type=Path, nargs="+", default=[], help=f"{_TAKES}, with truth.npz")
    for command in learn, measure:
        command.add_argument("--seed", type=int, default=0)
        command.add_argument("--workers", type=positive, help="processes (default: one per core)")
    for command in exam, measure:
        command.add_argument("--weights", type=Path, help="default: the shipped weights")
    for command in *stages, exam, measure:
        command.add_argument("--body", type=Path, help="an official SMPL, SMPL-H or SMPL-X file")
    for command in body, learn, *stages, exam, measure:
        command.set_defaults(run=_run)


def rebuild_commands(assets: Path, photos: Path, output: Path) -> list[list[str]]:
    """Arguments for `bodycast-train` that leave the body fit's weights in `output`, as they are shipped."""
    commands = [[stage, str(assets), "-o", str(output)] for stage in ("motion", *_STAGES)]
    return [*commands[:-1], [*commands[-1], "--photos", str(photos)]]


def quickstart_commands(assets: Path, photos: Path, output: Path) -> list[list[str]]:
    """The same, so small that it only shows the stages to work."""
    motion, *stages = rebuild_commands(assets, photos, output)
    sizes = [["--steps", steps, "--batch", "64"] for steps in ("150", "20", "20")]
    return [
        [*motion, "--people", "2", "--steps", "100"],
        *(a + b for a, b in zip(stages, sizes, strict=True)),
    ]


def _run(args: argparse.Namespace) -> None:
    if args.stage == "body":
        from bodycast_training.body.bake import bake_body

        bake_body(args.output / "body.npz")
    elif args.stage == "motion":
        from bodycast_training.motion.learn import learn_motion

        print(
            json.dumps(
                learn_motion(args.assets, args.output, args.people, args.steps, args.seed, args.workers)
            )
        )
    elif args.stage == "evaluate-fit":
        from bodycast_training.motion.evaluate import evaluate_fit, film_takes
        from bodycast_training.motion.user_takes import find_takes

        takes = find_takes(args.footage) + film_takes(
            args.assets, args.output, args.takes, args.seed, args.workers
        )
        print(json.dumps(evaluate_fit(takes, args.weights, args.body), indent=2))
    elif args.stage == "evaluate-regressor":
        from bodycast_training.motion.evaluate import evaluate_regressor

        print(json.dumps(evaluate_regressor(args.looks, args.weights, args.body), indent=2))
    else:
        from bodycast_training.motion.stages import run_stage

        run_stage(args)
