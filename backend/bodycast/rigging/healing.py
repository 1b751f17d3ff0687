"""Mends what a limb hides, which shows once the limb moves.

The network works pixel by pixel, so a hand before the chest leaves its outline on the chest and on the back.
An arm that was cut free is flat on one side and leaves a groove, and a hand in a pocket leaves a pit.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from bodycast.body.kinematics import joints_named
from bodycast.body.posed import PosedBody
from bodycast.geometry.graphs import averaging, diffused, factored
from bodycast.geometry.reduction import thinned
from bodycast.geometry.surface import Surface
from bodycast.photo import frustum
from bodycast.rigging.division import Division
from bodycast.rigging.figure import standard
from bodycast.rigging.parts import ARMS, BEYOND, LEGS
from bodycast.vectors import ramp

_LIMBS = [*ARMS, *LEGS]
_PIXEL = 0.007
_FRINGE = 0.012, 0.028
"""Between these distances from a limb's outline, the smoothing fades."""
_JOINED = 0.08
"""A limb hides and touches nothing until it is this far from where it grows out of the trunk."""
_BUMPS = 0.03
"""The width of what is ironed out."""
_TOUCHING = 0.012
"""Beyond the width of a cut, which is about two edges."""
_PATCH = 0.015
"""Added to the spacing, this covers the way from two patches' middles to their rims."""
_SWELLING = 0.03
"""The most that a limb is filled out by."""
_CURVATURE = 5
"""Per metre, of the sheet that is stretched over a pit."""
_KEPT = 0.06
"""The share of the old shape that is left, so that no two vertices meet."""


def heal(points: np.ndarray, faces: np.ndarray, body: PosedBody, perspective: float) -> np.ndarray:
    """New frustum points for a surface whose limbs are parted. `body` is in camera axes and crop units."""
    body, scale = standard(body)
    points = (scale * points).astype(np.float32)
    surface = Surface(frustum.from_frustum(points, perspective / scale), faces)
    rough = thinned(surface, body)
    division = Division.of(rough.light, body)
    patches, owners, spacing = division.patches, division.patches.owners[rough.merged], surface.spacing
    limbs = (np.arange(1, len(_LIMBS) + 1) @ BEYOND[_LIMBS])[division.parts]  # the trunk is 0, arms 1 and 2
    free = (limbs == 0) | (patches.distances(patches.pairs[0, np.not_equal(*limbs[patches.pairs])]) > _JOINED)
    shifts = _swelling(division, limbs, free, spacing).astype(np.float32).take(owners, 0)
    arms = (limbs == 1) | (limbs == 2)
    beside = ~arms & _touching(patches.points, patches.points[arms & free], spacing + _PATCH)
    limbs, free, arms, beside = (each.take(owners) for each in (limbs, free, arms, beside))

    shade, cover = _shade(points, limbs, free, max(_PIXEL, 1.5 * spacing))
    shifts[:, 2] = np.maximum(shifts[:, 2], np.minimum(cover + 2 * _PIXEL - points[:, 2], 0))
    shifts *= (np.isfinite(cover) | (patches.normals[:, 2] >= 0).take(owners))[:, None]  # unseen only
    shade = np.maximum(shade, ramp(np.ascontiguousarray(np.abs(shifts).T).max(0), 0, 0.002))

    mean = averaging(surface.edges)
    healed = _ironed(points + shifts, mean, shade, int(2 * (_BUMPS / spacing) ** 2))
    walls = np.flatnonzero(beside)
    if len(walls := walls[_touching(points[walls], points[np.flatnonzero(arms & free)[::3]], spacing)]):
        outwards, rows = division.figure.normals[division.nearest[owners[walls]]], mean[walls]
        misses = healed[walls] - rows @ healed - spacing**2 / 4 * _CURVATURE * outwards
        healed[walls] -= factored(1.0001 * sparse.eye_array(len(walls)) - rows[:, walls]).solve(misses)
    return (healed + _KEPT * (points - healed)) / scale


def _touching(points: np.ndarray, others: np.ndarray, spacing: float) -> np.ndarray:
    tree = KDTree(others, balanced_tree=False)
    return np.isfinite(tree.query(points, distance_upper_bound=_TOUCHING + 2.5 * spacing)[0])


def _swelling(division: Division, limbs: np.ndarray, free: np.ndarray, spacing: float) -> np.ndarray:
    """(N, 3) shifts that fill a limb out to the figure's, where it touches something else."""
    patches, figure, nearest = division.patches, division.figure, division.nearest
    pressed = np.zeros(patches.count, bool)
    for limb in range(1, len(_LIMBS) + 1):
        own = (limbs == limb) & free
        pressed[own] = _touching(patches.points[own], patches.points[limbs != limb], spacing)
    pressed &= figure.weights[nearest] @ joints_named("wrist", "hand") < 0.3
    lack = ((figure.points[nearest] - patches.points) * figure.normals[nearest]).sum(1).clip(0, _SWELLING)
    return (pressed * lack)[:, None] * figure.normals[nearest]


def _shade(
    points: np.ndarray, limbs: np.ndarray, free: np.ndarray, pixel: float
) -> tuple[np.ndarray, np.ndarray]:
    """From 0 to 1 whether each point is behind another limb or nearly, and that limb's depth or -inf."""
    columns, rows = (((each - each.min()) / pixel).astype(np.intp) for each in points.T[:2])
    fronts = np.full((len(_LIMBS) + 1, rows.max() + 1, columns.max() + 1), np.inf, np.float32)
    cells, screens = np.ravel_multi_index((limbs, rows, columns), fronts.shape), fronts.copy()
    np.minimum.at(fronts.ravel(), cells, points[:, 2])
    np.minimum.at(screens.ravel(), cells[free], points[:, 2][free])
    shade, cover = np.zeros_like(fronts), np.full_like(fronts, -np.inf)
    for limb, front in enumerate(fronts):
        screen = np.delete(screens, limb, 0).min(0)
        if (hidden := np.isfinite(front) & (screen < front - pixel)).any():
            shade[limb] = ramp(ndimage.distance_transform_edt(~hidden) * pixel, *_FRINGE[::-1])
            cover[limb, hidden] = screen[hidden]
    return shade.take(cells), cover.take(cells)


def _ironed(points: np.ndarray, mean: sparse.csr_array, shares: np.ndarray, rounds: int) -> np.ndarray:
    moving = np.flatnonzero(shares)
    rates, rows = 0.9 * shares[moving] ** 2, mean[moving]
    step = (sparse.diags_array(1 - rates) + sparse.diags_array(rates) @ rows[:, moving]).tocsr()
    pull = rates[:, None] * (rows @ points - points.take(moving, 0))
    shifts = diffused(step, np.zeros_like(pull), rounds, pull)
    ironed = points.copy()
    ironed[moving] += shifts - diffused(step, shifts, rounds)  # gives back the volume that blurring took
    return ironed
