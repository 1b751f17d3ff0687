"""A hand in a pocket is cut out of the clothes like any other, so the photo shows cloth where it lies."""

from dataclasses import replace

import cv2
import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.texture.anatomy import ARMS, Anatomy
from bodycast.texture.garments import commonest
from bodycast.texture.head import same_stuff
from bodycast.texture.surface import ramp
from bodycast.texture.view import View, distances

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
    corners = anatomy.faces[view.faces, 0]
    limbs = np.where(shown, anatomy.limbs[corners], -1)
    past = np.abs(anatomy.rest[corners, 0]) - anatomy.joints[JOINT["left_wrist"], 0]
    colors = cv2.resize(view.sight.rgb, shown.shape[::-1], interpolation=cv2.INTER_AREA).astype(np.float32)
    for arm in ARMS:
        hand = (limbs == arm) & (past > 0) & view.sight.mask
        around = (distances(~hand) < _AROUND * metre) & (limbs != arm)
        clothes = around & shown & view.sight.mask & ~np.isin(limbs, ARMS)
        if clothes.sum() <= _ENCLOSED * around.sum():
            continue
        cloth = commonest(colors[clothes], np.ones(clothes.sum()))
        if same_stuff(cloth, skin) or same_stuff(colors[hand], cloth).mean() < _COVERED:
            continue
        covered = (limbs == arm) & (past > -_CUFF)
        covered[covered] = (past[covered] > 0) | same_stuff(colors[covered], cloth)
        view = replace(view, trust=view.trust * ramp(distances(~covered), 1, 3))
    return view
