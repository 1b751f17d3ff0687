"""The `bodycast-train` command."""

import argparse
import sys
from collections.abc import Sequence

from bodycast.errors import BodycastError
from bodycast_training import evaluate_cli, recipes
from bodycast_training.detail import cli as detail
from bodycast_training.motion import cli as motion
from bodycast_training.photo import cli as photo


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bodycast-train", description="Train and measure Bodycast's networks.")
    commands = parser.add_subparsers(dest="stage", required=True, metavar="STAGE")
    photo.add_commands(commands)
    detail.add_commands(commands)
    motion.add_commands(commands)
    evaluate_cli.add_commands(commands)
    recipes.add_commands(commands, _run)
    return parser


def _run(argv: Sequence[str] | None) -> None:
    args = _parser().parse_args(argv)
    args.run(args)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        _run(argv)
    except BodycastError as error:
        print(f"bodycast-train: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
