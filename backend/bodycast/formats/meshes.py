"""Writing a mesh for other programs: Y up, facing +Z, in metres."""

import json
import os
import struct
from pathlib import Path

import numpy as np

from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.mesh import Mesh, vertex_normals

MESH_SUFFIXES = (".glb", ".obj", ".ply", ".stl")


def check_mesh_path(path: str | Path) -> None:
    """Refuse a path that `write_mesh` would fail on, before any work is done. Creates nothing."""
    if Path(path).suffix.lower() not in MESH_SUFFIXES:
        raise BodycastError(f"Cannot write {path}: the name must end in .glb, .obj, .ply or .stl.")
    target = Path(os.path.realpath(path))
    try:
        if target.is_dir():
            raise BodycastError(f"Cannot write {path}: it is a folder.")
        folder = next((parent for parent in target.parents if parent.exists()), target.parent)
    except OSError as error:
        raise BodycastError(f"Cannot write {path}: {error.strerror}.") from error
    if not folder.is_dir():
        raise BodycastError(f"Cannot write {path}: {folder} is not a folder.")
    # Only trying tells the truth on network shares and on Windows; `tempfile` retries for ever there.
    probe = folder / f".bodycast-{os.urandom(8).hex()}"
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise BodycastError(f"Cannot write {path}: no file can be created in {folder}.") from error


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
    positions = np.asarray(vertices, "<f4")
    float32, uint16, uint32, vertex_buffer, index_buffer = 5126, 5123, 5125, 34962, 34963
    bounds = {"min": positions.min(axis=0).tolist(), "max": positions.max(axis=0).tolist()}
    arrays: list[tuple[np.ndarray, dict[str, object]]] = [
        (positions, {"componentType": float32, "type": "VEC3", **bounds}),
        (vertex_normals(vertices, faces).astype("<f4"), {"componentType": float32, "type": "VEC3"}),
        (
            (linear * 65535).round().astype("<u2")[rgba],
            {"componentType": uint16, "type": "VEC4", "normalized": True},
        ),
        (faces.astype("<u4").ravel(), {"componentType": uint32, "type": "SCALAR"}),
    ]
    binary, views, accessors = b"", [], []
    for index, (array, accessor) in enumerate(arrays):
        target = index_buffer if array.ndim == 1 else vertex_buffer
        views.append({"buffer": 0, "byteOffset": len(binary), "byteLength": array.nbytes, "target": target})
        accessors.append({"bufferView": index, "count": len(array), **accessor})
        binary += array.tobytes()
    primitive = {"attributes": {"POSITION": 0, "NORMAL": 1, "COLOR_0": 2}, "indices": 3, "material": 0}
    document = {
        "asset": {"version": "2.0", "generator": "Bodycast"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": "Person", "mesh": 0}],
        "meshes": [{"name": "Person", "primitives": [primitive]}],
        "materials": [
            {"name": "Person", "pbrMetallicRoughness": {"metallicFactor": 0.0, "roughnessFactor": 0.9}}
        ],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(binary)}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN") + binary
    )
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
