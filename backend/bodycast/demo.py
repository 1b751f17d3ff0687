"""The first thing to run: a bundled picture becomes a mesh and a preview."""

from pathlib import Path

from PIL import Image

from bodycast.api import reconstruct
from bodycast.formats.atomic import replacing
from bodycast.formats.pictures import read_photo
from bodycast.preview import sheet
from bodycast.progress import Progress

PHOTO = Path(__file__).with_name("demo.png")


def demo(folder: Path, device: str | None, progress: Progress) -> tuple[Path, Path]:
    """Returns the mesh and the preview that it wrote."""
    mesh_path, preview_path = folder / "person.glb", folder / "preview.png"
    mesh = reconstruct(PHOTO, mesh_path, device=device, progress=progress)
    with replacing(preview_path) as scratch:
        Image.fromarray(sheet(read_photo(PHOTO).rgb, mesh)).save(scratch)
    return mesh_path, preview_path
