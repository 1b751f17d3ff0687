"""The commands that run every stage in order: `quickstart` and `rebuild`."""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path

from bodycast_training.motion import cli as motion

Commands = list[list[str]]


def add_commands(
    commands: "argparse._SubParsersAction[argparse.ArgumentParser]", run: Callable[[list[str]], None]
) -> None:
    """`run` carries out one command's arguments."""
    quickstart = commands.add_parser("quickstart", help="go through every stage in minutes, with no assets")
    quickstart.set_defaults(recipe=_quickstart)
    rebuild = commands.add_parser("rebuild", help="make every shipped weight again")
    rebuild.add_argument("assets", type=Path, help="the folder of avatars, clips and skies")
    rebuild.add_argument("photos", type=Path, help="the folder of photos, without those kept for evaluation")
    rebuild.set_defaults(recipe=_rebuild)

    def follow(args: argparse.Namespace) -> None:
        for arguments in args.recipe(args):
            print("bodycast-train", shlex.join(arguments), flush=True)
            if not args.dry_run:
                run(arguments)

    for command in quickstart, rebuild:
        command.add_argument("-o", "--output", type=Path, required=True, help="folder; a stopped run resumes")
        command.add_argument("--dry-run", action="store_true", help="only print the commands")
        command.set_defaults(run=follow)


def _photo_commands(assets: Path, photos: Path, output: Path, options: dict[str, str]) -> Commands:
    data, near = output / "data", output / "close-ups"
    stages = {
        "generate": [assets, "-o", data],
        "photo": [data, "-o", output],
        "hint": [data, "-o", output],
        "adapt": [data, photos, "-o", output],
        "close-ups": [assets, "-o", near],
        "detail": [near, "-o", output],
    }
    return [[name, *map(str, paths), *options.get(name, "").split()] for name, paths in stages.items()]


def _quickstart(args: argparse.Namespace) -> Commands:
    from bodycast_training.starter import write_assets, write_photos

    places = assets, photos, _ = args.output / "assets", args.output / "photos", args.output
    if not (photos / "7_mask.png").exists():  # the last file, so a resumed run keeps its estimates
        write_assets(assets)
        write_photos(assets, photos)
    sizes = {
        "generate": "--preset tiny --count 72",
        "photo": "--preset tiny --steps 200 --learning-rate 0.01",
        "hint": "--steps 20 --samples 24",
        "adapt": "--steps 30 --samples 24",
        "close-ups": "--people 2",
        "detail": "--steps 2 --batch 2",
    }
    return _photo_commands(*places, sizes) + motion.quickstart_commands(*places)


def _rebuild(args: argparse.Namespace) -> Commands:
    places = args.assets, args.photos, args.output
    sizes = {
        "generate": "--preset gpu --seed 1 --count 27000",
        "photo": "--preset gpu --steps 2400",
        "hint": "--steps 1600 --batch 3 --learning-rate 6e-4",
        "adapt": "--steps 300 --batch 1 --learning-rate 1e-4",
    }
    return [
        ["body", "-o", str(args.output)],
        *_photo_commands(*places, sizes),
        *motion.rebuild_commands(*places),
    ]
