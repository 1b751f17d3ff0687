"""Limbs that lie wholly behind the person, of which the networks leave a stump or nothing."""

from itertools import product

import numpy as np
from scipy import ndimage

from bodycast.body.kinematics import JOINT
from bodycast.detail.grids import grown
from bodycast.photo import frustum
from bodycast.photo.solid.volume import Volume
from bodycast.photo.study import Study

_LIMBS = (
    {"shoulder": 0.052, "elbow": 0.041, "wrist": 0.028, "hand": 0.03},
    {"hip": 0.08, "knee": 0.056, "ankle": 0.04, "foot": 0.034},
)
"""Metres round each joint of an average adult in light clothes."""
_NECK = {"spine3": 0.06, "neck": 0.052, "head": 0.05}
_BEHIND = 0.1
"""Metres from the visible surface, beyond which a bone is not the limb that is seen there."""


def add_hidden_limbs(volume: Volume, study: Study) -> Volume:
    """Gives each limb that is mostly hidden, and missing from the solid, a plain shape from the body.

    So is a neck that something in front has cut out of the mask.
    """
    front, metre = study.estimate.depths[0, 0].cpu().numpy(), study.body.height / 1.7
    for limb, side in product(_LIMBS, ("left_", "right_")):
        centres, radii = _balls(study, limb, side)
        where = frustum.to_pixels(centres, front.shape).T[::-1]
        covered, depth = (ndimage.map_coordinates(m, where, order=0) for m in (study.inside, front))
        hidden = covered & (centres[:, 2] - depth > _BEHIND * metre)
        if hidden.mean() > 0.5 and (hidden & (_distances(volume, centres) > -0.25 * radii)).mean() > 0.25:
            volume = _with_balls(volume, centres[hidden], radii[hidden])
    centres, radii = _balls(study, _NECK, "")
    inside = _distances(volume, centres) < 0
    return _with_balls(volume, centres, radii) if inside[0] and not inside.all() else volume


def _balls(study: Study, limb: dict[str, float], side: str) -> tuple[np.ndarray, np.ndarray]:
    """Frustum centres and radii, close together along some joints."""
    joints = study.body.bones[1][[JOINT[side + name] for name in limb]]
    radii = np.array(list(limb.values())) * study.body.height / 1.7
    knots = np.column_stack([frustum.to_frustum(joints, study.estimate.scene.perspective), radii])
    along = np.linspace(0, len(limb) - 1, 15 * len(limb))
    balls = np.column_stack([np.interp(along, range(len(limb)), values) for values in knots.T])
    return balls[:, :3], balls[:, 3]


def _distances(volume: Volume, points: np.ndarray) -> np.ndarray:
    cells = ((points - volume.origin) / volume.cell)[:, [1, 0, 2]].T
    return ndimage.map_coordinates(volume.distances, cells, order=1, cval=9) * volume.cell


def _with_balls(volume: Volume, centres: np.ndarray, radii: np.ndarray) -> Volume:
    reach = radii.max() + 3 * volume.cell
    volume = grown(volume, centres.min(0) - reach, centres.max(0) + reach)
    grid, span = volume.distances, int(reach / volume.cell)
    for centre, radius in zip(((centres - volume.origin) / volume.cell)[:, [1, 0, 2]], radii, strict=True):
        box = tuple(
            slice(max(at - span, 0), min(at + span + 1, n))
            for at, n in zip(centre.astype(int), grid.shape, strict=True)
        )
        gaps = np.sqrt(sum((axis - at) ** 2 for axis, at in zip(np.ogrid[box], centre, strict=True)))
        grid[box] = np.minimum(grid[box], gaps - radius / volume.cell)
    return volume
