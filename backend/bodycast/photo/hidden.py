"""Limbs that lie wholly behind the person, of which the networks leave a stump or nothing."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from bodycast.body.kinematics import JOINT
from bodycast.detail.grids import grown
from bodycast.photo import frustum
from bodycast.photo.study import Study
from bodycast.photo.volume import Volume

_LIMBS = (
    {"shoulder": 0.052, "elbow": 0.041, "wrist": 0.028, "hand": 0.03},
    {"hip": 0.08, "knee": 0.056, "ankle": 0.04, "foot": 0.034},
)
"""Metres round each joint of an average adult in light clothes."""
_BEHIND = 0.1
"""Metres from the visible surface, beyond which a bone is not the limb that is seen there."""


def add_hidden_limbs(volume: Volume, study: Study) -> Volume:
    """Gives each limb that is mostly hidden, and missing from the solid, a plain shape from the body."""
    body, front = study.body, study.estimate.depths[0, 0].cpu().numpy()
    joints, metre = frustum.to_frustum(body.bones[1], study.estimate.scene.perspective), body.height / 1.7
    along = np.linspace(0, 3, 46)
    for limb, side in ((limb, side) for limb in _LIMBS for side in ("left", "right")):
        knots = np.column_stack([joints[[JOINT[f"{side}_{name}"] for name in limb]], list(limb.values())])
        balls = np.column_stack([np.interp(along, range(4), values) for values in knots.T])
        centres, radii = balls[:, :3], balls[:, 3] * metre
        where = frustum.to_pixels(centres, front.shape).T[::-1]
        covered, depth = (ndimage.map_coordinates(m, where, order=0) for m in (study.inside, front))
        hidden = covered & (centres[:, 2] - depth > _BEHIND * metre)
        cells = ((centres - volume.origin) / volume.cell)[:, [1, 0, 2]].T
        missing = (
            ndimage.map_coordinates(volume.distances, cells, order=1, cval=9) * volume.cell > -0.25 * radii
        )
        if hidden.mean() > 0.5 and (hidden & missing).mean() > 0.25:
            volume = _with_balls(volume, centres[hidden], radii[hidden])
    return volume


def _with_balls(volume: Volume, centres: np.ndarray, radii: np.ndarray) -> Volume:
    reach = radii.max() + 3 * volume.cell
    volume = grown(volume, centres.min(0) - reach, centres.max(0) + reach)
    grid, span = volume.distances.copy(), int(reach / volume.cell)
    for centre, radius in zip(((centres - volume.origin) / volume.cell)[:, [1, 0, 2]], radii, strict=True):
        box = tuple(
            slice(max(at - span, 0), min(at + span + 1, n))
            for at, n in zip(centre.astype(int), grid.shape, strict=True)
        )
        gaps = np.sqrt(sum((axis - at) ** 2 for axis, at in zip(np.ogrid[box], centre, strict=True)))
        grid[box] = np.minimum(grid[box], gaps - radius / volume.cell)
    return replace(volume, distances=grid)
