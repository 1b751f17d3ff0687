"""Things added to a body after it is posed: skirts, open coats, long hair and bags."""

import numpy as np

from bodycast.vectors import smoothstep
from bodycast_training.chance import pick
from bodycast_training.people.figure import Figure, Kind, Material, flat_texture, part
from bodycast_training.people.skeleton import BONE
from bodycast_training.people.tailoring import share
from bodycast_training.rotations import Y, Z, tilt

_RINGS, _SPOKES = 44, 112


def _grid_faces(rows: int, columns: int) -> np.ndarray:
    corner = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).reshape(-1, 1, 1)
    return (corner + np.array([[0, columns, 1], [1, columns, columns + 1]])).reshape(-1, 3)


def drape(
    points: np.ndarray,
    span: tuple[float, float],
    kind: Kind,
    rng: np.random.Generator,
    flare: float,
    opening: np.ndarray,
    facing: float = 0,
) -> Figure:
    """A pleated sheet that hangs round `points` from the top height of `span` to the bottom one.

    `flare` is metres outwards per metre down. `opening` is the half-angle of the gap at the front, in
    radians, at evenly spaced heights.
    """
    down = np.linspace(0, 1, _RINGS) ** 1.25
    heights = span[0] + (span[1] - span[0]) * down
    fall = span[0] - heights
    collar = points[np.argsort(np.abs(points[:, 1] - span[0]))[:150]][:, ::2]
    centre = (collar.min(0) + collar.max(0)) / 2
    compass = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    reach = (points[:, ::2] - centre) @ [np.sin(compass), np.cos(compass)]
    margin = 0.002 + rng.uniform(0.008, 0.022) * smoothstep(fall, 0, 0.08)
    hull = np.full((_RINGS, len(compass)), 0.03)
    for ring, height in enumerate(heights):
        body = reach[np.abs(points[:, 1] - height) < 0.016].max(0, initial=0.03) + margin[ring]
        hull[ring] = np.maximum(body, hull[ring - 1] + flare * (fall[ring] - fall[ring - 1]) if ring else 0)
    gap = np.interp(down, np.linspace(0, 1, len(opening)), opening)[:, None]
    turn = gap + (2 * np.pi - 2 * gap) * np.linspace(0, 1, _SPOKES)
    angles = turn + facing
    radii = (hull[:, None] / np.maximum(np.cos(angles[..., None] - compass), 1e-3)).min(-1)

    pleats = np.zeros_like(radii)
    for count in rng.integers([3, 7, 11], [7, 13, 26]):
        wander = np.sin(turn * rng.integers(1, 4) + fall[:, None] * rng.normal(0, 5) + rng.uniform(0, 7))
        pleats += (1 + np.sin(count * turn + 1.6 * wander + rng.uniform(0, 7))) * rng.random() / count**0.5
    radii += pleats * (rng.uniform(0.004, 0.018) + 0.09 * max(flare, 0)) * smoothstep(fall, 0, 0.45)[:, None]
    hem = rng.exponential(0.015) * np.cos(turn + rng.uniform(0, 7)) + 0.012 * pleats
    y = heights[:, None] + hem * down[:, None] ** 2
    vertices = np.stack([centre[0] + radii * np.sin(angles), y, centre[1] + radii * np.cos(angles)], -1)
    weave = np.stack([(turn - np.pi) * radii.mean(), -y], -1)
    if kind != "hair" and rng.random() < 0.7:  # most folds in a tile run across, and these should hang
        weave = weave[..., ::-1] * [0.6, 1]
    material = Material(kind, flat_texture(70))
    return part(vertices.reshape(-1, 3), _grid_faces(_RINGS, _SPOKES), material, weave=weave.reshape(-1, 2))


def hanging_clothes(posed: Figure, joints: np.ndarray, rng: np.random.Generator) -> list[Figure]:
    """Perhaps a skirt, a long top or an open coat, for someone who stands upright."""
    hips, neck, ankle = joints[0, 1], joints[BONE["neck"], 1], joints[BONE["foot.L"], 1]
    keep = (share(posed, "pelvis", "spine", "chest", "collar", "thigh", "calf") > 0.7) & ~posed.made_of(
        "hair"
    )
    body, u, closed = posed.vertices[keep][::2], rng.uniform, np.zeros(2)
    layers = []
    if rng.random() < 0.17:
        span = hips + (neck - hips) * u(0.1, 0.45), hips + (ankle - hips) * u(0.2, 1)
        layers.append(drape(body, span, "plain", rng, u(-0.1, 0.22), closed))
        body = np.vstack([body, layers[0].vertices])
    if rng.random() < 0.24:
        span = neck + u(-0.02, 0.01), hips + (ankle - hips) * rng.choice([u(-0.08, 0.2), u(0.2, 0.75)])
        opening = rng.choice([0, 1, 1]) * u(0.05, 0.6) * u(0.5, 1.3, 5) + [0.55, 0, 0, 0, 0]
        layers.append(drape(body, span, "coat", rng, u(-0.12, 0.1), opening))
    return layers


def long_hair(posed: Figure, joints: np.ndarray, head: np.ndarray, rng: np.random.Generator) -> Figure:
    """Hair that falls from the crown round the face and on to the shoulders."""
    skull = joints[BONE["head"]]
    near = (np.abs(posed.vertices[:, 0] - skull[0]) < 0.1) & (share(posed, "head", "neck", "chest") > 0.6)
    crown = posed.vertices[share(posed, "head") > 0.6, 1].max()
    span = crown + 0.012, skull[1] - rng.uniform(0.04, 0.3)
    opening = np.array([0, 0.55, 0.95, 0.95, 0.9, 0.9]) * rng.uniform(0.9, 1.3)
    facing = float(np.arctan2(head[0, 2], head[2, 2]))
    return drape(posed.vertices[near][::2], span, "hair", rng, rng.uniform(-0.1, 0.1), opening, facing)


def bag(joints: np.ndarray, pose: np.ndarray, rng: np.random.Generator) -> Figure:
    """A rounded box that is carried, held, or worn at the hip or on the back."""
    side, u = rng.choice(["L", "R"]), rng.uniform
    hand, outward = joints[BONE[f"finger20.{side}"]], np.array([1.0 if side == "L" else -1.0, 0, 0])
    half = u([0.08, 0.07, 0.025], [0.19, 0.16, 0.07])
    match pick(rng, {"carried": 1, "held": 1.3, "hip": 1, "back": 0.7}):
        case "carried":
            centre, rotation = hand - half[1] * Y + 0.03 * outward, tilt(0, rng.normal(90, 25), 0)
        case "held":
            half = half * u(0.35, 0.8)
            centre, rotation = hand, tilt(*rng.normal(0, 35, 3))
        case "hip":
            centre = joints[0] + pose[0] @ (outward * (0.15 + half[2]) + u(-0.06, 0.08, 3) * [0, 1, 1])
            rotation = pose[0] @ tilt(0, rng.normal(90, 15), 0)
        case _:
            half, rotation = u([0.12, 0.16, 0.06], [0.16, 0.23, 0.1]), pose[BONE["chest"]]
            centre = joints[BONE["neck"]] - rotation @ (Y * (half[1] + 0.06) + Z * (half[2] + 0.07))
    polar, around = np.meshgrid(np.linspace(0.01, 3.13, 24), np.linspace(0, 2 * np.pi, 40), indexing="ij")
    ball = np.stack([np.sin(polar) * np.sin(around), np.cos(polar), np.sin(polar) * np.cos(around)], -1)
    box = ball.reshape(-1, 3) / np.linalg.norm(ball.reshape(-1, 3), u(3, 9), axis=1, keepdims=True) * half
    weave = box[:, :2] + box[:, 2:]
    return part(box @ rotation.T + centre, _grid_faces(24, 40), Material("plain"), weave=weave)
