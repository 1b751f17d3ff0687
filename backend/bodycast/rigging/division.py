"""A surface, shared out among the parts of the figure that was fitted to it."""

from dataclasses import dataclass

import numpy as np

from bodycast.body.posed import PosedBody
from bodycast.geometry.surface import Surface
from bodycast.rigging.figure import Figure, fit_figure
from bodycast.rigging.parts import ROOTS, divide
from bodycast.rigging.patches import Patches


@dataclass(frozen=True, eq=False)
class Division:
    patches: Patches
    figure: Figure
    parts: np.ndarray
    """(N,) for each patch, as in `bodycast.rigging.parts`."""
    gaps: np.ndarray
    """(N,) and `nearest`: each patch's `Figure.match` within its part."""
    nearest: np.ndarray

    @staticmethod
    def of(surface: Surface, body: PosedBody) -> "Division":
        """`body` is `bodycast.rigging.figure.HEIGHT` tall."""
        patches = Patches(surface)
        figure = fit_figure(body, patches.points, patches.normals)
        matches = [
            figure.match(patches.points, patches.normals, figure.parts == n) for n in range(len(ROOTS))
        ]
        gaps, nearest = (np.stack(each, 1) for each in zip(*matches, strict=True))
        parts, every = divide(patches, gaps, figure.joints), np.arange(patches.count)
        return Division(patches, figure, parts, gaps[every, parts], nearest[every, parts])
