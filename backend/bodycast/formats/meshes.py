"""Writing a mesh for other programs: Y up, facing +Z, in metres."""

from pathlib import Path

import numpy as np

from bodycast.errors import BodycastError
from bodycast.formats.atomic import check_writable, replacing
from bodycast.formats.gltf import INDEX_DATA, VERTEX_DATA, Container
from bodycast.mesh import Mesh, vertex_normals

MESH_SUFFIXES = (".glb", ".obj", ".ply", ".stl")


def check_mesh_path(path: str | Path) -> None:
    """Refuse a path that `write_mesh` would fail on, before any work is done. Creates nothing."""
    if Path(path).suffix.lower() not in MESH_SUFFIXES:
        raise BodycastError(f"Cannot write {path}: the name must end in .glb, .obj, .ply or .stl.")
    check_writable(path)


def write_mesh(mesh: Mesh, path: str | Path) -> None:
    """Write the format that the suffix names. STL has no colours; a failure leaves `path` as it was."""
    import trimesh

    check_mesh_path(path)
    x, y, z = mesh.vertices.T
    turned = trimesh.Trimesh(np.stack([x, z, -y], 1), mesh.faces, vertex_colors=mesh.colors, process=False)
    suffix = Path(path).suffix.lower()
    with replacing(path) as scratch:
        if suffix == ".glb":
            scratch.write_bytes(_glb(turned.vertices, turned.faces, mesh.colors))
        else:
            turned.export(scratch, file_type=suffix[1:])


def _glb(vertices: np.ndarray, faces: np.ndarray, colors: np.ndarray) -> bytes:
    """glTF's vertex colours are linear. In the 8 bits that trimesh writes, dark tones would band."""
    srgb = np.arange(256) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    rgba = np.pad(colors, ((0, 0), (0, 1)), constant_values=255)
    file = Container()
    attributes = {
        "POSITION": file.add(vertices, target=VERTEX_DATA, bounds=True),
        "NORMAL": file.add(vertex_normals(vertices, faces), target=VERTEX_DATA),
        "COLOR_0": file.add((linear * 65535).round()[rgba], "<u2", VERTEX_DATA, normalized=True),
    }
    primitive = {
        "attributes": attributes,
        "indices": file.add(faces.ravel(), "<u4", INDEX_DATA),
        "material": 0,
    }
    document = {
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": "Person", "mesh": 0}],
        "meshes": [{"name": "Person", "primitives": [primitive]}],
        "materials": [
            {"name": "Person", "pbrMetallicRoughness": {"metallicFactor": 0.0, "roughnessFactor": 0.9}}
        ],
    }
    return file.pack(document)
