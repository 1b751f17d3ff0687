"""A textured triangle mesh that may carry skin weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import BinaryIO, Literal

import numpy as np
from PIL import Image
from scipy import sparse

from bodycast.mesh import face_normals
from bodycast.vectors import dot, unit
from bodycast_training.people.skeleton import BONE, Skeleton

Kind = Literal["skin", "hair", "cloth", "gear", "avatar", "scan", "coat", "plain"]
"""What a surface is made of, which decides how it is loosened and repainted.

`gear` is stiff (shoes, hats); `avatar` mixes skin and cloth in one texture; `scan` is left as it is;
`coat` and `plain` are generated, have no texture, and are always painted.
"""

TEXTURE_LIMIT = 2048


def read_texture(source: BinaryIO | str) -> np.ndarray:
    with Image.open(source) as image:
        image.thumbnail((TEXTURE_LIMIT, TEXTURE_LIMIT))
        return np.array(image.convert("RGBA"))


def flat_texture(shade: int = 255) -> np.ndarray:
    return np.array([[[shade, shade, shade, 255]]], np.uint8)


@dataclass(frozen=True)
class Material:
    kind: Kind
    color: np.ndarray = field(default_factory=flat_texture)
    """(H, W, 4) uint8 sRGB. Texels with alpha under a half are holes."""
    normal_map: np.ndarray | None = None
    """(H, W, 4) uint8 in tangent space, green pointing up the picture."""


@dataclass(frozen=True)
class Figure:
    faces: np.ndarray
    materials: tuple[Material, ...]
    skeleton: Skeleton | None
    # The rest is per vertex.
    vertices: np.ndarray
    uv: np.ndarray
    """Origin at the top left of the texture."""
    material: np.ndarray
    weights: np.ndarray
    tint: np.ndarray
    """sRGB from 0 to 1, multiplying the texture."""
    weave: np.ndarray
    """Metres across and along the cloth, which place folds and patterns."""

    def made_of(self, *kinds: Kind) -> np.ndarray:
        """Which vertices have a material of one of these kinds."""
        return np.array([m.kind in kinds for m in self.materials])[self.material]

    @property
    def height(self) -> float:
        return float(np.ptp(self.vertices[:, 1]))


_PER_VERTEX = [f.name for f in fields(Figure)][3:]


def part(
    vertices: np.ndarray, faces: np.ndarray, material: Material, **attributes: np.ndarray | None
) -> Figure:
    """A figure of one material. Attributes that are not given get neutral values."""
    n = len(vertices)
    values = {
        "uv": np.zeros((n, 2)),
        "weights": np.zeros((n, len(BONE)), np.float32),
        "tint": np.ones((n, 3)),
        "weave": np.zeros((n, 2)),
        "vertices": vertices,
    } | {name: value for name, value in attributes.items() if value is not None}
    floats = {name: np.asarray(value, np.float32) for name, value in values.items()}
    return Figure(faces.astype(np.int32), (material,), None, material=np.zeros(n, np.int32), **floats)


def merge(parts: Sequence[Figure], skeleton: Skeleton | None) -> Figure:
    if not parts:
        raise ValueError("no triangles were found")
    values = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _PER_VERTEX}
    counts = [len(p.vertices) for p in parts]
    values["material"] += np.repeat(np.cumsum([0] + [len(p.materials) for p in parts[:-1]]), counts)
    faces = np.concatenate(
        [p.faces + start for p, start in zip(parts, np.cumsum([0, *counts]), strict=False)]
    )
    return Figure(faces.astype(np.int32), sum((p.materials for p in parts), ()), skeleton, **values)


def sum_on_vertices(faces: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """For each vertex, the sum of the (F, C) values of the faces around it."""
    ones = np.ones(faces.size, np.float32)
    touching = sparse.csc_array((ones, faces.ravel(), np.arange(0, faces.size + 1, 3)), (count, len(faces)))
    return touching @ values


def smooth_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Unit normals that are continuous across texture seams."""
    cells = np.rint(vertices * 2e4).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    _, welded = np.unique(cells, return_inverse=True)
    return unit(sum_on_vertices(welded[faces], face_normals(vertices, faces), len(vertices)))[welded]


def refine(figure: Figure, edge: float = 0.028) -> Figure:
    """Split every face in four, on a rounded surface, if the typical face is longer than `edge` metres."""
    areas = np.linalg.norm(face_normals(figure.vertices, figure.faces), axis=1)
    if np.sqrt(areas @ areas / areas.sum()) < edge:
        return figure
    count = len(figure.vertices)
    ends = np.sort(np.stack([figure.faces, np.roll(figure.faces, -1, 1)], -1), -1).astype(np.int64)
    keys, middle = np.unique(ends[..., 0] * count + ends[..., 1], return_inverse=True)
    a, b = np.divmod(keys, count)
    values = {}
    for name in _PER_VERTEX:
        old = getattr(figure, name)
        values[name] = np.concatenate([old, ((old[a] + old[b]) / 2).astype(old.dtype)])
    normals = smooth_normals(figure.vertices, figure.faces)
    along = figure.vertices[b] - figure.vertices[a]
    bulge = dot(along, normals[b])[:, None] * normals[b] - dot(along, normals[a])[:, None] * normals[a]
    values["vertices"][count:] += bulge / 8
    nodes = np.hstack([figure.faces, middle.reshape(-1, 3) + count]).astype(np.int32)
    faces = nodes[:, [[0, 3, 5], [1, 4, 3], [2, 5, 4], [3, 4, 5]]].reshape(-1, 3)
    return Figure(faces, figure.materials, figure.skeleton, **values)
