"""The `bodycast-train` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bodycast.errors import BodycastError
from bodycast_training.arguments import add_training_options, positive
from bodycast_training.motion import cli as motion

_STAGES = {
    "normals": "train the network that finds normals in a picture",
    "depth": "train the network that finds depth from a picture and its normals",
    "sdf": "train the network that finds the solid from depth",
    "photo": "train all three together, which shares the work of reading each picture",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bodycast-train", description="Train and measure Bodycast's networks.")
    commands = parser.add_subparsers(dest="stage", required=True, metavar="STAGE")
    generate = commands.add_parser("generate", help="render synthetic people")
    stages = [commands.add_parser(name, help=text) for name, text in _STAGES.items()]
    evaluate = commands.add_parser("evaluate", help="measure weights on held-out people and real depth")

    generate.add_argument("assets", type=Path, nargs="+", help="folders of avatars, scans, clips and skies")
    generate.add_argument("--count", type=positive, default=9000, help="pictures (default: %(default)s)")
    generate.add_argument("--workers", type=positive, help="processes (default: one per core)")
    for command in generate, *stages:
        command.add_argument("-o", "--output", type=Path, required=True, help="folder; a stopped run resumes")
        command.add_argument("--preset", choices=["cpu", "gpu", "paper", "tiny"], default="cpu")
    generate.add_argument("--seed", type=int, default=0)
    for command in stages:
        command.add_argument("data", type=Path, help="the folder that `generate` wrote")
        command.add_argument("--weights", type=Path, help="start from this folder's weights")
        add_training_options(command)
        command.add_argument(
            "--compile", action="store_true", help="use torch.compile, which needs a compiler"
        )
    evaluate.add_argument("assets", type=Path, nargs="*", help="the folders given to `generate`")
    evaluate.add_argument("--people", type=positive, default=40, help="default: %(default)s")
    evaluate.add_argument("--depth-photos", type=Path, help="folder of N_img_resize.jpg and N_depth.npy")
    evaluate.add_argument("--weights", type=Path, help="default: the shipped weights")
    evaluate.add_argument("--device", help="default: CUDA, then MPS, then the CPU")
    motion.add_commands(commands)
    parser.set_defaults(run=_run)
    return parser


def _run(args: argparse.Namespace) -> None:
    # Imported here so that --help is quick, and rendering workers do not load torch.
    from bodycast.devices import choose_device
    from bodycast_training.presets import PRESETS

    if args.stage == "generate":
        from bodycast_training.generate import generate

        generate(
            args.assets, args.output, args.count, PRESETS[args.preset].sizes.crop, args.seed, args.workers
        )
    elif args.stage == "evaluate":
        from bodycast_training.evaluate import evaluate

        report = evaluate(
            args.assets, args.people, args.depth_photos, args.weights, choose_device(args.device)
        )
        print(json.dumps(report, indent=2))
    else:
        import torch

        from bodycast_training import processes
        from bodycast_training.stages import STAGES, Supervision, initial_networks
        from bodycast_training.trainer import train

        preset = PRESETS[args.preset]
        preset = replace(preset, schedule=preset.schedule.overridden(args))
        stages = STAGES if args.stage == "photo" else [args.stage]
        with processes.joined(args.device) as device:
            torch.manual_seed(args.seed)
            networks = initial_networks(stages, preset.sizes, args.weights, args.output).to(device)
            train(
                Supervision(networks, stages, args.data, preset, args.compile), preset.schedule, args.output
            )


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        args.run(args)
    except BodycastError as error:
        print(f"bodycast-train: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
