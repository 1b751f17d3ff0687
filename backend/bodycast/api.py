"""The Python API, which the command line and Blender's backend process both call."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bodycast.errors import BodycastError
from bodycast.mesh import Mesh
from bodycast.progress import Progress, part_of, silent

if TYPE_CHECKING:
    from bodycast.motion.take import Take

RESOLUTIONS = 32, 1024
HEIGHTS = 0.3, 3.0
CAMERAS, RATES, USUAL_FPS = (2, 64), (0.1, 2000), 30.0


def reconstruct(
    photo: str | Path,
    output: str | Path | None = None,
    *,
    height: float | None = None,
    resolution: int = 512,
    mask: str | Path | None = None,
    depth: str | Path | None = None,
    person: int = 1,
    device: str | None = None,
    weights: str | Path | None = None,
    progress: Progress = silent,
) -> Mesh:
    """The person in a photo as one closed, coloured solid. The models stay loaded for the next call.

    Args:
        output: A .glb, .obj, .ply or .stl file to write. It is replaced only on success.
        height: Metres when standing straight, whatever the pose. Estimated if not given.
        resolution: Grid cells along the person's height.
        mask: A picture that is white on the person, used instead of looking for one.
        depth: Measured depth, the size of the photo: .npy or .exr in metres, or 16-bit PNG in millimetres.
        person: Which person, counting from the largest.
        device: A torch device. The default is CUDA, then MPS, then the CPU.
        weights: A folder that `bodycast-train` wrote.
        progress: Called with the current stage and the finished share.

    Raises:
        BodycastError: For anything that the caller can put right.
    """
    _check_height(height)
    if not RESOLUTIONS[0] <= resolution <= RESOLUTIONS[1]:
        raise BodycastError(f"The resolution must be between {RESOLUTIONS[0]} and {RESOLUTIONS[1]}.")
    if person < 1:
        raise BodycastError("People are numbered from 1, largest first.")
    if mask is not None and person != 1:
        raise BodycastError("A mask already says who is meant, so a person cannot be chosen as well.")

    # Imports wait until they are needed, so that bad input is refused before torch has loaded.
    from bodycast.formats.meshes import check_mesh_path, write_mesh
    from bodycast.formats.pictures import read_depth, read_mask, read_photo

    if output is not None:
        check_mesh_path(output)
    progress("Reading the photo", 0.0)
    picture = read_photo(photo)
    shape = picture.rgb.shape[0], picture.rgb.shape[1]
    silhouette = None if mask is None else read_mask(mask, shape)
    measured = None if depth is None else read_depth(depth, shape)

    progress("Loading the models", 0.02)
    from bodycast.devices import choose_device
    from bodycast.photo.pipeline import warm_pipeline

    where = choose_device(device)
    pipeline = warm_pipeline(None if weights is None else Path(weights), where, part_of(progress, 0.02, 0.15))
    if silhouette is None:
        from bodycast.detect.people import person_mask

        silhouette = person_mask(picture, person, where, part_of(progress, 0.15, 0.45))
    mesh = pipeline(picture.rgb, silhouette, resolution, height, measured, part_of(progress, 0.45, 0.97))
    if output is not None:
        progress("Writing the mesh", 0.97)
        write_mesh(mesh, output)
    progress("Done", 1.0)
    return mesh


def fit(
    cameras: Sequence[str | Path],
    output: str | Path | None = None,
    *,
    calibration: str | Path | None = None,
    people: int | Literal["all"] = 1,
    body: str | Path | None = None,
    height: float | None = None,
    fps: float | None = None,
    skeleton: str | None = None,
    image_size: tuple[int, int] | None = None,
    overlay: str | Path | None = None,
    device: str | None = None,
    weights: str | Path | None = None,
    progress: Progress = silent,
) -> "Take | list[Take]":
    """A body that moves as the person in several cameras' footage does. A list if `people` is "all".

    Args:
        cameras: For each camera a video, a folder of frames, one still, or a folder of OpenPose JSON.
        output: A .npz, .glb or .bvh file to write. For everybody, the names end in _1, _2 and so on.
        calibration: A file or folder in one of the formats of docs/calibration.md.
        people: Which person, counting from the largest, or "all".
        body: An official SMPL, SMPL-H or SMPL-X file, used instead of the open body.
        height: Metres when standing straight. With everybody, it is the first person's.
        fps: The first camera's real frame rate. The default is the video's, else 30.
        skeleton: Of OpenPose JSON: "body25", "body25b", "coco17" or "halpe26". Recognised if not given.
        image_size: Width and height of the pictures behind OpenPose JSON, if not the calibration's.
        overlay: An .mp4 file to write, which shows the bodies over the footage.
        device: Only checked: the fit runs on the CPU.
        weights: A folder that `bodycast-train motion` wrote.
        progress: Called with the current stage and the finished share.

    Raises:
        BodycastError: For anything that the caller can put right.
    """
    paths = [Path(path) for path in ([cameras] if isinstance(cameras, str | Path) else cameras)]
    _check_height(height)
    if not CAMERAS[0] <= len(paths) <= CAMERAS[1]:
        raise BodycastError(f"A fit needs from {CAMERAS[0]} to {CAMERAS[1]} cameras, not {len(paths)}.")
    if calibration is None:
        raise BodycastError("A fit needs the cameras' calibration.")
    if people != "all" and not (isinstance(people, int) and people >= 1):
        raise BodycastError("People are numbered from 1, largest first.")
    if fps is not None and not RATES[0] <= fps <= RATES[1]:
        raise BodycastError(f"The frame rate must be between {RATES[0]} and {RATES[1]}, not {fps}.")
    if image_size is not None and min(image_size) < 1:
        raise BodycastError("The image size must be positive.")

    from bodycast.formats.atomic import check_writable
    from bodycast.formats.bodies import read_body
    from bodycast.formats.calibration import match_cameras, read_calibration
    from bodycast.formats.takes import check_take_path, write_take
    from bodycast.motion.pipeline import fit_takes, turn_to_fit
    from bodycast.motion.recording import Recording
    from bodycast.motion.weights import load_learned

    progress("Reading the cameras", 0.0)
    if output is not None:
        check_take_path(output)
    rig, recording = read_calibration(calibration), Recording.open(paths)
    sizes = recording.sizes(image_size and (image_size[0], image_size[1]))
    matched = match_cameras(rig, paths, sizes)
    if overlay is not None:
        if Path(overlay).suffix.lower() != ".mp4" or not recording.footage:
            raise BodycastError(
                "An overlay needs footage rather than keypoints, and a name that ends in .mp4."
            )
        check_writable(overlay)
    for written in output, overlay:
        for read in *paths, body:
            if (
                written
                and read
                and Path(written).exists()
                and Path(read).exists()
                and Path(written).samefile(read)
            ):
                raise BodycastError(f"Cannot write {written}: it is one of the inputs.")
    model, learned = read_body(body), load_learned(weights)
    if device not in (None, "cpu"):
        from bodycast.devices import choose_device

        choose_device(device)

    seen, fitted = (0.8 if recording.footage else 0.3), (0.9 if overlay else 0.99)
    views = recording.sightings(skeleton, learned.reader, part_of(progress, 0.0, seen))
    if not (fps or recording.fps) and views[0].count > 1:
        logging.getLogger(__name__).warning(
            f"The footage has no frame rate, so {USUAL_FPS:g} fps was assumed."
        )
    takes = fit_takes(
        turn_to_fit(matched, sizes, views),
        views,
        fps or recording.fps or USUAL_FPS,
        model,
        learned,
        rig.units,
        None if people == "all" else people,
        height,
        part_of(progress, seen, fitted),
    )
    if output is not None:
        for take, path in zip(takes, take_paths(output, people, len(takes)), strict=True):
            write_take(take, path)
    if overlay is not None:
        from bodycast.motion.overlay import write_overlay

        write_overlay(takes, recording.footage, Path(overlay), part_of(progress, fitted, 1.0))
    progress("Done", 1.0)
    return takes if people == "all" else takes[0]


def take_paths(output: str | Path, people: int | str, count: int) -> list[Path]:
    path = Path(output)
    return [path.with_stem(f"{path.stem}_{n + 1}") for n in range(count)] if people == "all" else [path]


def _check_height(height: float | None) -> None:
    if height is not None and not HEIGHTS[0] <= height <= HEIGHTS[1]:
        raise BodycastError(f"The height must be between {HEIGHTS[0]} and {HEIGHTS[1]} metres, not {height}.")
