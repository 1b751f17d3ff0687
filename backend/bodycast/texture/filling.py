"""A colour for every place on every limb, seen or not."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from bodycast.body.kinematics import JOINT
from bodycast.texture.anatomy import ARMS, Limb
from bodycast.texture.garments import Garments, alike, elect, harmonised, lab, plain
from bodycast.texture.head import head_of, same_stuff, strands
from bodycast.texture.quilting import quilt
from bodycast.texture.sleeves import Sleeve, enlarged, mirrored
from bodycast.texture.view import distances
from bodycast.vectors import dot, ramp, unit

_TROUSERS, _SHOES = np.array([(52, 56, 66), (38, 35, 34)], np.float32)
"""For what no photo shows at all."""


def fill(seen: Sequence[Sleeve], joints: np.ndarray, skin: np.ndarray) -> list[np.ndarray]:
    """A picture like each sleeve's `fine`. `joints` are the anatomy's, and `skin` is a colour."""
    seen = [_without_hands(sleeve, skin) for sleeve in seen]
    sleeves = [mirrored(seen, limb) for limb in Limb]
    voices: dict[Limb, np.ndarray] = {
        limb: _voices(limb, sleeves[limb]) for limb in Limb if limb != Limb.HEAD
    }
    outfit, pictures = _outfit(sleeves, voices, joints, skin), {}
    for limb, worn in zip(outfit, harmonised(list(outfit.values())), strict=True):
        base, detail = (worn.colors + worn.stripes)[:, None], _weave(sleeves[limb], worn, voices[limb])
        pictures[limb] = _joined_on(sleeves[limb], base, detail, worn.typical)

    sleeve = sleeves[Limb.HEAD]
    head = head_of(sleeve, skin, joints)
    base = head.below[:, None] + head.covered[..., None] * (head.hair.colors - head.below)[:, None]
    detail = strands(_weave(sleeve, head.hair, head.voices), head, sleeve.zoom)
    typical = np.where(
        head.covered > 0.5, head.hair.typical, same_stuff(sleeve.colors, skin) & same_stuff(base, skin)
    )
    pictures[Limb.HEAD] = _joined_on(sleeve, base, detail, typical)
    return [pictures[limb] for limb in Limb]


def _outfit(
    sleeves: Sequence[Sleeve],
    voices: dict[Limb, np.ndarray],
    joints: np.ndarray,
    skin: np.ndarray,
) -> dict[Limb, Garments]:
    """What is worn on everything but the head."""
    trunk, outfit = sleeves[Limb.TRUNK], {}
    top = elect(trunk, voices[Limb.TRUNK], both_sides=True) or plain(trunk, _TROUSERS)
    for limb in ARMS:
        arm = sleeves[limb]  # it already has the other hand, if only that was seen
        worn = elect(arm, voices[limb]) or plain(arm, np.median(top.colors, axis=0))
        outfit[limb] = _ended(worn, arm.positions > joints[JOINT["left_wrist"], 0], skin)
    hips = lab(top.colors[-1])
    for limb in Limb.LEFT_LEG, Limb.RIGHT_LEG:
        leg = sleeves[limb]
        # A long coat counts for more than what shows in its opening, and has no gap where a hand hides it.
        coat = 1 + 5 * alike(lab(cv2.blur(leg.colors, (3, 3))), hips)
        worn = elect(leg, voices[limb] * coat) or plain(leg, _TROUSERS)
        hanging = (alike(lab(worn.colors), hips) > 0.6) & (
            -leg.positions > joints[JOINT["left_knee"], 1] + 0.05
        )
        gap = np.logical_or.accumulate(hanging[::-1])[::-1] & ~hanging
        colors = np.where(gap[:, None], top.colors[-1], worn.colors)
        worn = Garments(
            colors, worn.typical & ~gap[:, None], worn.stripes * ~gap[:, None], worn.support * ~gap
        )
        outfit[limb] = _ended(worn, -leg.positions < joints[JOINT["left_ankle"], 1] + 0.02, _SHOES)
    seat = (-trunk.positions < joints[JOINT["pelvis"], 1] + 0.03) & (np.cumsum(top.support[::-1])[::-1] < 0.1)
    return {Limb.TRUNK: _ended(top, seat, outfit[Limb.LEFT_LEG].colors[0]), **outfit}


def _without_hands(sleeve: Sleeve, skin: np.ndarray) -> Sleeve:
    """Skin beside a hand may be the hand, where the body fits loosely. It must not go round the back."""
    hand = cv2.dilate(
        (sleeve.handled * same_stuff(sleeve.colors, skin) > 0.5).view(np.uint8), np.ones((5, 5))
    )
    return replace(sleeve, maps=np.vstack([sleeve.trust[None] * (1 - hand), sleeve.maps[1:]]))


def _voices(limb: Limb, sleeve: Sleeve) -> np.ndarray:
    """(rows, columns): how much each cell says about the unseen side."""
    width = sleeve.trust.shape[1]
    voices = 0.08 + ramp(90 - np.abs(sleeve.degrees - 90), 15, 55) ** 2
    if limb >= Limb.LEFT_LEG:  # a coat hangs outside
        voices = 0.15 + np.maximum(np.sin(2 * np.pi * (np.arange(width) / width - 0.5)), 0) ** 2
    elif limb >= Limb.LEFT_ARM:
        voices = np.full(width, 0.6)
    seen = sleeve.trust > 0.3
    usual = (sleeve.radius * seen).sum(1, keepdims=True) / seen.sum(1, keepdims=True).clip(1)
    # Outer layers count for more, and rim light and shadow for less.
    return voices * (sleeve.radius / (usual + 1e-6)).clip(0.5, 1.5) ** 2 * ramp(sleeve.facing, 0, 0.7)


def _ended(worn: Garments, rows: np.ndarray, color: np.ndarray) -> Garments:
    """Gives these rows a colour of their own, if no photo shows them."""
    unseen = rows[:, None] & (worn.support[rows].sum() < 0.1)
    return replace(worn, colors=np.where(unseen, color, worn.colors))


def _weave(sleeve: Sleeve, worn: Garments, voices: np.ndarray) -> np.ndarray:
    """The fine pattern of the limb's materials, carried all round it."""
    base, typical = (worn.colors + worn.stripes)[:, None], worn.typical.astype(np.float32)
    near = cv2.GaussianBlur(np.dstack([(sleeve.colors - base) * typical[..., None], typical]), (0, 0), 4)
    light = base + near[..., :3] / (near[..., 3:] + 0.01)
    usable = cv2.erode(typical * (voices > 0), np.ones((3, 3)))
    # Copies of folds look like stains. Unlike a print, they are soft and of the cloth's own hue.
    broad = cv2.GaussianBlur(((sleeve.colors - light) * typical[..., None]).astype(np.float32), (0, 0), 1.2)
    hue = unit(light + 10)
    tone = dot(broad, hue)
    energy = np.dstack([tone**2, dot(broad, broad) - tone**2, np.ones_like(tone)]) * usable[..., None]
    tones, hues, count = gaussian_filter1d(energy.sum(1), 12, 0).T
    printed = ramp(np.sqrt((tones + 30 * hues).clip(0) / (count + 1e-6)), 18, 36)
    light += 0.7 * (1 - printed[:, None, None]) * broad
    detail = cv2.subtract(sleeve.fine, enlarged(light.astype(np.float32), sleeve.zoom), dtype=cv2.CV_32F)
    detail *= enlarged(usable[..., None].repeat(3, 2), sleeve.zoom)
    return quilt(detail, usable * np.sqrt(ramp(voices, -0.2, 0.5)), sleeve.known, worn.colors)


def _joined_on(sleeve: Sleeve, base: np.ndarray, detail: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """The seen part, and `base` with `detail` beyond it.

    The light on the `typical` cells at the edge reaches far into the unseen. Anything else soon fades,
    unless the unseen is only a hole or a gap between two photos, where the surroundings are the best guess.
    """
    known, zoom = sleeve.known, sleeve.zoom
    between = cv2.morphologyEx(
        known.view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, known.shape[1] // 8 * 2 + 1))
    )
    hole = cv2.blur(np.maximum(ramp(sleeve.facing, 0.25, 0.5), between), (5, 5))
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
    level: np.ndarray = np.dstack([values * weights[..., None], weights]).astype(np.float32)
    levels = [cv2.copyMakeBorder(level, 0, 0, width // 4, width // 4, cv2.BORDER_WRAP)]
    while max(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    filled: np.ndarray = levels[-1][..., :3] / (levels[-1][..., 3:] + 1e-9)
    for number, level in list(enumerate(levels))[-2::-1]:
        coarse = 0.02 / 1.5**number
        filled = (level[..., :3] + coarse * cv2.pyrUp(filled, dstsize=level.shape[1::-1])) / (
            level[..., 3:] + coarse
        )
    return filled[:, width // 4 : width // 4 + width]
