"""Colours a surface from photos, and fills what they do not show."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bodycast.mesh import Mesh, Texture
from bodycast.photo.sight import Sight
from bodycast.rigging.statue import Statue
from bodycast.texture.anatomy import dissect
from bodycast.texture.atlas import unwrap
from bodycast.texture.baking import normal_map, refined
from bodycast.texture.paint import mixed
from bodycast.texture.picture import picture


def painted(statue: Statue, sights: Sequence[Sight], textured: bool, movable: bool = True) -> Mesh:
    """The statue in colour.

    Args:
        sights: The main photo first. The others are matched to its colours.
        textured: Whether to make a `Texture` beside the vertex colours, with a normal map if faces went.
        movable: Whether a hand may leave its pocket, and so is painted as skin.
    """
    result, working, texture = statue.result, statue.working, None
    anatomy = dissect(statue, sights[0])
    with ThreadPoolExecutor(1) as beside:
        mixing = beside.submit(mixed, anatomy, sights, movable)
        if textured:
            rough = unwrap(anatomy)
            drawing = beside.submit(lambda: picture(mixing.result(), rough))
            atlas = rough if working.light is working.full else refined(rough, working)
            normals = None if result.light is result.full else normal_map(result, atlas)
            texture = Texture(atlas.uv, drawing.result(), normals)
    return Mesh(result.light.vertices, result.light.faces, mixing.result().at(working.located), texture)
