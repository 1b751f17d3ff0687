"""A colour for every place on every limb, seen or not."""

from collections.abc import Sequence

import cv2
import numpy as np

from bodycast.body.kinematics import JOINT
from bodycast.texture.anatomy import Limb
from bodycast.texture.garments import Garments, alike, elect, lab
from bodycast.texture.quilting import quilt
from bodycast.texture.sleeves import Sleeve, enlarged, mirrored
from bodycast.texture.surface import ramp

_SKIN, _TROUSERS, _SHOES = np.array([(190, 145, 122), (52, 56, 66), (38, 35, 34)], np.float32)
"""For what no photo shows at all."""
_HAIRLINE = np.array(
    [(0, 0.14), (40, 0.135), (62, 0.09), (85, 0.07), (105, 0.055), (125, 0.0), (180, -0.015)]
)
"""Degrees from the nose, and the height above the head's joint."""


def fill(seen: Sequence[Sleeve], joints: np.ndarray) -> list[np.ndarray]:
    """A picture like each sleeve's `fine`. `joints` are the anatomy's."""
    sleeves = [mirrored(seen, limb) for limb in Limb]
    head = sleeves[Limb.HEAD]
    bare = ramp(
        np.interp(_degrees(head), *_HAIRLINE.T) + joints[JOINT["head"], 1] + head.positions[:, None],
        -0.008,
        0.008,
    )
    skin = _skin(sleeves, bare, joints)
    pictures, trunk = [], _SHOES
    for limb, sleeve in zip(Limb, sleeves, strict=True):
        voices = np.broadcast_to(0.08 + ramp(_degrees(sleeve), 15, 55) ** 2, sleeve.trust.shape)
        if limb >= Limb.LEFT_LEG:  # a coat hangs outside
            voices = voices * np.linspace(0, 1, voices.shape[1]) ** 2 * 2
        if limb == Limb.HEAD:
            voices = _hair_voices(sleeve, voices, skin, joints)
        worn = elect(sleeve, voices, limb <= Limb.HEAD) or _plain(
            sleeve, trunk if limb > Limb.HEAD else _SHOES
        )
        if limb == Limb.TRUNK:
            trunk = np.median(worn.colors, axis=0)
        worn = _finished(worn, limb, sleeve, joints, skin)
        pictures.append(_dressed(sleeve, worn, (bare, skin) if limb == Limb.HEAD else None))
    return pictures


def _degrees(sleeve: Sleeve) -> np.ndarray:
    """(columns,) from the front, either way round."""
    width = sleeve.trust.shape[1]
    return np.abs((np.arange(width) + 0.5) / width - 0.5) * 360


def _plain(sleeve: Sleeve, color: np.ndarray) -> Garments:
    height = len(sleeve.trust)
    return Garments(np.tile(color, (height, 1)), np.zeros(height, int), sleeve.trust > 1, np.zeros(height))


def _skin(sleeves: Sequence[Sleeve], bare: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """The commonest colour that skin can have among the face, the neck and the hands."""
    head = sleeves[Limb.HEAD]
    cheeks = np.abs(head.positions + joints[JOINT["head"], 1] + 0.06)[:, None] < 0.035
    zones = [(head, bare * (0.1 + cheeks * (_degrees(head) < 45)))]
    zones += [(arm, 0.3 * (arm.positions > joints[JOINT["left_wrist"], 0])[:, None]) for arm in sleeves[2:4]]
    colors = np.vstack([_SKIN, *(sleeve.colors.reshape(-1, 3) for sleeve, _ in zones)])
    weights = np.concatenate([[0.5], *((zone * sleeve.trust).ravel() for sleeve, zone in zones)])
    red, green, blue = colors.T
    weights *= 0.03 + (red > 1.08 * green) * (green > 0.9 * blue) * (red < 2.2 * green) * (red > 50)
    some = colors[np.searchsorted(np.cumsum(weights), (np.arange(200) + 0.5) / 200 * weights.sum())]
    likeness = alike(lab(some)[:, None], lab(some))
    near = likeness[likeness.sum(1).argmax()]
    return (near @ some / near.sum()).astype(np.float32)


def _hair_voices(head: Sleeve, voices: np.ndarray, skin: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Between the brow and the nape, neither the face nor the ears say what is behind."""
    heights = -head.positions[:, None] - joints[JOINT["head"], 1]
    beside = ramp(_degrees(head), 50, 70) * (alike(lab(head.colors), lab(skin)) < 0.3)
    beside = np.maximum(beside, _degrees(head) > 115)
    crown = np.maximum(voices, ramp(heights, 0.15, 0.18))
    return np.where(
        heights > 0.15, crown, np.where(heights > _HAIRLINE[-1, 1], beside, voices * (_degrees(head) > 25))
    )


def _finished(worn: Garments, limb: Limb, sleeve: Sleeve, joints: np.ndarray, skin: np.ndarray) -> Garments:
    """Gives hands, legs and feet that lie outside the photo colours of their own."""
    if limb <= Limb.HEAD:
        return worn
    if limb < Limb.LEFT_LEG:
        ends = [(joints[JOINT["left_wrist"], 0], skin)]
    else:
        ends = [(-np.inf, _TROUSERS), (-joints[JOINT["left_ankle"], 1] - 0.02, _SHOES)]
    colors, runs = worn.colors.copy(), worn.runs.copy()
    for start, color in ends:
        beyond = sleeve.positions > start
        if worn.support[beyond].sum() < 0.1:
            colors[beyond], runs[beyond] = color, runs.max() + 1
    return Garments(colors, runs, worn.typical, worn.support)


def _dressed(sleeve: Sleeve, worn: Garments, face: tuple[np.ndarray, np.ndarray] | None) -> np.ndarray:
    colors, zoom, known = sleeve.colors, sleeve.zoom, sleeve.trust > 0.6
    base = np.repeat(worn.colors[:, None], known.shape[1], 1).astype(np.float32)
    typical = worn.typical.astype(np.float32)
    if face is not None:
        typical *= face[0] < 0.5
    light = base + spread(colors - base, typical, 5)[0]
    usable = cv2.erode(typical, np.ones((3, 3)))
    detail = (sleeve.fine - enlarged(light, zoom)) * enlarged(usable, zoom)[..., None]
    detail = quilt(detail, usable * ramp(sleeve.facing, -0.3, 0.75), known, worn.colors)

    # Near what was seen, and in what only another part hid, the colours come from the surroundings.
    hole = cv2.blur(ramp(sleeve.facing, 0.25, 0.5), (5, 5))
    if face is not None:
        bare, skin = face
        base += bare[..., None].astype(np.float32) * (skin - base)
        detail *= enlarged(1 - bare.astype(np.float32), zoom)[..., None]
    rim = known * (cv2.distanceTransform(known.view(np.uint8), cv2.DIST_L2, 3) < 2.5)
    away = cv2.distanceTransform((~known).view(np.uint8), cv2.DIST_L2, 3)
    errors = colors - base - cv2.resize(detail, known.shape[::-1], interpolation=cv2.INTER_AREA)
    odd = inpaint(errors * (1 - typical[..., None]), rim) * np.exp(-away / (2 + 12 * hole))[..., None]
    shade = inpaint(errors * typical[..., None], rim) * np.exp(-away / 10)[..., None]
    guess = cv2.add(enlarged(base + odd + shade, zoom), detail, dtype=cv2.CV_8U)
    share = enlarged(cv2.blur(cv2.erode(known.astype(np.float32), np.ones((3, 3))), (3, 3)), zoom)
    return cv2.blendLinear(sleeve.fine, guess, share, 1 - share)


def spread(values: np.ndarray, weights: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of the values near each cell, fading to 0 far from any."""
    near = cv2.GaussianBlur(np.dstack([values * weights[..., None], weights]), (0, 0), reach)
    return near[..., :3] / (near[..., 3:] + 0.01), near[..., 3]


def inpaint(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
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
