"""Carries a light surface's UVs to the full one, and the full one's normals back as a map."""

import numpy as np

from bodycast.mesh import vertex_normals
from bodycast.raster import Coverage, cover
from bodycast.texture.atlas import Atlas, untangled
from bodycast.texture.reduction import Reduction, shares_in
from bodycast.texture.surface import Surface, dot, split, unit
from bodycast.texture.tangents import seams_cut, smooth_normals, tangents
from bodycast.texture.texels import SIDE, Texels, blended, nearest_of


def refined(atlas: Atlas, reduction: Reduction) -> Atlas:
    """The light surface's atlas, for the full one. Faces across a seam reach into the gutter."""
    under, faces = reduction.located[0], reduction.full.faces
    a, b, c = atlas.charts[under[faces.T]]
    leads = under[np.where(b == c, faces[:, 1], np.where(a <= b, faces[:, 0], faces[:, 1]))]
    charts = atlas.charts[leads]
    cut, sources, own = split(faces, charts)
    beside = np.empty(len(sources), np.int64)
    beside[cut] = leads[:, None]
    under = np.where(atlas.charts[under[sources]] == own, under[sources], beside)
    shares = shares_in(reduction.light, under, reduction.full.vertices[sources])
    points = untangled(dot(shares, atlas.uv[under] @ np.array([1, -1j])), cut)
    return Atlas(np.column_stack([points.real, -points.imag]).clip(0, 1).astype(np.float32)[cut], charts)


def normal_map(reduction: Reduction, atlas: Atlas, texels: Texels) -> np.ndarray:
    """(SIDE, SIDE, 3) uint8, for an atlas of the light surface."""
    full, (under, shares) = reduction.full, reduction.located
    a, b, c = atlas.charts[under[full.faces.T]]
    whole = full.faces[(a == b) & (b == c)]
    places = np.einsum("nk,nkc->nc", shares, atlas.uv[under]) * SIDE - 0.5
    covered = cover(places[whole], (SIDE, SIDE))
    wanted = blended(covered, vertex_normals(full.vertices, full.faces)[whole])
    entries = texels.nearest.ravel()[covered.pixels]
    light = Coverage(covered.pixels, texels.inner.faces[entries], texels.inner.shares[entries])
    normal, tangent = np.hsplit(blended(light, _frames(reduction.light, atlas.uv)), 2)
    # Viewers do not square up the interpolated frame, so this inverts it as it is.
    up = np.cross(normal, tangent)
    local = np.column_stack([dot(wanted, axis) for axis in (np.cross(up, normal), up, np.cross(tangent, up))])
    local[:, 2] = local[:, 2].clip(0.1)
    codes = np.vstack([unit(local) * 127.5 + 128, (128, 128, 255)]).clip(0, 255).astype(np.uint8)
    away, nearest = nearest_of(covered.pixels)
    return codes.take(np.where(away < 6, nearest, -1), 0)


def _frames(surface: Surface, uv: np.ndarray) -> np.ndarray:
    """(F, 3, 6): each corner's normal and tangent."""
    cut, corners = seams_cut(surface.faces, uv)
    sources = surface.faces.ravel()[corners]
    normals = smooth_normals(surface.vertices, surface.faces)[sources]
    return np.hstack(
        [normals, tangents(surface.vertices[sources], normals, uv.reshape(-1, 2)[corners], cut)]
    )[cut]
