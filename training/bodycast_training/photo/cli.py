"""The `bodycast-train` stages of the photo job."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from bodycast_training.arguments import add_training_options, positive

_STAGES = {
    "normals": "train the network that finds normals in a picture",
    "depth": "train the network that finds depth from a picture and its normals",
    "sdf": "train the network that finds the solid from depth",
    "photo": "train all three together, which shares the work of reading each picture",
}


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    generate = commands.add_parser("generate", help="render synthetic people")
    stages = [commands.add_parser(name, help=text) for name, text in _STAGES.items()]
    hint = commands.add_parser("hint", help="teach the depth and the solid to use the fitted body")
    adapt = commands.add_parser("adapt", help="improve the solid on your own photos and videos, unlabelled")
    ablate = commands.add_parser("ablate", help="compare inputs and losses for the solid, at equal budgets")

    generate.add_argument("assets", type=Path, nargs="+", help="folders of avatars, scans, clips and skies")
    generate.add_argument("--count", type=positive, default=9000, help="pictures (default: %(default)s)")
    generate.add_argument("--workers", type=positive, help="processes (default: one per core)")
    generate.add_argument("--seed", type=int, default=0)
    generate.set_defaults(run=_generate)
    for command in generate, *stages, hint, adapt, ablate:
        command.add_argument("-o", "--output", type=Path, required=True, help="folder; a stopped run resumes")
    for command in generate, *stages:
        command.add_argument("--preset", choices=["cpu", "gpu", "paper", "tiny"], default="cpu")
    for command in *stages, hint, adapt, ablate:
        command.add_argument("data", type=Path, help="the folder that `generate` wrote")
        add_training_options(command)
    for command in stages:
        command.add_argument("--weights", type=Path, help="start from this folder's weights")
        command.add_argument(
            "--compile", action="store_true", help="use torch.compile, which needs a compiler"
        )
        command.set_defaults(run=_supervise)
    for command in adapt, ablate:
        command.add_argument("photos", type=Path, nargs="+", help="photos, videos, or folders of them")
    for command in hint, adapt, ablate:
        command.add_argument(
            "--weights", type=Path, help="default: those in the output, else the shipped ones"
        )
        command.add_argument(
            "--samples", type=positive, default=1000, help="synthetic pictures to use (default: %(default)s)"
        )
        command.set_defaults(run=_build_on_estimates)
    ablate.add_argument("--test-photos", type=Path, nargs="+", required=True, help="never trained on")


# Imports wait so that --help is quick, and rendering workers do not load torch.


def _generate(args: argparse.Namespace) -> None:
    from bodycast_training.photo.generate import generate
    from bodycast_training.photo.presets import PRESETS

    generate(args.assets, args.output, args.count, PRESETS[args.preset].sizes.crop, args.seed, args.workers)


def _supervise(args: argparse.Namespace) -> None:
    import torch

    from bodycast_training import processes
    from bodycast_training.photo.presets import PRESETS
    from bodycast_training.photo.stages import STAGES, Supervision, initial_networks
    from bodycast_training.trainer import train

    preset = PRESETS[args.preset]
    preset = replace(preset, schedule=preset.schedule.overridden(args))
    stages = STAGES if args.stage == "photo" else [args.stage]
    with processes.joined(args.device) as device:
        torch.manual_seed(args.seed)
        networks = initial_networks(stages, preset.sizes, args.weights, args.output).to(device)
        train(Supervision(networks, stages, args.data, preset, args.compile), preset.schedule, args.output)


def _build_on_estimates(args: argparse.Namespace) -> None:
    from bodycast.detail.weights import save_close_up_network
    from bodycast.photo.pipeline import Pipeline
    from bodycast_training import processes
    from bodycast_training.photo.ablation import ablate
    from bodycast_training.photo.adaptation import adapt
    from bodycast_training.photo.hinting import train_hint
    from bodycast_training.photo.presets import preset_of
    from bodycast_training.photo.stages import starting_weights

    with processes.joined(args.device) as device:
        pipeline = Pipeline(starting_weights(args.weights, args.output), device)
        if pipeline.close_up is not pipeline.networks.normals and not processes.rank():
            save_close_up_network(pipeline.close_up, args.output)  # or the output would lack it
        usual = replace(preset_of(pipeline.networks.sizes).schedule, steps=1000, batch=2)
        if args.stage == "hint":
            schedule = replace(usual, batch=4, learning_rate=usual.learning_rate / 2).overridden(args)
            train_hint(pipeline, args.data, args.samples, schedule, args.output)
        elif args.stage == "adapt":
            schedule = replace(usual, learning_rate=usual.learning_rate / 10).overridden(args)
            adapt(pipeline, args.data, args.photos, args.samples, schedule, args.output)
        else:
            schedule = usual.overridden(args)
            report = ablate(
                pipeline, args.data, args.photos, args.test_photos, args.samples, schedule, args.output
            )
            if not processes.rank():
                print(json.dumps(report, indent=2))
