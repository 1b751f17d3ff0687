"""Carries a light surface's UVs to the full one, and the full one's normals back as a map."""

import numpy as np

from bodycast.geometry.raster import Coverage, cover
from bodycast.geometry.reduction import Reduction
from bodycast.geometry.surface import Surface, split
from bodycast.geometry.tangents import seams_cut, smooth_normals, tangents
from bodycast.mesh import vertex_normals
from bodycast.texture.atlas import Atlas, untangled
from bodycast.texture.texels import nearest_of, texels_of
from bodycast.vectors import dot, unit

SIDE = 1024
"""Of the normal map."""


def refined(atlas: Atlas, reduction: Reduction) -> Atlas:
    """The light surface's atlas, for the full one. Faces across a seam reach into the gutter."""
    under, faces = reduction.located.faces, reduction.full.faces
    owners = atlas.charts[under]
    a, b, c = owners.take(faces).T
    leads = np.where((b == c) | (a > b), faces[:, 1], faces[:, 0])
    charts = owners[leads]
    cut, sources, own = split(faces, charts[:, None])
    beside = np.empty(len(sources), np.int32)
    for corner in cut.T:
        beside[corner] = leads
    under = under[np.where(owners[sources] == own, sources, beside)]
    shares = reduction.light.shares(under, reduction.full.vertices.take(sources, 0))
    corners = atlas.uv @ np.array([1, -1j], np.complex64)
    points = untangled(dot(shares.T, corners.take(under, 0)), cut)
    uv = np.column_stack([points.real, -points.imag]).clip(0, 1).astype(np.float32)
    return Atlas(uv.take(cut, 0), charts)


def normal_map(reduction: Reduction, atlas: Atlas) -> np.ndarray:
    """(SIDE, SIDE, 3) uint8, for an atlas of the light surface."""
    full, located, texels = reduction.full, reduction.located, texels_of(atlas.uv, SIDE)
    a, b, c = atlas.charts[located.faces].take(full.faces).T
    whole = full.faces.compress((a == b) & (b == c), 0)
    covered = cover((located.blend(atlas.uv) * SIDE - 0.5).take(whole, 0), (SIDE, SIDE))
    wanted = covered.spread(vertex_normals(full.vertices, full.faces).astype(np.float32), whole)
    entries = texels.nearest.take(covered.pixels)
    light = Coverage(covered.pixels, texels.inner.faces[entries], texels.inner.shares.take(entries, 0))
    normal, tangent = np.hsplit(light.blend(_frames(reduction.light, atlas.uv)), 2)
    # Viewers do not square up the interpolated frame, so this inverts it as it is.
    up = np.cross(normal, tangent)
    local = np.column_stack([dot(wanted, axis) for axis in (np.cross(up, normal), up, np.cross(tangent, up))])
    local[:, 2] = local[:, 2].clip(0.1)
    codes = np.vstack([unit(local) * 127.5 + 128, (128, 128, 255)]).clip(0, 255).astype(np.uint8)
    away, nearest = nearest_of(covered.pixels, SIDE)
    return codes.take(np.where(away < 6, nearest, -1), 0)


def _frames(surface: Surface, uv: np.ndarray) -> np.ndarray:
    """(F, 3, 6): each corner's normal and tangent."""
    cut, corners = seams_cut(surface.faces, uv)
    sources = surface.faces.ravel()[corners]
    normals = smooth_normals(surface.vertices, surface.faces)[sources]
    return np.hstack(
        [normals, tangents(surface.vertices[sources], normals, uv.reshape(-1, 2)[corners], cut)]
    )[cut]
