"""The `bodycast` command."""

import argparse
import logging
import signal
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

import bodycast
from bodycast.api import cameras_path, fit, reconstruct, take_paths
from bodycast.errors import BodycastError
from bodycast.progress import Progress

_FORMATS = "glb", "obj", "ply", "stl"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bodycast", description=bodycast.__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    demo = commands.add_parser("demo", help="reconstruct a bundled picture, and fit bundled footage")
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
    job.add_argument("--back", type=Path, metavar="PHOTO", help="the same pose from behind")
    job.add_argument("--rig", action="store_true", help="bind the mesh to the SMPL skeleton; needs .glb")
    job.add_argument("--faces", type=int, metavar="N", help="the most triangles to keep (default: all)")
    job.add_argument(
        "--no-texture", dest="texture", action="store_false", help="colour the vertices, with no UV map"
    )
    job.add_argument("--refine", action="store_true", help="adapt the model to the photo; takes longer")
    job.add_argument("--weights", type=Path, metavar="DIR", help="a folder that bodycast-train wrote")
    _add_fit(fitting := commands.add_parser("fit", help="turn cameras' footage into an animated body"))
    for command in demo, job, fitting:
        command.add_argument("--device", help="default: CUDA, then MPS, then the CPU")
    return parser


def _add_fit(job: argparse.ArgumentParser) -> None:
    def people(text: str) -> int | str:
        return text if text == "all" else int(text)

    def size(text: str) -> tuple[int, int]:
        width, height = map(int, text.lower().split("x"))
        return width, height

    def span(text: str) -> tuple[int, int | None]:
        first, last = text.split("-")
        return int(first or 0), int(last) if last else None

    add = job.add_argument
    add(
        "cameras",
        nargs="+",
        metavar="CAMERA",
        help="a video, a still, or a folder of frames or OpenPose JSON",
    )
    add("-o", "--output", required=True, metavar="OUT", help="a .npz, .glb or .bvh file")
    add("--calibration", metavar="PATH", help="the cameras' calibration (default: found from the person)")
    add("--people", type=people, default=1, metavar="K|all", help="who, from the largest (default: 1)")
    add("--body", metavar="FILE", help="your official SMPL, SMPL-H or SMPL-X file (default: the open body)")
    add("--height", type=float, metavar="M", help="standing height in metres (default: measured)")
    add("--fps", type=float, metavar="N", help="the real frame rate (default: the video's, else 30)")
    add(
        "--skeleton", metavar="NAME", help="of JSON: body25, body25b, coco17 or halpe26 (default: recognised)"
    )
    add("--image-size", type=size, metavar="WxH", help="of the pictures behind JSON (default: as calibrated)")
    add(
        "--frames",
        type=span,
        default=(0, None),
        metavar="A-B",
        help="of the first camera, from 0 (default: all)",
    )
    add("--smoothing", type=float, default=1, metavar="X", help="higher is calmer (default: 1)")
    add(
        "--save-calibration",
        metavar="FILE",
        help="write the cameras to this .toml (default: beside OUT if found)",
    )
    add("--overlay", metavar="FILE", help="also write an .mp4 of the body over the footage")
    add("--weights", metavar="DIR", help="a folder that bodycast-train wrote")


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
    if len(args.photos) > 1 and (args.mask or args.depth or args.back):
        raise BodycastError("--mask, --depth and --back belong to one photo, so give only one.")
    others = "command", "photos", "output", "format"
    options = {name: value for name, value in vars(args).items() if name not in others}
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


def _fit(args: argparse.Namespace) -> int:
    with _progress_bar() as progress:
        result = fit(
            **{name: value for name, value in vars(args).items() if name != "command"}, progress=progress
        )
    takes = result if isinstance(result, list) else [result]
    for take, path in zip(takes, take_paths(args.output, args.people, len(takes)), strict=True):
        print(f"{path}: {len(take.frames)} frames at {take.fps:g} fps, {take.height:.2f} m tall")
        for camera, residual, offset in zip(take.cameras, take.residuals, take.offsets, strict=True):
            fitted = f"median residual {residual:.1f} px" if residual >= 0 else "does not show the person"
            print(f"  {camera.name}: {fitted}" + (f", starts at {offset:+.3f} s" if offset else ""))
    found = not args.calibration and len(args.cameras) > 1
    if args.save_calibration or found:
        print(args.save_calibration or cameras_path(args.output))
    if args.overlay:
        print(args.overlay)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    logging.basicConfig(format="bodycast: %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that half-written files are removed
    try:
        if args.command == "reconstruct":
            return _reconstruct(args)
        if args.command == "fit":
            return _fit(args)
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
