"""A hand in a pocket is cut out of the clothes like any other, so the photo shows cloth where it lies."""

from dataclasses import replace

import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.texture.anatomy import ARMS, Anatomy
from bodycast.texture.garments import commonest
from bodycast.texture.head import same_stuff
from bodycast.texture.view import View, distances
from bodycast.vectors import ramp

_AROUND = 0.03
"""Metres from a hand in which the clothes are looked at."""
_ENCLOSED = 0.45
"""The share of that which must be the person. A glove that hangs beside a coat has less."""
_COVERED = 0.35
"""The share of the hand that must look like the clothes."""
_CUFF = 0.05
"""How far above the wrist a pocket may reach."""


def without_pockets(view: View, anatomy: Anatomy, skin: np.ndarray) -> View:
    """The view with no trust in the cloth over a hand, or the same object if there is none."""
    shown, metre = view.faces >= 0, anatomy.size * view.density * view.zoom[0]
    limbs = np.append(anatomy.face_limbs, -1)[view.faces]
    past = (np.abs(anatomy.rest[anatomy.faces[:, 0], 0]) - anatomy.joints[JOINT["left_wrist"], 0])[view.faces]
    for arm in ARMS:
        hand = (limbs == arm) & (past > 0) & view.sight.mask
        around = (distances(~hand) < _AROUND * metre) & (limbs != arm)
        clothes = around & shown & view.sight.mask & ~np.isin(limbs, ARMS)
        if clothes.sum() <= _ENCLOSED * around.sum():
            continue
        cloth = commonest(view.colors[clothes], np.ones(clothes.sum()))
        if same_stuff(cloth, skin) or same_stuff(view.colors[hand], cloth).mean() < _COVERED:
            continue
        covered = (limbs == arm) & (past > -_CUFF)
        covered[covered] = (past[covered] > 0) | same_stuff(view.colors[covered], cloth)
        view = replace(view, trust=view.trust * ramp(distances(~covered), 1, 3))
    return view
