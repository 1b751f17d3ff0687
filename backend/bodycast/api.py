"""The Python API, which the command line and Blender's backend process both call."""

from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bodycast.devices import check_device, run_on, run_with_gpu, visiting
from bodycast.errors import BodycastError
from bodycast.formats.atomic import MESH_SUFFIXES, TAKE_SUFFIXES, check_writable
from bodycast.formats.files import first_bytes
from bodycast.limits import MAX_CAMERAS, RESOLUTIONS
from bodycast.mesh import Mesh
from bodycast.progress import Progress, part_of, silent

if TYPE_CHECKING:
    import torch

    from bodycast.motion.take import Take

FEWEST_FACES = 1000
HEIGHTS = 0.3, 3.0
RATES = 0.1, 2000
MOST_SMOOTHING = 100


def reconstruct(
    photo: str | Path,
    output: str | Path | None = None,
    *,
    height: float | None = None,
    resolution: int = 512,
    mask: str | Path | None = None,
    depth: str | Path | None = None,
    person: int = 1,
    back: str | Path | None = None,
    refine: bool = False,
    rig: bool = False,
    faces: int | None = None,
    texture: bool = True,
    device: str | None = None,
    weights: str | Path | None = None,
    progress: Progress = silent,
) -> Mesh:
    """The person in a photo as one closed, textured solid. The models stay loaded for the next call.

    Args:
        output: A .glb, .obj, .ply or .stl file to write. It is replaced only on success.
        height: Metres when standing straight, whatever the pose. Estimated if not given.
        resolution: Grid cells along the person's height.
        mask: A picture that is white on the person, used instead of looking for one.
        depth: Measured depth, the size of the photo: .npy or .exr in metres, or 16-bit PNG in millimetres.
        person: Which person, counting from the largest.
        back: A second photo, of the same pose from behind, for the back's colour and shape.
        refine: Adapt the model to this photo first, so that the front follows it more closely.
        rig: Bind the mesh to SMPL's skeleton. Of the files, only .glb holds a rig.
        faces: The most triangles to keep. The detail of the rest goes into a normal map.
        texture: Whether to make a UV map and a texture. The vertices have colours either way.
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
    if faces is not None and faces < FEWEST_FACES:
        raise BodycastError(f"The face budget must be at least {FEWEST_FACES}.")
    if rig and output is not None and Path(output).suffix.lower() != ".glb":
        raise BodycastError(f"Cannot write a rig to {output}: only .glb holds one.")
    if output is not None:
        check_writable(output, MESH_SUFFIXES)
    for path in filter(None, (photo, back, mask, depth)):
        first_bytes(path)
    check_device(device)

    # Imports wait until they are needed, so that bad input is refused before torch has loaded.
    from bodycast.formats.meshes import write_mesh
    from bodycast.formats.pictures import read_depth, read_mask, read_photo

    progress("Reading the photo", 0.0)
    picture, behind = read_photo(photo), None if back is None else read_photo(back)
    shape = picture.rgb.shape[0], picture.rgb.shape[1]
    given = None if mask is None else read_mask(mask, shape)
    measured = None if depth is None else read_depth(depth, shape)

    progress("Loading the models", 0.02)
    from bodycast.detect.masks.people import person_mask
    from bodycast.photo.pipeline import Finish, Shot, warm_pipeline

    def work(where: "torch.device") -> Mesh:
        pipeline = warm_pipeline(None if weights is None else Path(weights), part_of(progress, 0.02, 0.15))
        found = person_mask(picture, person, where, part_of(progress, 0.15, 0.3)) if given is None else given
        front, rear = Shot(picture.rgb, found, picture.focal, measured), None
        if behind is not None:
            try:
                rear = Shot(
                    behind.rgb, person_mask(behind, 1, where, part_of(progress, 0.3, 0.4)), behind.focal
                )
            except BodycastError as error:
                raise BodycastError(f"Cannot use {back} as the back: {error}") from error
        with visiting(where, *pipeline.models):
            return pipeline(front, rear, finish, part_of(progress, 0.4, 0.97))

    textured = texture and (output is None or Path(output).suffix.lower() in (".glb", ".obj"))
    finish = Finish(resolution, height, refine, rig, faces, textured)
    mesh = run_on(device, work)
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
    frames: tuple[int, int | None] = (0, None),
    smoothing: float = 1.0,
    overlay: str | Path | None = None,
    save_calibration: str | Path | None = None,
    device: str | None = None,
    weights: str | Path | None = None,
    progress: Progress = silent,
) -> "Take | list[Take]":
    """A body that moves as the person in the cameras' footage does. A list if `people` is "all".

    Args:
        cameras: For each camera a video, a folder of frames, one still, or a folder of OpenPose JSON.
        output: A .npz, .glb or .bvh file to write. For everybody, the names end in _1, _2 and so on.
        calibration: A file or folder in one of the formats of docs/calibration.md. Without one, the
            cameras are found from the person.
        people: Which person, counting from the largest, or "all".
        body: An official SMPL, SMPL-H or SMPL-X file, used instead of the open body.
        height: Metres when standing straight. With everybody, it is the first person's.
        fps: The first camera's real frame rate. The default is the video's, else 30.
        skeleton: Of OpenPose JSON: "body25", "body25b", "coco17" or "halpe26". Recognised if not given.
        image_size: Width and height of the pictures behind OpenPose JSON, if not the calibration's.
        frames: The first and last frame to fit, in the first camera's footage, from 0.
        smoothing: Above 1 is calmer, and below 1 follows each frame more closely.
        overlay: An .mp4 file to write, which shows the bodies over the footage.
        save_calibration: A .toml file to write the cameras to. Cameras that were found from the person go
            beside `output` by default, in a file whose name ends in _cameras.toml.
        device: A torch device. The default is CUDA, then MPS, then the CPU, which also solves short takes.
        weights: A folder that `bodycast-train motion` wrote.
        progress: Called with the current stage and the finished share.

    Raises:
        BodycastError: For anything that the caller can put right.
    """
    paths = [Path(path) for path in ([cameras] if isinstance(cameras, str | Path) else cameras)]
    _check_height(height)
    if not 1 <= len(paths) <= MAX_CAMERAS:
        raise BodycastError(f"A fit needs from 1 to {MAX_CAMERAS} cameras, not {len(paths)}.")
    if people != "all" and not (isinstance(people, int) and people >= 1):
        raise BodycastError("People are numbered from 1, largest first.")
    if fps is not None and not RATES[0] <= fps <= RATES[1]:
        raise BodycastError(f"The frame rate must be between {RATES[0]} and {RATES[1]}, not {fps}.")
    if image_size is not None and min(image_size) < 1:
        raise BodycastError("The image size must be positive.")
    if frames[0] < 0 or (frames[1] is not None and frames[1] < frames[0]):
        raise BodycastError("The frame range must start at 0 or later, and not end before it starts.")
    if not 0 <= smoothing <= MOST_SMOOTHING:
        raise BodycastError(f"The smoothing must be between 0 and {MOST_SMOOTHING}, not {smoothing}.")
    if missing := [path for path in paths if not path.exists()]:
        raise BodycastError(f"{missing[0]} does not exist.")
    for written, suffixes in (output, TAKE_SUFFIXES), (overlay, [".mp4"]), (save_calibration, [".toml"]):
        if written is not None:
            check_writable(written, suffixes)
    check_device(device)

    from bodycast.formats.bodies import read_body
    from bodycast.formats.calibration import camera_names, match_cameras, read_calibration, write_calibration
    from bodycast.formats.takes import write_take
    from bodycast.motion.recording import Recording
    from bodycast.motion.weights import load_learned

    progress("Reading the cameras", 0.0)
    rig, recording = None if calibration is None else read_calibration(calibration), Recording.open(paths)
    if output is not None and save_calibration is None and len(paths) > 1 and not (rig and rig.posed):
        check_writable(save_calibration := cameras_path(output))
    if overlay is not None and not recording.footage:
        raise BodycastError("An overlay needs footage, and these cameras have only keypoints.")
    for written in filter(None, (output, overlay, save_calibration)):
        _check_not_input(Path(written), [*paths, body, rig.path if rig else None])
    sizes = recording.sizes(image_size and (image_size[0], image_size[1]))
    matched = match_cameras(rig, paths, sizes) if rig else repeat(None)
    model, learned = read_body(body), load_learned(weights)
    if device not in (None, "cpu"):
        run_with_gpu(device, repr)  # refuses a card that does not work, before any footage is read

    from bodycast.motion.arranging import Shot
    from bodycast.motion.capture import Wishes, capture
    from bodycast.motion.smplify.solver import Solving

    seen, fitted = (0.8 if recording.footage else 0.3), (0.9 if overlay else 0.99)
    wanted = None if people == "all" else people
    views = recording.sightings(
        skeleton, learned.reader, part_of(progress, 0.0, seen), learned.regressor, frames, wanted, device
    )
    films = recording.footage or repeat(None)
    shots = list(map(Shot, views, films, sizes, matched))
    wishes = Wishes(wanted, height, fps, frames, Solving(smoothing, device))
    takes, shots = capture(shots, rig, model, learned, wishes, part_of(progress, seen, fitted))
    if output is not None:
        for take, path in zip(takes, take_paths(output, people, len(takes)), strict=True):
            write_take(take, path)
    if save_calibration is not None:
        kept = {shot.view.path for shot in shots}
        left_out = [name for name, path in zip(camera_names(paths), paths, strict=True) if path not in kept]
        write_calibration(takes[0].cameras, save_calibration, left_out)
    if overlay is not None:
        from bodycast.motion.overlay import write_overlay

        footage = [shot.footage for shot in shots if shot.footage]
        write_overlay(takes, footage, Path(overlay), part_of(progress, fitted, 1.0))
    progress("Done", 1.0)
    return takes if people == "all" else takes[0]


def cameras_path(output: str | Path) -> Path:
    return Path(output).with_name(f"{Path(output).stem}_cameras.toml")


def take_paths(output: str | Path, people: int | str, count: int) -> list[Path]:
    path = Path(output)
    return [path.with_stem(f"{path.stem}_{n + 1}") for n in range(count)] if people == "all" else [path]


def _check_height(height: float | None) -> None:
    if height is not None and not HEIGHTS[0] <= height <= HEIGHTS[1]:
        raise BodycastError(f"The height must be between {HEIGHTS[0]} and {HEIGHTS[1]} metres, not {height}.")


def _check_not_input(path: Path, inputs: Sequence[str | Path | None]) -> None:
    if path.exists() and any(each and Path(each).exists() and path.samefile(each) for each in inputs):
        raise BodycastError(f"Cannot write {path}: it is one of the inputs.")
