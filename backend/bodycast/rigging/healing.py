"""Mends what a limb hides, which shows once the limb moves.

The network works pixel by pixel, so a hand before the chest leaves its outline on the chest and on the back.
And an arm that was cut free leaves a groove, or a hand in a pocket a pit.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from bodycast.body.posed import PosedBody
from bodycast.photo import frustum
from bodycast.photo.surface import edge_graph
from bodycast.rigging.figure import HEIGHT, fit_figure
from bodycast.rigging.parts import BEYOND, LIMBS
from bodycast.rigging.patches import Patches

_PIXEL = 0.007
_FRINGE = 0.012, 0.028
"""Between these distances from a limb's outline, the smoothing fades."""
_JOINED = 0.04, 0.11
"""And between these from where the limb grows out of the trunk, it sets in."""
_BUMPS = 0.032
"""The width of what is ironed out."""
_TOUCHING = 0.02
_KEPT = 0.06
"""The share of the old shape that is left, so that no two vertices meet."""


def heal(points: np.ndarray, faces: np.ndarray, body: PosedBody, perspective: float) -> np.ndarray:
    """New frustum points for a surface whose limbs are parted. `body` is in camera axes and crop units."""
    scale = HEIGHT / body.height
    patches = Patches(scale * frustum.from_frustum(points, perspective), faces)
    figure = fit_figure(body.moved(np.eye(3), scale, np.zeros(3)), patches.points, patches.normals)
    limbs = (BEYOND[LIMBS].T @ np.arange(1, len(LIMBS) + 1))[figure.divide(patches)[0]]
    loose = np.interp(
        patches.distances(patches.pairs[0, np.not_equal(*limbs[patches.pairs])]), _JOINED, (0, 1)
    )
    limbs, loose, points = limbs[patches.owners], loose[patches.owners], (scale * points).astype(np.float32)

    spacing = float(np.median(np.linalg.norm(np.subtract(*points[faces[::10, :2].T]), axis=1)))
    pixel = max(_PIXEL, 1.5 * spacing)
    columns, rows = ((points[:, :2] - points[:, :2].min(0)) / pixel).astype(int).T
    fronts = np.full((len(LIMBS) + 1, rows.max() + 1, columns.max() + 1), np.inf, np.float32)
    np.minimum.at(fronts, (limbs, rows, columns), np.where(loose > 0, points[:, 2], np.inf))
    shade = np.zeros(len(points), np.float32)
    for limb, front in enumerate(fronts):
        hidden = np.isfinite(front) & (np.delete(fronts, limb, 0).min(0) < front - pixel)
        if hidden.any():
            away, own = ndimage.distance_transform_edt(~hidden) * pixel, limbs == limb
            shade[own] = np.interp(away[rows[own], columns[own]], _FRINGE, (1, 0)) * loose[own]

    graph = edge_graph(faces, len(points))
    averaging = sparse.diags_array(1 / graph.sum(1)) @ graph
    arms = (limbs == 1) | (limbs == 2)
    walls = np.flatnonzero(_near(points, ~arms & (loose > 0.5), arms & (loose > 0.5)))
    healed = _ironed(points, averaging, shade, int(2 * (_BUMPS / spacing) ** 2))
    if len(walls):
        healed[walls] = _spanned(healed, averaging, walls)
    return (healed + _KEPT * (points - healed)) / scale


def _near(points: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Those of `ours` that nearly touch one of `theirs`."""
    gaps = np.full(len(points), np.inf)
    tree = KDTree(points[theirs][::3], balanced_tree=False)
    gaps[ours] = tree.query(points[ours], distance_upper_bound=_TOUCHING)[0]
    return np.isfinite(gaps)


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
    ironed[moving] = soft + blur(start - soft, 1e-12)  # gives back the volume that blurring took
    return ironed


def _spanned(points: np.ndarray, averaging: sparse.csr_array, holes: np.ndarray) -> np.ndarray:
    """Where some vertices lie on a taut sheet that the others hold."""
    laplacian = (sparse.eye_array(len(points)) - averaging).tocsr()[holes]
    system = laplacian[:, holes] + 1e-4 * sparse.eye_array(len(holes))
    return points[holes] - splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(
        laplacian @ points
    )
