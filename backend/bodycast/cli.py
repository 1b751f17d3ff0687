"""The `bodycast` command."""

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from bodycast.api import reconstruct
from bodycast.errors import BodycastError
from bodycast.progress import Progress

_FORMATS = "glb", "obj", "ply", "stl"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bodycast", description="A clothed 3D person from one photo.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    demo = commands.add_parser("demo", help="reconstruct a bundled picture, and draw a preview")
    demo.add_argument(
        "-o", "--output", type=Path, default="bodycast-demo", help="folder (default: %(default)s)"
    )
    job = commands.add_parser("reconstruct", help="turn photos into meshes")
    job.add_argument("photos", type=Path, nargs="+", metavar="PHOTO")
    job.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="a .glb, .obj, .ply or .stl file, or a folder"
    )
    job.add_argument("--format", choices=_FORMATS, default="glb", help="of meshes in a folder (default: glb)")
    job.add_argument(
        "--height", type=float, metavar="M", help="standing height in metres (default: estimated)"
    )
    job.add_argument("--resolution", type=int, default=512, metavar="N", help="grid size (default: 512)")
    job.add_argument("--mask", type=Path, metavar="FILE", help="a picture that is white on the person")
    job.add_argument("--depth", type=Path, metavar="FILE", help=".npy or .exr in metres, or 16-bit PNG in mm")
    job.add_argument("--person", type=int, default=1, metavar="K", help="who, from the largest (default: 1)")
    job.add_argument("--weights", type=Path, metavar="DIR", help="a folder that bodycast-train wrote")
    for command in demo, job:
        command.add_argument("--device", help="default: CUDA, then MPS, then the CPU")
    return parser


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    """Shown only on a terminal."""
    with tqdm(total=1.0, bar_format="{percentage:3.0f}% {bar:20} {desc}", leave=False, disable=None) as bar:

        def show(stage: str, fraction: float) -> None:
            bar.n = fraction
            bar.set_description_str(stage)

        yield show


def output_paths(photos: Sequence[Path], output: str, suffix: str) -> list[Path]:
    """One mesh for each photo. In a folder, photos that share a name are numbered."""
    if len(photos) == 1 and not (Path(output).is_dir() or output.endswith(("/", "\\"))):
        return [Path(output)]
    if Path(output).suffix.lower()[1:] in _FORMATS and not Path(output).is_dir():
        raise BodycastError(f"Several photos need a folder as the output, and {output} names a mesh.")
    taken = Counter(photo.stem.casefold() for photo in photos)
    paths = []
    for photo in photos:
        name, number = photo.stem, 0
        if taken[name.casefold()] > 1:
            while name.casefold() in taken:
                name = f"{photo.stem}_{(number := number + 1)}"
            taken[name.casefold()] = 1
        paths.append(Path(output, f"{name}.{suffix}"))
    return paths


def _reconstruct(args: argparse.Namespace) -> int:
    """A photo that fails does not stop the others."""
    if len(args.photos) > 1 and (args.mask or args.depth):
        raise BodycastError("--mask and --depth belong to one photo, so give only one.")
    names = "height", "resolution", "mask", "depth", "person", "device", "weights"
    options = {name: getattr(args, name) for name in names}
    status = 0
    for photo, output in zip(args.photos, output_paths(args.photos, args.output, args.format), strict=True):
        try:
            with _progress_bar() as progress:
                reconstruct(photo, output, progress=progress, **options)
            print(output)
        except BodycastError as error:
            culprit = f"{photo}: " if len(args.photos) > 1 and str(photo) not in str(error) else ""
            print(f"bodycast: {culprit}{error}", file=sys.stderr)
            status = 1
    return status


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    logging.basicConfig(format="bodycast: %(message)s")
    try:
        if args.command == "reconstruct":
            return _reconstruct(args)
        from bodycast.demo import demo

        with _progress_bar() as progress:
            written = demo(args.output, args.device, progress)
        print(*written, sep="\n")
        return 0
    except BodycastError as error:
        print(f"bodycast: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
