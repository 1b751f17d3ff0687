"""Varies a figure in its rest pose: proportions, girth, and how loosely the clothes sit."""

from dataclasses import replace

import numpy as np

from bodycast.vectors import smoothstep, unit
from bodycast_training.people.figure import Figure
from bodycast_training.people.skeleton import BONE, PARENTS, SIDES, Skeleton, bones
from bodycast_training.rotations import X, Y, Z

_SEGMENTS = [("pelvis", "spine"), ("spine", "chest"), ("chest", "neck")] + [
    (f"{a}.{side}", f"{b}.{side}")
    for side in SIDES
    for a, b in [("upperarm", "forearm"), ("forearm", "hand"), ("thigh", "calf"), ("calf", "foot")]
]


def share(figure: Figure, *prefixes: str) -> np.ndarray:
    """How much of each vertex belongs to the bones with these name prefixes."""
    return figure.weights[:, bones(*prefixes)].sum(1)


def _from_the_bone(figure: Figure, skeleton: Skeleton) -> np.ndarray:
    """For each vertex, the way out from the axis of its limb or trunk."""
    trunk = figure.vertices[share(figure, "pelvis", "spine", "chest") > 0.5]
    middle = np.percentile(trunk[:, 2], [5, 95]).mean()
    outward = np.zeros_like(figure.vertices)
    for index, (name, child) in enumerate(_SEGMENTS):
        start, axis = skeleton.joint(name), unit(skeleton.joint(child) - skeleton.joint(name))
        if index < 3:
            start, axis = skeleton.joint("pelvis") * [1, 1, 0] + middle * Z, Y
        weight = figure.weights[:, BONE[name]]
        offset = figure.vertices[weight > 0] - start
        outward[weight > 0] += weight[weight > 0, None] * (offset - np.outer(offset @ axis, axis))
    return outward


def _weave(figure: Figure, skeleton: Skeleton, rng: np.random.Generator) -> np.ndarray:
    """Cloth coordinates that wrap round the trunk and each limb, and run down them."""

    def around(origin: np.ndarray, axis: np.ndarray, radius: float) -> np.ndarray:
        offset = figure.vertices - origin
        angle = np.arctan2(offset @ np.cross(Z, axis), offset[:, 2])
        return radius * np.arcsin(np.sin(angle / 2 + twist)) * 2

    twist = rng.uniform(-0.3, 0.3)
    hips = skeleton.joint("pelvis")
    trunk = np.column_stack([around(hips, -Y, 0.15), hips[1] - figure.vertices[:, 1]])
    weave = trunk.copy()
    for side, sign in SIDES.items():
        for root, tip, radius, across in ("upperarm", "hand", 0.055, 0.22), ("thigh", "foot", 0.08, 0.12):
            origin = skeleton.joint(f"{root}.{side}")
            axis = unit(skeleton.joint(f"{tip}.{side}") - origin)
            along = (figure.vertices - origin) @ axis + hips[1] - origin[1]
            limb = np.column_stack([around(origin, axis, radius) + sign * across, along])
            first = BONE[f"{root}.{side}"]
            weave += figure.weights[:, first : first + 3].sum(1, keepdims=True) * (limb - trunk)
    return weave.astype(np.float32)


def _lumps(points: np.ndarray, rng: np.random.Generator, wavelength: float) -> np.ndarray:
    """Smooth noise of about unit size."""
    waves = (rng.normal(size=(3, 8)) * 3.6 / wavelength).astype(np.float32)
    return np.sin(points @ waves + rng.uniform(0, 7, 8).astype(np.float32)).sum(1) / 2


def tailor(figure: Figure, cloth: np.ndarray, rng: np.random.Generator, child: bool) -> Figure:
    """A new build and cut. `cloth` says how far each vertex is fabric, from 0 to 1."""
    skeleton = figure.skeleton
    assert skeleton
    vertices, hips = figure.vertices, skeleton.joint("pelvis")
    outward = _from_the_bone(figure, skeleton)
    direction = outward / np.maximum(np.linalg.norm(outward, axis=1, keepdims=True), 0.03)
    trunk, arms = share(figure, "pelvis", "spine", "chest"), share(figure, "upperarm", "forearm")
    legs, rise = share(figure, "thigh", "calf"), vertices[:, 1] - hips[1]

    heavy = rng.uniform(0.1, 0.4) if rng.random() < 0.13 and not child else rng.normal(-0.02, 0.05)
    girth = heavy * (1 - 0.5 * share(figure, "chest", "forearm", "calf")) + rng.normal(0, 0.04) * legs
    belly = max(heavy, 0) * rng.uniform(0, 0.3) + (rng.random() < 0.03 and not child) * rng.uniform(
        0.04, 0.11
    )
    bump = belly * trunk * np.exp(-(((rise - 0.15) / 0.15) ** 2)) * np.maximum(direction[:, 2], 0) ** 2
    change = outward * girth[:, None] + np.outer(bump, Z)

    top, sleeves, bottom = rng.exponential(0.012, 3).clip(0, 0.045) * (rng.random(3) < 0.65)
    off_shoulder = 0.25 + 0.75 * smoothstep(
        np.abs(vertices[:, 0]) - skeleton.joint("upperarm.L")[0], 0.02, 0.22
    )
    slack = (
        top * trunk * (0.4 + 0.6 * np.exp(-(((rise - 0.17) / 0.18) ** 2)))
        + (sleeves + top) / 2 * arms * off_shoulder
    )
    slack += bottom * legs * (0.3 + 0.9 * smoothstep(rise, 0, -0.6))
    rumple = (rng.uniform(0.001, 0.004) + 0.1 * slack) * _lumps(vertices, rng, rng.uniform(0.07, 0.16))
    change += direction * (cloth * (slack + rumple + 0.002))[:, None]

    head = vertices - skeleton.joint("head") - 0.05 * Y
    volume = rng.exponential(0.004) * (1.3 + 0.6 * _lumps(vertices, rng, 0.1)).clip(0)
    sideways = smoothstep(np.abs(head @ X) - head @ Z, -0.03, 0.03)  # leaves brows and lashes in place
    change += unit(head) * (figure.made_of("hair") * volume * sideways)[:, None]
    cut = replace(
        figure, vertices=(vertices + change).astype(np.float32), weave=_weave(figure, skeleton, rng)
    )
    return _reproportion(cut, skeleton, rng, child)


def _reproportion(figure: Figure, skeleton: Skeleton, rng: np.random.Generator, child: bool) -> Figure:
    youth = rng.uniform(0.3, 1) if child else 0
    scales = np.ones((len(BONE), 3))
    scales[bones("head")] = rng.normal(1 + 0.38 * youth, 0.03, 3) + rng.normal(0, 0.02)
    scales[bones("thigh", "calf"), 1] = rng.normal(1 - 0.1 * youth, 0.035)
    scales[bones("upperarm", "forearm", "hand", "finger")] = rng.normal(1 - 0.03 * youth, 0.025)
    scales[bones("foot", "toe")] = rng.normal(1, 0.05)
    scales[bones("chest", "collar"), 0] = rng.normal(1 - 0.1 * youth, 0.04)
    scales[bones("pelvis", "spine", "chest", "collar"), 2] = rng.normal(1, 0.04)
    scales[bones("neck"), 1] = rng.normal(0.95 - 0.2 * youth, 0.08)
    joints = skeleton.joints.copy()
    for bone, parent in enumerate(PARENTS):
        joints[bone] = joints[parent] + scales[parent] * (skeleton.joints[bone] - skeleton.joints[parent])
    vertices = figure.vertices * (figure.weights @ scales) + figure.weights @ (
        joints - scales * skeleton.joints
    )
    height = np.ptp(vertices[:, 1])
    size = (1.55 - 0.45 * youth) / height if child else rng.normal(0.99, 0.015)
    return replace(figure, vertices=(vertices * size).astype(np.float32), skeleton=Skeleton(joints * size))
