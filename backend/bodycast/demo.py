"""The first thing to run: a bundled picture becomes a character, and three phone clips an animation."""

from dataclasses import replace
from pathlib import Path

from PIL import Image

from bodycast.api import cameras_path, fit, reconstruct
from bodycast.formats.atomic import replacing
from bodycast.formats.meshes import write_mesh
from bodycast.formats.pictures import read_photo
from bodycast.preview import sheet
from bodycast.progress import Progress, part_of

PHOTO = Path(__file__).with_name("demo.png")
CLIPS = [PHOTO.with_name(f"demo_{name}.mp4") for name in ("front", "left", "right")]
"""Rendered, uncalibrated, and started at different moments."""


def demo(folder: Path, device: str | None, progress: Progress) -> list[Path]:
    """Returns the files that it wrote."""
    mesh_path, rigged_path, preview_path = (
        folder / name for name in ("person.glb", "rigged.glb", "preview.png")
    )
    mesh = reconstruct(PHOTO, rigged_path, rig=True, device=device, progress=part_of(progress, 0.0, 0.5))
    write_mesh(replace(mesh, rig=None), mesh_path)
    with replacing(preview_path) as scratch:
        Image.fromarray(sheet(read_photo(PHOTO).rgb, mesh)).save(scratch)
    take_path, overlay_path = folder / "motion.glb", folder / "motion.mp4"
    fit(CLIPS, take_path, overlay=overlay_path, progress=part_of(progress, 0.5, 1.0))
    return [mesh_path, preview_path, take_path, overlay_path, cameras_path(take_path), rigged_path]
