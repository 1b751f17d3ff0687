"""Reads glTF avatars with their skins, which trimesh drops."""

import base64
import io
import json
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy.spatial.transform import Rotation

from bodycast.errors import BodycastError
from bodycast_training.people.figure import Figure, Material, flat_texture, merge, part, read_texture
from bodycast_training.people.skeleton import BONE, reduce_rig

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class _Document:
    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        text, binary = path.read_bytes(), b""
        if path.suffix.lower() == ".glb":
            (length,) = struct.unpack_from("<I", text, 12)
            text, binary = text[20 : 20 + length], text[28 + length :]
        self.json = json.loads(text)
        if needed := set(self.json.get("extensionsRequired", [])) - {"KHR_mesh_quantization"}:
            raise BodycastError(
                f"{path} needs {', '.join(sorted(needed))}; export it without that extension."
            )
        self.buffers = [self._fetch(b["uri"]) if "uri" in b else binary for b in self.json["buffers"]]

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return (self.folder / unquote(uri)).read_bytes()

    def _view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        data = memoryview(self.buffers[view["buffer"]])[view.get("byteOffset", 0) :][: view["byteLength"]]
        if not data or len(data) < view["byteLength"]:
            raise ValueError("it is cut short")
        return data

    def array(self, index: int) -> np.ndarray:
        accessor = self.json["accessors"][index]
        kind, width = np.dtype(_TYPES[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        stride = self.json["bufferViews"][accessor["bufferView"]].get("byteStride", kind.itemsize * width)
        data, start = self._view(accessor["bufferView"]), accessor.get("byteOffset", 0)
        values = np.ndarray((accessor["count"], width), kind, data, start, (stride, kind.itemsize))
        return values / np.iinfo(kind).max if accessor.get("normalized") else values

    def texture(self, reference: dict[str, Any]) -> np.ndarray:
        image = self.json["images"][self.json["textures"][reference["index"]]["source"]]
        data = self._fetch(image["uri"]) if "uri" in image else self._view(image["bufferView"])
        return read_texture(io.BytesIO(data))

    def material(self, source: dict[str, Any], rigged: bool) -> Material:
        metal = source.get("pbrMetallicRoughness", {})
        color = self.texture(metal["baseColorTexture"]) if "baseColorTexture" in metal else flat_texture()
        if "baseColorFactor" in metal:
            color = (color * np.power(metal["baseColorFactor"], [1 / 2.2] * 3 + [1])).astype(np.uint8)
        if source.get("alphaMode", "OPAQUE") == "OPAQUE":
            color[..., 3] = 255
        is_hair = any(word in source.get("name", "").lower() for word in ("hair", "opacity"))
        normal_map = self.texture(source["normalTexture"]) if "normalTexture" in source else None
        return Material("scan" if not rigged else "hair" if is_hair else "avatar", color, normal_map)


def _world_matrices(nodes: list[dict[str, Any]], parents: list[int]) -> np.ndarray:
    world = np.tile(np.eye(4), (len(nodes), 1, 1))
    pending = [index for index, parent in enumerate(parents) if parent < 0]
    for index in pending:
        node = nodes[index]
        local = np.array(node.get("matrix", np.eye(4)), float).reshape(4, 4).T
        if "matrix" not in node:
            rotation = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix()
            local[:3] = np.column_stack([rotation * node.get("scale", 1), node.get("translation", [0] * 3)])
        world[index] = local if parents[index] < 0 else world[parents[index]] @ local
        pending += node.get("children", [])
    return world


def read_gltf(path: Path) -> Figure:
    """The file's meshes in their stored pose. The figure has a skeleton if the rig is a humanoid's."""
    document = _Document(path)
    nodes = document.json["nodes"]
    parent_of = {child: index for index, node in enumerate(nodes) for child in node.get("children", [])}
    parents = [parent_of.get(index, -1) for index in range(len(nodes))]
    world = _world_matrices(nodes, parents)
    names = [node.get("name", "") for node in nodes]
    rig = reduce_rig(names, parents, world[:, :3, 3]) if "skins" in document.json else None
    owner = rig[1] if rig else np.zeros(len(nodes), int)
    sources: list[dict[str, Any]] = [*document.json.get("materials", []), {}]
    materials = [document.material(source, bool(rig)) for source in sources]

    parts = []
    for index, node in enumerate(nodes):
        for primitive in document.json["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []:
            if primitive.get("mode", 4) != 4:
                continue
            data = {name: document.array(at) for name, at in primitive["attributes"].items()}
            count = len(data["POSITION"])
            movers, matrices = np.array([index]), world[[index]]
            slots, shares = np.zeros((count, 1), int), np.ones((count, 1))
            if "skin" in node:
                skin = document.json["skins"][node["skin"]]
                movers = np.array(skin["joints"])
                binds = document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
                matrices, slots = world[movers] @ binds, data["JOINTS_0"]
                shares = data["WEIGHTS_0"] / data["WEIGHTS_0"].sum(1, keepdims=True)
            blend = np.einsum("vk,vkij->vij", shares, matrices[:, :3][slots])
            vertices = np.einsum("vij,vj->vi", blend[..., :3], data["POSITION"]) + blend[..., 3]
            weights = np.zeros((count, len(BONE)), np.float32)
            for bone, share in zip(owner[movers][slots].T, shares.T, strict=True):
                weights[np.arange(count), bone] += share
            corners = document.array(primitive["indices"]) if "indices" in primitive else np.arange(count)
            tint = data["COLOR_0"][:, :3] ** (1 / 2.2) if "COLOR_0" in data else None
            material = materials[primitive.get("material", -1)]
            piece = part(vertices, corners.reshape(-1, 3), material, uv=data.get("TEXCOORD_0"), tint=tint)
            parts.append(replace(piece, weights=weights))
    return merge(parts, rig[0] if rig else None)
