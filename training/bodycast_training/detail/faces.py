"""Varies the face of a figure at rest: its features, a smile, and glasses."""

from dataclasses import replace

import numpy as np

from bodycast_training.people.figure import Figure, Material, merge, part
from bodycast_training.people.skeleton import BONE
from bodycast_training.people.tailoring import share
from bodycast_training.rotations import Y


def nose_tip(figure: Figure) -> np.ndarray | None:
    head = figure.vertices[figure.made_of("avatar", "skin") & (share(figure, "head") > 0.7)]
    profile = head[np.abs(head[:, 0] - np.median(head[:, 0])) < 0.008] if len(head) else head
    if not len(profile):
        return None
    face = profile[profile[:, 2] > profile[:, 2].max() - 0.07]
    below_the_brow = face[face[:, 1] < face[:, 1].min() + 0.1]
    return below_the_brow[below_the_brow[:, 2].argmax()]


def _features(local: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Moves for (V, 3) points about the tip of the nose, alike on both sides."""
    half = np.column_stack([np.abs(local[:, 0]), local[:, 1:]])
    pushes = [
        (rng.uniform([0, -0.08, -0.05], [0.06, 0.06, 0]), rng.uniform(0.015, 0.035), rng.normal(0, 0.002, 3))
        for _ in range(8)
    ]
    smile = rng.random() * (rng.random() < 0.45)
    pushes += [
        (np.array([0.028, -0.032, -0.03]), 0.013, smile * np.array([0.007, 0.007, -0.005])),
        (np.array([0.038, 0.002, -0.028]), 0.016, smile * np.array([0.002, 0.003, 0.006])),
    ]
    moves = sum(
        np.outer(np.exp(-0.5 * ((half - centre) ** 2).sum(1) / reach**2), push)
        for centre, reach, push in pushes
    )
    return moves * np.column_stack([np.tanh(local[:, 0] / 0.015), np.ones((len(local), 2))])


def _strip(first: np.ndarray, second: np.ndarray, shade: np.ndarray) -> Figure:
    """A band between two lines of points, fixed to the head."""
    count, at = len(first), np.arange(len(first) - 1)[:, None]
    faces = np.vstack([at + np.array([0, 1, count]), at + np.array([1, count + 1, count])])
    weights = np.eye(len(BONE))[np.full(2 * count, BONE["head"])]
    tint = np.tile(shade, (2 * count, 1))
    return part(np.vstack([first, second]), faces, Material("gear"), weights=weights, tint=tint)


def _glasses(nose: np.ndarray, rng: np.random.Generator) -> list[Figure]:
    around = np.linspace(0, 2 * np.pi, 33)
    circle = np.column_stack([np.cos(around), np.sin(around)])
    radii = rng.uniform([0.025, 0.016], [0.031, 0.026])
    outline = np.sign(circle) * np.abs(circle) ** rng.uniform(0.55, 1) * radii
    centre, rim = np.array([radii[0] + 0.008, 0.043 - 0.5 * radii[1]]), rng.uniform(0.002, 0.006)
    frame = rng.uniform(0, 0.2 if rng.random() < 0.7 else 1) * rng.uniform(0.6, 1, 3)
    lens, dark = rng.uniform(0.03, 0.3) * rng.uniform(0.7, 1, 3), rng.random() < 0.7
    parts = []
    for side in -1, 1:

        def placed(flat: np.ndarray, side: int = side) -> np.ndarray:
            return nose + np.column_stack([side * flat[:, 0], flat[:, 1], -0.006 - 3.5 * flat[:, 0] ** 2])

        parts.append(_strip(placed(centre + outline), placed(centre + outline + rim * circle), frame))
        if dark:
            parts.append(_strip(placed(centre + 0 * outline), placed(centre + outline), lens))
        bridge = placed(np.array([[0, 0.04], [0.01, 0.04]]))
        hinge = placed(np.array([[centre[0] + radii[0], 0.04]]))
        temple = hinge + np.array([[0, 0, 0], [side * 0.012, 0, -0.02], [side * 0.016, 0, -0.1]])
        parts += [_strip(line, line + 1.3 * rim * Y, frame) for line in (bridge, temple)]
    return parts


def vary_face(figure: Figure, rng: np.random.Generator) -> Figure:
    if (nose := nose_tip(figure)) is None:
        return figure
    moves = _features(figure.vertices - nose, rng).astype(np.float32)
    varied = replace(figure, vertices=figure.vertices + moves)
    return merge([varied, *_glasses(nose, rng)], figure.skeleton) if rng.random() < 0.16 else varied
