"""A finished surface, and what painting and binding it have in common."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.posed import PosedBody
from bodycast.geometry.reduction import Reduction, reduced, thinned
from bodycast.geometry.surface import Surface
from bodycast.rigging.division import Division
from bodycast.rigging.figure import standard


@dataclass(frozen=True, eq=False)
class Statue:
    body: PosedBody
    result: Reduction
    """From the whole surface to the one within the face budget."""
    working: Reduction
    """From that one to a stand-in, on which everything smooth is worked out."""
    division: Division
    """Of the stand-in, at the standard height."""

    @staticmethod
    def of(vertices: np.ndarray, faces: np.ndarray, body: PosedBody, budget: int | None = None) -> "Statue":
        """From a closed surface and the body that was fitted to it. It stays closed within the `budget`."""
        full = Surface(vertices.astype(np.float32), np.ascontiguousarray(faces, np.int32))
        result = reduced(full, body, budget or len(faces))
        working, (standing, scale) = thinned(result.light, body), standard(body)
        division = Division.of(Surface(scale * working.light.vertices, working.light.faces), standing)
        return Statue(body, result, working, division)
