"""Loads a person from any mesh file, at human size."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from bodycast.errors import BodycastError
from bodycast_training.people.figure import Figure, Material, flat_texture, merge, part
from bodycast_training.people.gltf import read_gltf
from bodycast_training.people.skeleton import Skeleton

SUFFIXES = {".glb", ".gltf", ".obj", ".ply"}


def _read_scan(path: Path) -> Figure:
    import trimesh  # slow to import, and avatars do not need it

    parts = []
    for mesh in trimesh.load_scene(path, process=False).dump():
        if not isinstance(mesh, trimesh.Trimesh):
            continue
        visual = mesh.visual
        color, uv, tint = flat_texture(), None, None
        if isinstance(visual, trimesh.visual.ColorVisuals):
            tint = visual.vertex_colors[:, :3] / 255
        elif isinstance(visual, trimesh.visual.TextureVisuals) and visual.material.image is not None:
            color, uv = np.array(visual.material.image.convert("RGBA")), visual.uv * [1, -1] + [0, 1]
        parts.append(part(mesh.vertices, mesh.faces, Material("scan", color), uv=uv, tint=tint))
    return merge(parts, None)


def load_person(path: Path) -> Figure:
    """A rigged avatar or a scan, which must be Y up and face +Z. Any power of ten of metres will do."""
    try:
        figure = read_gltf(path) if path.suffix.lower() in {".glb", ".gltf"} else _read_scan(path)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
        raise BodycastError(f"{path} is not a readable triangle mesh ({error}).") from error
    if not np.isfinite(figure.vertices).all():
        raise BodycastError(f"{path} has positions or transforms that are not numbers.")
    if not figure.height > np.ptp(figure.vertices[:, 2]) / 2:
        raise BodycastError(f"{path} lies along Z; export it with Y up.")
    scale = np.float32(10.0 ** -np.round(np.log10(figure.height / 1.5)))
    skeleton = figure.skeleton and Skeleton(figure.skeleton.joints * scale)
    return replace(figure, vertices=figure.vertices * scale, skeleton=skeleton)
