"""The unseen side of a head: hair or a hat down to a hairline, and skin or a collar below it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.ndimage import uniform_filter1d

from bodycast.body.kinematics import JOINT
from bodycast.texture.anatomy import Limb
from bodycast.texture.garments import Garments, alike, commonest, elect, lab, plain
from bodycast.texture.sleeves import Sleeve, enlarged
from bodycast.vectors import ramp

_SKIN, _HAIR = np.array([(190, 145, 122), (55, 43, 36)], np.float32)
"""For what no photo shows at all."""
_BROW, _NAPE = 0.15, 0.0
"""Heights above the head's joint, which is level with the mouth."""
_CHANGE = 9
"""Rows. Shadows are many in hair, and only a hat is another material."""
_SHORT = np.array([(0, 0.145), (40, 0.135), (62, 0.1), (80, 0.08), (100, 0.072), (122, 0.015), (180, -0.005)])
_LONG = np.array([(0, 0.145), (35, 0.13), (55, 0.08), (70, 0), (80, -0.3)])
"""Hairlines: degrees from the nose, and height."""


@dataclass(frozen=True, eq=False)
class Head:
    hair: Garments
    voices: np.ndarray
    """(rows, columns): the cells that show hair or a hat."""
    covered: np.ndarray
    """(rows, columns) from 0 to 1: where that belongs."""
    below: np.ndarray
    """(rows, 3): the colour everywhere else."""


def skin_color(sleeves: Sequence[Sleeve], joints: np.ndarray) -> np.ndarray:
    """The commonest colour that skin can have among the face, the neck and the hands."""
    head = sleeves[Limb.HEAD]
    heights = _heights(head, joints)
    cheeks = (np.abs(heights - 0.06) < 0.035) * (head.degrees < 45)
    zones = [(head, cheeks + 0.1 * (heights < np.interp(head.degrees, *_SHORT.T)))]
    for arm in sleeves[Limb.LEFT_ARM : Limb.LEFT_LEG]:
        zones.append((arm, 0.3 * (arm.positions > joints[JOINT["left_wrist"], 0])[:, None]))
    colors = np.vstack([_SKIN, *(sleeve.colors.reshape(-1, 3) for sleeve, _ in zones)])
    weights = np.concatenate([[0.5], *((zone * sleeve.trust).ravel() for sleeve, zone in zones)])
    red, green, blue = colors.T
    return commonest(
        colors, weights * (0.03 + (red > 1.08 * green) * (green > 0.9 * blue) * (red < 2.2 * green))
    )


def same_stuff(colors: np.ndarray, stuff: np.ndarray) -> np.ndarray:
    """Whether each colour is that of the `stuff`, in more or less light."""
    ratios = np.log((colors + 10) / (stuff + 10))
    light = ratios.mean(-1)
    return (np.abs(light + 0.05) < 0.6) & (np.ptp(ratios, axis=-1) < 0.2 + 0.25 * np.abs(light))


def head_of(head: Sleeve, skin: np.ndarray, joints: np.ndarray) -> Head:
    heights, degrees, seen = _heights(head, joints), head.degrees, head.trust > 0.3
    other = ~same_stuff(head.colors, skin)
    # Ears, beards and collars are not hair, and fair hair is not skin: hair is wider than the jaw.
    wide = head.radius > np.interp(heights, (0.01, 0.07), (0.082, 0.098))
    beside = ramp(degrees, 45, 65) * (wide | (other & ((heights > 0.1) | (degrees > 120))) | (degrees > 150))
    voices = np.maximum(ramp(heights, _BROW, _BROW + 0.03), 0.5 * beside * (heights > _NAPE))
    voices *= ramp(head.facing, 0, 0.7)
    # The crown has the sky's sheen, which the back of the head does not.
    tones = head.colors.mean(2) + 20
    voices *= (np.average(tones, weights=voices * seen + 1e-9) / tones).clip(0.5, 1.6) ** 3
    hair = elect(head, voices, change=_CHANGE) or plain(head, _HAIR)
    hair = replace(hair, colors=cv2.blur(hair.colors, (1, 7)))

    # Hair covers the ears as far down as it shows beside the face, and the neck if it passes the jaw.
    hanging = seen * wide * (degrees > 45) * (heights < 0.1) * (heights > _NAPE)
    lowest = hair.colors[np.abs(heights - 0.04).argmin()]
    hanging *= same_stuff(head.colors, lowest) | (alike(lab(head.colors), lab(lowest), 14) > 0.25)
    length = np.cumsum((hanging.sum(1).clip(0, 6) - 2) * (heights[:, 0] < 0.08))
    end = heights[length.argmax(), 0] if length.max() > 8 else np.inf
    end = end if end > _NAPE + 0.02 else -np.inf
    line = np.minimum(np.interp(degrees, *_SHORT.T), np.interp(degrees, *_LONG.T).clip(end - 0.01))
    covered = ramp(heights - line, -0.012, 0.012).astype(np.float32)

    below = np.tile(skin, (len(heights), 1))
    neck = heights[:, 0] < _NAPE - 0.03
    if collar := elect(head, ramp(degrees, 30, 60) * (1 - covered) * neck[:, None]):
        below[neck] = collar.colors[neck]
    return Head(hair, voices, covered, cv2.blur(below, (1, 3)))


def strands(detail: np.ndarray, head: Head, zoom: int) -> np.ndarray:
    """Combs quilted hair downwards, and puts the contrast which that loses into fine strands."""
    combed = cv2.blur(detail, (1, 5 * zoom + 1))
    white = np.random.default_rng(0).standard_normal(detail.shape[:2], np.float32)
    fine, broad = (cv2.GaussianBlur(white, (0, 0), width * zoom, sigmaY=4 * zoom) for width in (0.15, 0.6))
    noise = fine + 1.5 * broad
    lost = uniform_filter1d(np.abs(detail - combed).mean((1, 2)), 25 * zoom)[:, None] / noise.std()
    return (0.7 * combed + (noise * lost)[..., None]) * enlarged(head.covered, zoom)[..., None]


def _heights(head: Sleeve, joints: np.ndarray) -> np.ndarray:
    return -head.positions[:, None] - joints[JOINT["head"], 1]
