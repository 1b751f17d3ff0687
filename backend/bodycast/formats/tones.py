"""Wide-gamut and HDR pixels as sRGB, by the code points of ITU-T H.273 that videos and HEIC files carry."""

from functools import cache

import cv2
import numpy as np

_PQ, _HLG = 16, 18
_BT2020, _DISPLAY_P3 = 9, 12
_TO_SRGB = {
    _BT2020: np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]),
    _DISPLAY_P3: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]),
}
_LUMINANCE = np.tile([0.2627, 0.6780, 0.0593], (3, 1))
_WHITE = 203
"""Candelas a square metre of a white shirt in HDR, by ITU-R BT.2408."""
_KNEE = 0.8
"""Of that white. Brighter light is squeezed into what is left above."""
_STEPS, _BRIGHTEST = 8192, 8
_ROWS = 32


def to_srgb(rgb: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    """Converts (H, W, 3) uint8 in place. The primaries and curves of ordinary video count as sRGB's."""
    hdr = transfer in (_PQ, _HLG)
    if not hdr and primaries not in _TO_SRGB:
        return rgb
    matrix = _TO_SRGB.get(primaries, np.eye(3)) * _STEPS
    for top in range(0, len(rgb), _ROWS):
        light = cv2.LUT(rgb[top : top + _ROWS], _decoding(transfer))
        if transfer == _HLG:
            light *= cv2.transform(light, _LUMINANCE) ** 0.2 * np.float32(1000 / _WHITE)
        steps = (cv2.transform(light, matrix) + 0.5).astype(np.int32)
        rgb[top : top + _ROWS] = _encoding(hdr).take(steps, mode="clip")
    return rgb


@cache
def _decoding(transfer: int) -> np.ndarray:
    """The light of each level, with white at 1. HLG's is that of the scene, with its peak at 1."""
    level = np.linspace(0, 1, 256)
    if transfer == _PQ:
        root = level ** (32 / 2523)
        light = ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
        light *= 10_000 / _WHITE
    elif transfer == _HLG:
        upper = (np.exp((level - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(level <= 0.5, level**2 / 3, upper)
    else:
        light = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@cache
def _encoding(hdr: bool) -> np.ndarray:
    """The sRGB level of each step of light."""
    light = np.arange(_STEPS * _BRIGHTEST) / _STEPS
    if hdr:
        excess = (light - _KNEE).clip(0)
        light += excess / (1 + excess / (1 - _KNEE)) - excess
    level = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return (255 * level).round().clip(0, 255).astype(np.uint8)
