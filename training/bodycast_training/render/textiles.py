"""Generated cloth: repeating tiles of folds and of printed patterns."""

import string
from functools import cache

import cv2
import numpy as np
from scipy import fft

from bodycast.vectors import smoothstep
from bodycast_training.chance import log_uniform, pick

FOLD_TILES = 48
_SIZE = 384
FOLD_SPAN = 1.0
"""Metres that a fold tile covers."""


def _noise(rng: np.random.Generator, size: int, across: float, along: float, angle: float = 0) -> np.ndarray:
    """Repeating noise of unit variance, with grains of the given size in pixels."""
    fy, fx = np.fft.fftfreq(size)[:, None].astype(np.float32), np.fft.rfftfreq(size).astype(np.float32)
    u, v = (
        fx * float(np.cos(angle)) + fy * float(np.sin(angle)),
        fy * float(np.cos(angle)) - fx * float(np.sin(angle)),
    )
    spectrum = fft.rfft2(rng.standard_normal((size, size), np.float32))
    field = fft.irfft2(spectrum * np.exp(-20 * ((u * along) ** 2 + (v * across) ** 2)))
    return (field - field.mean()) / (field.std() + 1e-9)


def _warp(tile: np.ndarray, rng: np.random.Generator, pixels: float) -> np.ndarray:
    y, x = np.indices(tile.shape, np.float32)
    dx, dy = (cv2.resize(_noise(rng, 48, 3, 3), tile.shape, interpolation=cv2.INTER_CUBIC) for _ in "xy")
    return cv2.remap(tile, x + pixels * dx, y + pixels * dy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


@cache
def folds(number: int) -> np.ndarray:
    """(size, size, 4): slope across, slope along, height in metres, and how deep in a crease, in metres."""
    rng = np.random.default_rng(number)
    height = np.zeros((_SIZE, _SIZE), np.float32)
    for _ in range(4):
        width = log_uniform(rng, 2.5, 8)
        angle = rng.normal(0, 0.65) if rng.random() < 0.6 else rng.normal(np.pi / 2, 0.3)
        waves = _noise(rng, _SIZE, width, width * rng.uniform(4, 9), angle)
        ridges = [np.sqrt(waves**2 + 0.06), -np.sqrt(waves**2 + 0.1), 0.7 * waves][rng.integers(3)]
        patches = smoothstep(_noise(rng, _SIZE, 18, 24), 0, 1.4)
        height += _warp((ridges - ridges.mean()) * patches, rng, rng.uniform(1, 5)) * width * 0.0017
    panels = np.zeros_like(height)
    for x, y, w, h in rng.integers([8, 8, 12, 8], [310, 310, 60, 60], (rng.integers(0, 7), 4)):
        panels[y : y + h, x : x + w] += rng.uniform(0.002, 0.005)
    for at in rng.integers(4, _SIZE - 4, rng.integers(0, 5)):
        (panels if rng.random() < 0.5 else panels.T)[:, at : at + 2] -= 0.003
    if number % 24 == 0:  # quilting
        panels += (
            0.01 * np.abs(np.sin(np.arange(_SIZE) * np.pi * rng.integers(9, 18) / _SIZE))[:, None] ** 0.7
        )
    height += _warp(cv2.GaussianBlur(panels, (0, 0), 0.7), rng, 1.5)
    slopes = [
        (np.roll(height, -1, axis) - np.roll(height, 1, axis)) * _SIZE / FOLD_SPAN / 2 for axis in (1, 0)
    ]
    crease = np.maximum(cv2.GaussianBlur(height, (0, 0), 4) - height, 0)
    return np.dstack([*slopes, height, crease]).astype(np.float32)


@cache
def strands() -> np.ndarray:
    """Like a tile of `folds`, for locks of hair, whose height is in units of its own spread."""
    rng = np.random.default_rng(0)
    height = _warp(_noise(rng, _SIZE, 1, 25, np.pi / 2) + _noise(rng, _SIZE, 3.5, 35, np.pi / 2), rng, 4)
    return np.dstack([np.gradient(height, axis=1), np.gradient(height, axis=0), height, 0 * height])


def cloth_color(rng: np.random.Generator) -> np.ndarray:
    """sRGB, with about the mix of blacks, whites, blues and brights that people wear."""
    u = rng.uniform
    hue, saturation, value = {
        "dark": (u(0, 360), u(0, 0.35), u(0.09, 0.25)),
        "grey": (u(0, 360), u(0, 0.1), u(0.25, 0.8)),
        "white": (u(0, 360), u(0, 0.1), u(0.8, 0.96)),
        "denim": (u(200, 230), u(0.15, 0.6), u(0.2, 0.75)),
        "earth": (u(15, 75), u(0.15, 0.6), u(0.25, 0.85)),
        "bright": (u(0, 360), u(0.2, 0.9), u(0.3, 0.95)),
    }[pick(rng, {"dark": 25, "grey": 12, "white": 13, "denim": 15, "earth": 12, "bright": 23})]
    return cv2.cvtColor(np.array([[[hue, saturation, value]]], np.float32), cv2.COLOR_HSV2RGB)[0, 0]


def pattern(rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """A (size, size, 3) sRGB tile, and the metres it covers."""
    size, style = 128, pick(rng, {"plain": 55, "stripes": 9, "plaid": 8, "blobs": 12, "dots": 3, "print": 13})
    tile = np.tile(cloth_color(rng), (size, size, 1))
    span = log_uniform(rng, 0.15, 0.6)
    if style in ("stripes", "plaid"):
        bands = np.sin(np.arange(size) * 2 * np.pi * rng.integers(2, 9) / size) > rng.uniform(-0.3, 0.8)
        ink, opacity = cloth_color(rng), 1 if style == "stripes" else 0.5
        for view in [tile, tile.swapaxes(0, 1)][:: rng.choice([1, 1, -1])][: 1 + (style == "plaid")]:
            view[bands] += opacity * (ink - view[bands])
    elif style == "blobs":
        for grain in rng.uniform(1.5, 7, rng.integers(1, 4)):
            tile[_noise(rng, size, grain, grain) > rng.uniform(0, 1.2)] = cloth_color(rng)
    elif style == "dots":
        wave = np.cos(np.arange(size) * 2 * np.pi * 8 / size)
        tile[wave[:, None] + wave > rng.uniform(0.9, 1.6)] = cloth_color(rng)
    elif style == "print":
        canvas, span = (tile * 255).astype(np.uint8), rng.uniform(0.35, 0.8)
        for x, y, a, b in rng.integers([0, 10, 3, 3], [100, 120, 25, 25], (rng.integers(2, 7), 4)).tolist():
            shade = (cloth_color(rng) * 255).tolist()
            if rng.random() < 0.5:
                word = "".join(rng.choice(list(string.ascii_uppercase), rng.integers(2, 6)))
                cv2.putText(canvas, word, (x, y), cv2.FONT_HERSHEY_SIMPLEX, a / 35 + 0.2, shade, 1 + b // 15)
            else:
                cv2.ellipse(canvas, (x, y), (a, b), x * y, 0, 360, shade, [-1, 2][b % 2])
        tile = canvas.astype(np.float32) / 255
    grain = rng.uniform(0.4, 1.5)
    tile = tile * (1 + rng.exponential(0.025) * _noise(rng, size, grain, grain))[..., None]
    return cv2.GaussianBlur(tile.clip(0, 1), (0, 0), 0.6).astype(np.float32), span
