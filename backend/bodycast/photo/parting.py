"""Cuts thin gaps into the solid, wherever it has fused limbs that are far apart on the body."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from bodycast.body.kinematics import JOINT, PARENTS
from bodycast.body.posed import PosedBody
from bodycast.photo import frustum
from bodycast.photo.volume import Volume
from bodycast.rigging.figure import HEIGHT, NEXT, Figure, fit_figure, joints_named
from bodycast.rigging.hem import along_legs, find_hem
from bodycast.rigging.parts import BEYOND, PART_OF_JOINT, ROOTS
from bodycast.rigging.territories import territories

_STEP = 0.012
"""The cells in which the parts are told apart. Lengths are those of a person `HEIGHT` tall."""
_COARSEST = 0.02
"""With larger cells than this, a gap would take too much of an arm."""
_GAP = 0.8
"""Cells to each side of a cut."""
_ROUNDING = 0.02
_ARMPIT, _CROOK = 0.085, 0.1
"""How near to the shoulder, and to an elbow or a knee, nothing is cut."""
_FOLDED = -0.2
_WEB = 0.009


@dataclass(frozen=True, eq=False)
class _Grid:
    """Every few cells of a volume, with an empty rim. Its points are in camera axes, without perspective."""

    volume: Volume
    perspective: float
    scale: float
    stride: int

    def points(self, cells: np.ndarray) -> np.ndarray:
        seen = (cells[:, [1, 0, 2]] - 1) * (self.stride * self.volume.cell) + self.volume.origin
        return frustum.from_frustum(seen, self.perspective) * self.scale

    def cells(self, points: np.ndarray) -> np.ndarray:
        seen = frustum.to_frustum(points / self.scale, self.perspective)
        return ((seen - self.volume.origin) / (self.stride * self.volume.cell) + 1)[:, [1, 0, 2]]

    def is_inside(self, points: np.ndarray) -> np.ndarray:
        fine = (self.cells(points) - 1) * self.stride
        return ndimage.map_coordinates(self.volume.distances, fine.T, order=0, cval=1) < 0


def part_limbs(volume: Volume, body: PosedBody, perspective: float) -> Volume:
    """`body` is in camera axes and crop units. A limb that is not where the body has it is left alone."""
    scale = HEIGHT / body.height
    if (cell := volume.cell * scale) > _COARSEST:
        return volume
    grid = _Grid(volume, perspective, scale, stride := max(round(_STEP / cell), 1))
    coarse = np.pad(volume.distances[::stride, ::stride, ::stride] / stride, 1, constant_values=2)
    skin = np.argwhere(np.abs(coarse) < 0.5)
    if not len(skin):
        return volume
    slopes = np.stack([coarse[*(skin + e).T] - coarse[*(skin - e).T] for e in np.eye(3, dtype=int)], 1)
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True).clip(1e-6)
    surface = grid.points(skin - slopes * coarse[*skin.T][:, None])
    figure = fit_figure(body.moved(np.eye(3), scale, np.zeros(3)), surface, slopes[:, [1, 0, 2]])

    solidity = np.where(coarse < 1, (0.5 - coarse).clip(0.05, 1), 0)
    shares = territories(solidity, *_seeds(figure, grid, coarse.shape))
    cells = np.argwhere(solidity)
    distances = volume.distances.copy()
    for ours, theirs, depths in _cuts(figure, grid.points(cells), find_hem(figure.joints, grid.is_inside)):
        _cut(distances, coarse, stride, cell, cells, shares @ ours, shares @ theirs, depths)
    global DEBUG
    DEBUG = figure, grid.points(cells), shares, coarse[*cells.T]
    return replace(volume, distances=distances)


def _seeds(figure: Figure, grid: _Grid, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Cells well inside the figure, and their parts. Thin parts come last, so that they stay round."""
    spokes = figure.points - figure.cores
    radii = np.linalg.norm(spokes, axis=1, keepdims=True).clip(1e-6)
    points = figure.cores + np.linspace(0, 1, 10)[:, None, None] * spokes * (1 - 0.008 / radii).clip(0)
    cells, parts = grid.cells(points.reshape(-1, 3)).round().astype(int), np.tile(figure.parts, len(points))
    order = np.argsort(-parts, kind="stable")
    return np.ravel_multi_index(tuple(cells[order].T), shape, mode="clip"), parts[order]


def _cuts(figure: Figure, points: np.ndarray, hem: float) -> Iterator[tuple[np.ndarray, ...]]:
    """The parts on the two sides of each cut, and how far into its reach each of the points is."""
    joints = figure.joints
    for part, root in enumerate(ROOTS):
        away, above = np.linalg.norm(points - joints[root], axis=1), PARENTS[root]
        upper, lower = joints[root] - joints[above], joints[NEXT[root]] - joints[root]
        if joints_named("shoulder")[root]:
            yield BEYOND[part], ~BEYOND[part], away - _ARMPIT
        elif joints_named("elbow", "knee")[root] and upper @ lower < _FOLDED * np.linalg.norm(
            upper
        ) * np.linalg.norm(lower):
            yield BEYOND[part], ROOTS == above, away - _CROOK
    if hem < 1:
        above, below = along_legs(figure.joints, np.array([hem - 0.05, hem + 0.05])).mean(0)
        past = (points - (above + below) / 2) @ (below - above) / np.linalg.norm(below - above)
        yield *BEYOND[PART_OF_JOINT[[JOINT["left_hip"], JOINT["right_hip"]]]], past


def _cut(distances, coarse, stride, cell, cells, ours, theirs, depths) -> None:
    border = (ours > 0.1) & (theirs > 0.1) & (ours + theirs > 0.5) & (depths > -_ROUNDING)
    if not border.any():
        return
    low, high = (cells[border].min(0) - 4).clip(0), np.minimum(cells[border].max(0) + 5, coarse.shape)
    boxed = ((cells >= low) & (cells < high)).all(1)
    fields = np.zeros((4, *(high - low)), np.float32)
    weight = (0.5 - coarse[*cells[boxed].T]).clip(0.05, 1)
    fields[:, *(cells[boxed] - low).T] = (
        weight * np.stack([ours - theirs, ours + theirs, depths, np.ones(len(ours))])[:, boxed]
    )
    fields = ndimage.gaussian_filter(fields, 0.9, axes=(1, 2, 3), truncate=2.5)
    lead, both, depths = fields[:3] / fields[3].clip(1e-9)
    slope = np.sqrt(sum(each**2 for each in np.gradient(lead))).clip(0.02)
    side = (np.arctanh(0.9 * lead.clip(-1, 1)) * (1 - (0.9 * lead) ** 2).clip(0.5) / 0.9 / slope) * stride
    rounding = _ROUNDING / cell
    closing = np.maximum(-depths / cell, (0.5 - both) * 4 * stride).clip(0)
    near = (
        (np.abs(side) + closing < rounding + stride)
        & (coarse[*map(slice, low, high)] < 1.5)
        & (fields[3] > 0)
    )
    near = np.argwhere(ndimage.minimum_filter(~near, 2, origin=-1)[:-1, :-1, :-1] == 0)
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    offsets = np.indices((stride,) * 3).reshape(3, -1).T
    factors = np.where(corners[:, None], offsets / stride, 1 - offsets / stride).astype(np.float32)
    blend = factors.prod(2)
    around = tuple((near[:, None] + corners).transpose(2, 0, 1))
    tilts = [
        side[around] @ (np.delete(factors, axis, 2).prod(2) * (2 * corners[:, [axis]] - 1).astype("f4"))
        for axis in range(3)
    ]
    tilt = np.sqrt(sum(each**2 for each in tilts)) / stride
    gap = _GAP * tilt - np.abs(side[around] @ blend) - closing[around] @ blend
    fine = (near + low - 1)[:, None] * stride + offsets
    kept = ((fine >= 0) & (fine < distances.shape)).all(2)
    fine, gap = tuple(fine[kept].T), gap[kept]
    solid = distances[fine]
    distances[fine] = np.maximum(solid, gap) + (rounding - np.abs(solid - gap)).clip(0) ** 2 / (
        4 * rounding
    ) * (solid / rounding + 1).clip(0, 1)
