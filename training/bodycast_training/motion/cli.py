"""The `bodycast-train` stages of the body fit."""

import argparse
import json
from pathlib import Path

from bodycast_training.arguments import positive


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    body = commands.add_parser("body", help="bake the open body from Anny, which is in the extra `bake`")
    body.add_argument("-o", "--output", type=Path, required=True, help="folder for body.npz")
    learn = commands.add_parser("motion", help="learn the pose prior, and how to read the detector")
    learn.add_argument("--people", type=positive, default=400, help="40 pictures each (default: %(default)s)")
    learn.add_argument("--steps", type=positive, default=4000, help="default: %(default)s")
    measure = commands.add_parser("evaluate-fit", help="measure the body fit on films of held-out people")
    measure.add_argument("--takes", type=positive, default=12, help="default: %(default)s")
    measure.add_argument("--weights", type=Path, help="default: the shipped weights")
    for command in learn, measure:
        command.add_argument("assets", type=Path, nargs="+", help="folders of avatars, clips and skies")
        command.add_argument("-o", "--output", type=Path, required=True, help="folder; a stopped run resumes")
        command.add_argument("--seed", type=int, default=0)
        command.add_argument("--workers", type=positive, help="processes (default: one per core)")
    for command in body, learn, measure:
        command.set_defaults(run=_run)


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
        from bodycast_training.motion.evaluate import evaluate_fit

        errors = evaluate_fit(args.assets, args.output, args.takes, args.seed, args.weights, args.workers)
        print(json.dumps(errors, indent=2))
