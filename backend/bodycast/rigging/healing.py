"""Mends what a limb hides, which shows once the limb moves.

The network works pixel by pixel, so a hand before the chest leaves its outline on the chest and on the back.
An arm that was cut free is flat on one side and leaves a groove, and a hand in a pocket leaves a pit.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from bodycast.body.kinematics import joints_named
from bodycast.body.posed import PosedBody
from bodycast.photo import frustum
from bodycast.photo.surface import edge_graph
from bodycast.rigging.figure import Figure, fit_figure, standard
from bodycast.rigging.parts import ARMS, BEYOND, LEGS
from bodycast.rigging.patches import Patches, solve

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
    patches = Patches(frustum.from_frustum(points, perspective / scale), faces)
    figure = fit_figure(body, patches.points, patches.normals)
    parts, _, nearest = figure.divide(patches)
    limbs = (np.arange(1, len(_LIMBS) + 1) @ BEYOND[_LIMBS])[parts]  # 0 for the trunk, and 1 and 2 for arms
    free = (limbs == 0) | (patches.distances(patches.pairs[0, np.not_equal(*limbs[patches.pairs])]) > _JOINED)
    swelling = _swelling(patches, figure, nearest, limbs, free)[patches.owners]
    limbs, free = limbs[patches.owners], free[patches.owners]

    shade, cover = _shade(points, limbs, free, max(_PIXEL, 1.5 * patches.spacing))
    healed = points + swelling
    healed[:, 2] = np.maximum(healed[:, 2], np.minimum(cover + 2 * _PIXEL, points[:, 2]))
    seen = np.isinf(cover) & (patches.normals[patches.owners, 2] < 0)
    healed[seen] = points[seen]
    shade = np.maximum(shade, (np.abs(healed - points).max(1) / 0.002).clip(0, 1))

    graph = edge_graph(faces, len(points))
    averaging = sparse.diags_array(1 / graph.sum(1)) @ graph
    healed = _ironed(healed, averaging, shade, int(2 * (_BUMPS / patches.spacing) ** 2))
    arms = (limbs == 1) | (limbs == 2)
    if len(
        walls := np.flatnonzero(~arms)[_touching(points[~arms], points[arms & free][::3], patches.spacing)]
    ):
        rows = (sparse.eye_array(len(points)) - averaging).tocsr()[walls]
        bulge = patches.spacing**2 / 4 * _CURVATURE * figure.normals[nearest[patches.owners[walls]]]
        healed[walls] -= solve(rows[:, walls] + 1e-4 * sparse.eye_array(len(walls)), rows @ healed - bulge)
    return (healed + _KEPT * (points - healed)) / scale


def _touching(points: np.ndarray, others: np.ndarray, spacing: float) -> np.ndarray:
    tree = KDTree(others, balanced_tree=False)
    return np.isfinite(tree.query(points, distance_upper_bound=_TOUCHING + 2.5 * spacing)[0])


def _swelling(
    patches: Patches, figure: Figure, nearest: np.ndarray, limbs: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """(N, 3) shifts that fill a limb out to the figure's, where it touches something else."""
    pressed = np.zeros(patches.count, bool)
    for limb in range(1, len(_LIMBS) + 1):
        own = (limbs == limb) & free
        pressed[own] = _touching(patches.points[own], patches.points[limbs != limb], patches.spacing)
    pressed &= figure.weights[nearest] @ joints_named("wrist", "hand") < 0.3
    lack = ((figure.points[nearest] - patches.points) * figure.normals[nearest]).sum(1).clip(0, _SWELLING)
    return (pressed * lack)[:, None] * figure.normals[nearest]


def _shade(
    points: np.ndarray, limbs: np.ndarray, free: np.ndarray, pixel: float
) -> tuple[np.ndarray, np.ndarray]:
    """From 0 to 1 whether each point is behind another limb or nearly, and that limb's depth or -inf."""
    columns, rows = ((points[:, :2] - points[:, :2].min(0)) / pixel).astype(int).T
    fronts = np.full((len(_LIMBS) + 1, rows.max() + 1, columns.max() + 1), np.inf, np.float32)
    np.minimum.at(fronts, (limbs, rows, columns), points[:, 2])
    screens = np.full_like(fronts, np.inf)
    np.minimum.at(screens, (limbs[free], rows[free], columns[free]), points[free, 2])
    shade, cover = np.zeros(len(points), np.float32), np.full(len(points), -np.inf, np.float32)
    for limb, front in enumerate(fronts):
        screen = np.delete(screens, limb, 0).min(0)
        if (hidden := np.isfinite(front) & (screen < front - pixel)).any():
            away, own = ndimage.distance_transform_edt(~hidden) * pixel, limbs == limb
            shade[own] = np.interp(away[rows[own], columns[own]], _FRINGE, (1, 0))
            cover[own] = np.where(hidden, screen, -np.inf)[rows[own], columns[own]]
    return shade, cover


def _ironed(points: np.ndarray, averaging: sparse.csr_array, shares: np.ndarray, rounds: int) -> np.ndarray:
    moving = np.flatnonzero(shares)
    inner, start = averaging[moving][:, moving], points[moving]
    rates = 0.9 * shares[moving, None] ** 2
    step = sparse.diags_array(1 - rates[:, 0]) + inner.multiply(rates).tocsr()

    def blur(values: np.ndarray, pull: np.ndarray | float) -> np.ndarray:
        for _ in range(rounds):
            values = step @ values + pull
        return values

    soft = blur(start, rates * (averaging[moving] @ points - inner @ start))
    ironed = points.copy()
    ironed[moving] = soft + blur(start - soft, 0)  # gives back the volume that blurring took
    return ironed
