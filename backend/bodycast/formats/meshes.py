"""Writing a mesh for other programs: Y up, facing +Z, in metres."""

import itertools
import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bodycast.formats.atomic import MESH_SUFFIXES, check_writable, replacing
from bodycast.formats.character import add_skin
from bodycast.formats.gltf import INDEX_DATA, VERTEX_DATA, Container
from bodycast.geometry.tangents import seams_cut, smooth_normals, tangents
from bodycast.mesh import Mesh, Texture

_SETTINGS = {
    "jpeg": (
        cv2.IMWRITE_JPEG_QUALITY,
        95,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    ),
    "png": (),
}


def write_mesh(mesh: Mesh, path: str | Path) -> None:
    """Write the format that the suffix names. A failure leaves `path` as it was.

    A texture goes inside a .glb, and into new files beside an .obj. PLY has vertex colours, and STL none.
    """
    check_writable(path, MESH_SUFFIXES)
    suffix = Path(path).suffix.lower()
    with replacing(path) as scratch:
        if suffix == ".glb":
            scratch.write_bytes(_glb(mesh))
        elif suffix == ".obj" and mesh.texture is not None:
            library, files = _materials(mesh.texture, scratch.parent, Path(path).stem)
            scratch.write_bytes(_obj(mesh, mesh.texture, library).encode())
            with ExitStack() as stack:
                for name, content in files.items():
                    stack.enter_context(replacing(scratch.with_name(name))).write_bytes(content)
        else:
            import trimesh

            turned = trimesh.Trimesh(
                _y_up(mesh.vertices), mesh.faces, vertex_colors=mesh.colors, process=False
            )
            turned.export(scratch, file_type=suffix[1:])


def _y_up(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    return np.stack([x, z, -y], 1)


def _encoded(rgb: np.ndarray, kind: str) -> bytes:
    return cv2.imencode(f".{kind}", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), _SETTINGS[kind])[1].tobytes()


def _glb(mesh: Mesh) -> bytes:
    file, texture = Container(), mesh.texture
    vertices = _y_up(mesh.vertices if mesh.rig is None else mesh.rig.rest_vertices)
    normals = smooth_normals(vertices, mesh.faces)
    surface: dict[str, Any] = {"metallicFactor": 0.0, "roughnessFactor": 0.9}
    material: dict[str, Any] = {"name": "Person", "pbrMetallicRoughness": surface}
    document: dict[str, Any] = {
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": "Person", "mesh": 0}],
    }
    if texture is None:
        # glTF's vertex colours are linear. In 8 bits, dark tones would band.
        srgb = np.arange(256) / 255
        linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
        rgba = (linear * 65535).round()[np.pad(mesh.colors, ((0, 0), (0, 1)), constant_values=255)]
        attributes = {"COLOR_0": file.add(rgba, "<u2", VERTEX_DATA, normalized=True)}
        faces, sources = mesh.faces, np.arange(len(vertices))
    else:
        faces, corners = seams_cut(mesh.faces, texture.uv)
        sources, uv = mesh.faces.ravel()[corners], texture.uv.reshape(-1, 2)[corners]
        attributes = {"TEXCOORD_0": file.add(uv, target=VERTEX_DATA)}
        pictures = [("Person Color", texture.color, "jpeg")]
        surface["baseColorTexture"] = {"index": 0}
        if texture.normal_map is not None:
            along = tangents(vertices[sources], normals[sources], uv, faces)
            attributes["TANGENT"] = file.add(np.c_[along, np.ones(len(along))], target=VERTEX_DATA)
            pictures.append(("Person Normal", texture.normal_map, "png"))
            material["normalTexture"] = {"index": 1}
        document["textures"] = [{"source": number} for number in range(len(pictures))]
        document["images"] = [
            {"name": name, "mimeType": f"image/{kind}", "bufferView": file.add_bytes(_encoded(rgb, kind))}
            for name, rgb, kind in pictures
        ]
    attributes["POSITION"] = file.add(vertices[sources], target=VERTEX_DATA, bounds=True)
    attributes["NORMAL"] = file.add(normals[sources], target=VERTEX_DATA)
    primitive = {
        "attributes": attributes,
        "indices": file.add(faces.ravel(), "<u4", INDEX_DATA),
        "material": 0,
    }
    document |= {"meshes": [{"name": "Person", "primitives": [primitive]}], "materials": [material]}
    if mesh.rig is not None:
        add_skin(document, file, mesh.rig, sources)
    return file.pack(document)


def _materials(texture: Texture, folder: Path, stem: str) -> tuple[str, dict[str, bytes]]:
    """The name of an OBJ's .mtl, and those of its files that are not in the folder yet.

    No file is ever replaced: it may be the photo, or have been painted on. OBJ cannot quote a name,
    and leaves its encoding open, so these are plain ASCII.
    """
    color, normal = (
        None if rgb is None else _encoded(rgb, "png") for rgb in (texture.color, texture.normal_map)
    )
    plain = re.sub(r"[^A-Za-z0-9.-]+", "_", stem).strip("_.-")[:100] or "person"
    for number in itertools.count(1):
        name = plain if number == 1 else f"{plain}_{number}"
        text = f"newmtl Person\nKd 1 1 1\nKs 0 0 0\nNs 10\nmap_Kd {name}_color.png\n"
        if normal:  # not `map_Bump`, which Blender 4.2 would read as sRGB and shade wrongly
            text += f"norm {name}_normal.png\n"
        files = {f"{name}.mtl": text.encode(), f"{name}_color.png": color, f"{name}_normal.png": normal}
        needed = {each: data for each, data in files.items() if data and not _holds(folder / each, data)}
        if not any(os.path.lexists(folder / each) for each in needed):
            break
    return f"{name}.mtl", needed


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _obj(mesh: Mesh, texture: Texture, library: str) -> str:
    vertices, (cut, corners) = _y_up(mesh.vertices), seams_cut(mesh.faces, texture.uv)
    blocks = (
        ("v %.8f %.8f %.8f\n", vertices),
        ("vt %.7f %.7f\n", texture.uv.reshape(-1, 2)[corners] * (1, -1) + (0, 1)),
        ("vn %.4f %.4f %.4f\n", smooth_normals(vertices, mesh.faces)),
        ("f %d/%d/%d %d/%d/%d %d/%d/%d\n", np.dstack([mesh.faces, cut, mesh.faces]) + 1),
    )
    rows = (line * len(values) % tuple(values.ravel().tolist()) for line, values in blocks)
    return "".join([f"mtllib {library}\no Person\nusemtl Person\ns 1\n", *rows])
