"""A colour for every place on every limb, seen or not."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.texture.anatomy import ARMS, Limb
from bodycast.texture.garments import Garments, elect, harmonised, plain
from bodycast.texture.head import head_of, like_skin, skin_color, strands
from bodycast.texture.quilting import quilt
from bodycast.texture.sleeves import Sleeve, enlarged, mirrored
from bodycast.texture.surface import ramp
from bodycast.texture.view import distances

_TROUSERS, _SHOES = np.array([(52, 56, 66), (38, 35, 34)], np.float32)
"""For what no photo shows at all."""


def fill(seen: Sequence[Sleeve], joints: np.ndarray, framed: np.ndarray) -> list[np.ndarray]:
    """A picture like each sleeve's `fine`. `joints` are the anatomy's, and `framed` those that a photo holds."""
    skin = skin_color(seen, joints)
    seen = [_without_hands(sleeve, skin) for sleeve in seen]
    sleeves = [mirrored(seen, limb) for limb in Limb]
    clothed = [limb for limb in Limb if limb != Limb.HEAD]
    voices = {limb: _voices(limb, sleeves[limb]) for limb in clothed}
    outfit: list[Garments] = []
    for limb in clothed:
        sleeve, unseen = sleeves[limb], np.median(outfit[0].colors, axis=0) if outfit else _TROUSERS
        worn = elect(sleeve, voices[limb], both_sides=limb == Limb.TRUNK) or plain(sleeve, unseen)
        outfit.append(_finished(worn, limb, sleeve, joints, framed, skin))
    pictures = [
        _joined_on(
            sleeves[limb],
            (worn.colors + worn.stripes)[:, None],
            _weave(sleeves[limb], worn, voices[limb]),
            worn.typical,
        )
        for limb, worn in zip(clothed, harmonised(outfit), strict=True)
    ]

    sleeve = sleeves[Limb.HEAD]
    head = head_of(sleeve, skin, joints)
    base = head.below[:, None] + head.covered[..., None] * (head.hair.colors - head.below)[:, None]
    detail = strands(_weave(sleeve, head.hair, head.voices), head, sleeve.zoom)
    typical = np.where(
        head.covered > 0.5, head.hair.typical, like_skin(sleeve.colors, skin) & like_skin(base, skin)
    )
    pictures.insert(Limb.HEAD, _joined_on(sleeve, base, detail, typical))
    return pictures


def _without_hands(sleeve: Sleeve, skin: np.ndarray) -> Sleeve:
    """Skin beside a hand may be the hand, where the body fits loosely. It must not go round the back."""
    hand = cv2.dilate((sleeve.handled * like_skin(sleeve.colors, skin) > 0.5).view(np.uint8), np.ones((5, 5)))
    return replace(sleeve, maps=np.vstack([sleeve.trust[None] * (1 - hand), sleeve.maps[1:]]))


def _voices(limb: Limb, sleeve: Sleeve) -> np.ndarray:
    """(rows, columns): how much each cell says about the unseen side."""
    width = sleeve.trust.shape[1]
    voices = 0.08 + ramp(sleeve.degrees, 15, 55) ** 2
    if limb >= Limb.LEFT_LEG:  # a coat hangs outside
        voices = 0.15 + np.maximum(np.sin(2 * np.pi * (np.arange(width) / width - 0.5)), 0) ** 2
    elif limb >= Limb.LEFT_ARM:
        voices = np.full(width, 0.6)
    seen = sleeve.trust > 0.3
    usual = (sleeve.radius * seen).sum(1, keepdims=True) / seen.sum(1, keepdims=True).clip(1)
    # Outer layers count for more, and rim light and shadow for less.
    return voices * (sleeve.radius / (usual + 1e-6)).clip(0.5, 1.5) ** 2 * ramp(sleeve.facing, 0, 0.7)


def _finished(
    worn: Garments, limb: Limb, sleeve: Sleeve, joints: np.ndarray, framed: np.ndarray, skin: np.ndarray
) -> Garments:
    """Gives hands, legs and feet that lie outside the photo colours of their own."""
    ends: list[tuple[float, np.ndarray]] = []
    if limb in ARMS and not framed[JOINT["left_hand"] + limb - Limb.LEFT_ARM]:
        ends = [(joints[JOINT["left_wrist"], 0], skin)]
    elif limb not in ARMS:
        ends = [
            (-joints[JOINT["pelvis"], 1] - 0.03, _TROUSERS),
            (-joints[JOINT["left_ankle"], 1] - 0.02, _SHOES),
        ]
    colors = worn.colors.copy()
    for start, color in ends:
        beyond = sleeve.positions > start
        if worn.support[beyond].sum() < 0.1:
            colors[beyond] = color
    return replace(worn, colors=colors)


def _weave(sleeve: Sleeve, worn: Garments, voices: np.ndarray) -> np.ndarray:
    """The fine pattern of the limb's materials, carried all round it."""
    base, typical = (worn.colors + worn.stripes)[:, None], worn.typical.astype(np.float32)
    near = cv2.GaussianBlur(np.dstack([(sleeve.colors - base) * typical[..., None], typical]), (0, 0), 4)
    light = base + near[..., :3] / (near[..., 3:] + 0.01)
    usable = cv2.erode(typical * (voices > 0), np.ones((3, 3)))
    detail = cv2.subtract(sleeve.fine, enlarged(light.astype(np.float32), sleeve.zoom), dtype=cv2.CV_32F)
    detail *= enlarged(usable[..., None].repeat(3, 2), sleeve.zoom)
    return quilt(detail, usable * np.sqrt(ramp(voices, -0.2, 0.5)), sleeve.known, worn.colors)


def _joined_on(sleeve: Sleeve, base: np.ndarray, detail: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """The seen part, and `base` with `detail` beyond it.

    The light on the `typical` cells at the edge reaches far into the unseen. Anything else soon fades,
    unless the unseen is only a hole behind another part, where the surroundings are the best guess.
    """
    known, zoom = sleeve.known, sleeve.zoom
    hole = cv2.blur(ramp(sleeve.facing, 0.25, 0.5), (5, 5))
    rim = known * (distances(known) < 2.5)
    away = distances(~known)
    errors = sleeve.colors - base - cv2.resize(detail, known.shape[::-1], interpolation=cv2.INTER_AREA)
    for cells, reach in (typical, 10), (~typical, 2 + 12 * hole):
        base = base + _inpainted(errors * cells[..., None], rim) * np.exp(-away / reach)[..., None]
    guess = cv2.add(enlarged(base.astype(np.float32), zoom), detail, dtype=cv2.CV_8U)
    share = enlarged(cv2.blur(cv2.erode(known.astype(np.float32), np.ones((3, 3))), (3, 3)), zoom)
    return cv2.blendLinear(sleeve.fine, guess, share, 1 - share)


def _inpainted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The (rows, columns, 3) values where they have weight, and ever more blurred away from there."""
    width = weights.shape[1]
    level = np.dstack([values * weights[..., None], weights]).astype(np.float32)
    levels = [cv2.copyMakeBorder(level, 0, 0, width // 4, width // 4, cv2.BORDER_WRAP)]
    while max(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = levels[-1][..., :3] / (levels[-1][..., 3:] + 1e-9)
    for number, level in list(enumerate(levels))[-2::-1]:
        coarse = 0.02 / 1.5**number
        filled = (level[..., :3] + coarse * cv2.pyrUp(filled, dstsize=level.shape[1::-1])) / (
            level[..., 3:] + coarse
        )
    return filled[:, width // 4 : width // 4 + width]
