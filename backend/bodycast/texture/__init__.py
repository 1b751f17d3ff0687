"""Colours a surface from photos, fills what they do not show, and lightens it to a face budget."""

from collections.abc import Sequence

import numpy as np

from bodycast.body.posed import PosedBody
from bodycast.mesh import Mesh, Texture
from bodycast.photo.sight import Sight
from bodycast.texture.anatomy import dissect
from bodycast.texture.atlas import unwrap
from bodycast.texture.baking import normal_map, refined
from bodycast.texture.paint import mixed
from bodycast.texture.reduction import reduced
from bodycast.texture.surface import Surface
from bodycast.texture.texels import texels_of

_WORKING = 60_000
"""A surface with more faces is unwrapped and painted through a lighter stand-in."""


def painted(
    vertices: np.ndarray,
    faces: np.ndarray,
    body: PosedBody,
    sights: Sequence[Sight],
    budget: int | None,
    textured: bool,
    movable: bool = True,
) -> Mesh:
    """A closed surface in colour, still closed, with at most `budget` faces.

    Args:
        body: Fitted to the surface, in the same space.
        sights: The main photo first. The others are matched to its colours.
        textured: Whether to make a `Texture` beside the vertex colours, with a normal map if faces went.
        movable: Whether a hand may leave its pocket, and so is painted as skin.
    """
    full = Surface(vertices.astype(np.float32), faces.astype(np.int32))
    result = reduced(full, body, budget or len(faces))
    mesh = result.light
    working = reduced(mesh, body, _WORKING if len(mesh.faces) <= _WORKING else _WORKING * 2 // 3)
    anatomy = dissect(working.light, body, sights[0])
    paint = mixed(anatomy, sights, movable)
    texture = None
    if textured:
        atlas = unwrap(anatomy)
        texels = texels_of(atlas.uv)
        color = paint.picture(atlas, texels)
        if working.light is not mesh:
            atlas = refined(atlas, working)
            texels = texels if mesh is full else texels_of(atlas.uv)
        texture = Texture(atlas.uv, color, None if mesh is full else normal_map(result, atlas, texels))
    return Mesh(mesh.vertices, mesh.faces, paint.at(*working.located), texture)
