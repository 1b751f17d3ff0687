"""The Python API, which the command line and Blender's backend process both call."""

from pathlib import Path

from bodycast.errors import BodycastError
from bodycast.mesh import Mesh
from bodycast.progress import Progress, part_of, silent

RESOLUTIONS = 32, 1024
HEIGHTS = 0.3, 3.0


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
    if height is not None and not HEIGHTS[0] <= height <= HEIGHTS[1]:
        raise BodycastError(f"The height must be between {HEIGHTS[0]} and {HEIGHTS[1]} metres, not {height}.")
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
