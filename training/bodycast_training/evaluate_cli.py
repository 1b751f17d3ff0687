"""The `bodycast-train evaluate` command, which measures both jobs."""

import argparse
import json
from pathlib import Path

from bodycast.errors import BodycastError
from bodycast_training.arguments import positive


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    evaluate = commands.add_parser("evaluate", help="measure weights on held-out people and real photos")
    evaluate.add_argument("assets", type=Path, nargs="*", help="the folders given to `generate`")
    evaluate.add_argument("--people", type=positive, default=40, help="default: %(default)s")
    evaluate.add_argument("--depth-photos", type=Path, help="folder of N_img_resize.jpg and N_depth.npy")
    evaluate.add_argument(
        "--photos", type=Path, nargs="+", default=[], help="photos that were not trained on"
    )
    evaluate.add_argument("--refine", action="store_true", help="as `bodycast reconstruct --refine`")
    evaluate.add_argument(
        "--films", type=Path, help="also measure the body fit, on films made in this folder"
    )
    evaluate.add_argument("--takes", type=positive, default=12, help="films to make (default: %(default)s)")
    evaluate.add_argument(
        "--footage", type=Path, nargs="+", default=[], help="folders of takes with 3D joints"
    )
    evaluate.add_argument("--body", type=Path, help="an official SMPL, SMPL-H or SMPL-X file")
    evaluate.add_argument("--weights", type=Path, help="default: the shipped weights")
    evaluate.add_argument("--device", help="default: CUDA, then MPS, then the CPU")
    evaluate.set_defaults(run=_evaluate)


def _evaluate(args: argparse.Namespace) -> None:
    report = _photo_report(args) if args.assets or args.depth_photos or args.photos else {}
    if args.films or args.footage:
        report |= _fit_report(args)
    if not report:
        raise BodycastError(
            "There is nothing to measure on: name asset folders, --photos, --depth-photos or --footage."
        )
    print(json.dumps(report, indent=2))


def _photo_report(args: argparse.Namespace) -> dict[str, dict[str, float]]:
    from bodycast.devices import choose_device
    from bodycast.photo.pipeline import Pipeline
    from bodycast_training.photo import evaluate

    pipeline, report = Pipeline(args.weights, choose_device(args.device)), {}
    if args.depth_photos:
        report["real_depth"] = evaluate.real_depth_scores(pipeline, args.depth_photos)
    if args.photos:
        report["photos"] = evaluate.photo_scores(pipeline, args.photos, args.refine)
    if args.assets:
        report |= evaluate.held_out_scores(pipeline, args.assets, args.people, args.refine)
    return report


def _fit_report(args: argparse.Namespace) -> dict[str, dict[str, float]]:
    from bodycast_training.motion.evaluate import evaluate_fit, film_takes
    from bodycast_training.motion.user_takes import find_takes

    films = film_takes(args.assets, args.films, args.takes, 0, None) if args.films else []
    return evaluate_fit(find_takes(args.footage) + films, args.weights, args.body)
