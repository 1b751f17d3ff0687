"""The `bodycast-train` stages of the close-up network."""

import argparse
from pathlib import Path

from bodycast_training.arguments import Schedule, add_training_options, positive

SCHEDULE = Schedule(steps=750, batch=12, learning_rate=1e-3)


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    render = commands.add_parser("close-ups", help="render heads, hands and cloth from near")
    render.add_argument("assets", type=Path, nargs="+", help="folders of avatars, clips and skies")
    render.add_argument("--people", type=positive, default=320, help="default: %(default)s")
    render.add_argument("--workers", type=positive, help="processes (default: one per core)")
    render.add_argument("--seed", type=int, default=0)
    render.set_defaults(run=_render)
    detail = commands.add_parser("detail", help="train a copy of the normal network on close-ups")
    detail.add_argument("data", type=Path, help="the folder that `close-ups` wrote")
    detail.add_argument("--weights", type=Path, help="default: those in the output, else the shipped ones")
    add_training_options(detail)
    detail.set_defaults(run=_train)
    for command in render, detail:
        command.add_argument("-o", "--output", type=Path, required=True, help="folder; a stopped run resumes")


def _render(args: argparse.Namespace) -> None:
    from bodycast_training.detail.close_ups import generate

    generate(args.assets, args.output, args.people, args.seed, args.workers)


def _train(args: argparse.Namespace) -> None:
    from bodycast.photo.networks.weights import SHIPPED, load_networks
    from bodycast_training import processes
    from bodycast_training.detail.learning import CloseUps
    from bodycast_training.photo.stages import starting_weights
    from bodycast_training.trainer import train

    schedule = SCHEDULE.overridden(args)
    with processes.joined(args.device) as device:
        network = load_networks(starting_weights(args.weights, args.output) or SHIPPED).normals.to(device)
        train(CloseUps(network, args.data, schedule), schedule, args.output)
