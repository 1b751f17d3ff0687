"""The UV layout: each part of the body in two halves, rolled flat like the pieces of a sewing pattern.

Points in the plane are complex numbers, with the imaginary axis up.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bodycast.body.kinematics import JOINT
from bodycast.geometry.graphs import factored
from bodycast.geometry.merging import any_corner
from bodycast.geometry.raster import cover
from bodycast.geometry.surface import Surface, blurring, split
from bodycast.mesh import chunks
from bodycast.texture.anatomy import Anatomy, Limb
from bodycast.texture.packing import packed
from bodycast.vectors import dot, unit

_X, _Y, _Z = np.eye(3)
_VIEWS = np.array(
    [(_Z, _Y)] * 2 + [(_Z, -_X), (_Z, _X)] + [(_Z, _Y)] * 2 + [(_Y, -_X), (_Y, _X)] + [(_X, _Y)] * 2
)
"""For the limbs, then the hands and the feet: where the first half faces in the T-pose, and what is up."""
_ENDS = "left_wrist left_hand", "right_wrist right_hand", "left_ankle left_foot", "right_ankle right_foot"
_HEAD_ZOOM = 1.5


@dataclass(frozen=True, eq=False)
class Atlas:
    uv: np.ndarray
    """(F, 3, 2), as in `bodycast.mesh.Texture`."""
    charts: np.ndarray
    """(F,)."""


def unwrap(anatomy: Anatomy) -> Atlas:
    surface = anatomy.surface
    charts, guess, facing = _halves(anatomy)
    shapes = _shapes(surface) * np.where(anatomy.face_limbs == Limb.HEAD, _HEAD_ZOOM, 1)[:, None]
    faces = split(surface.faces, charts[:, None])[0]
    flat = untangled(_flattened(faces, shapes, guess), faces)[faces]

    # What would not lie flat is projected from the nearest side of a box, and failing that goes face by face.
    loose = areas(flat) <= 0.05 * areas(shapes)
    loose |= _covered(flat, charts, facing, ~loose)
    loose |= loose[surface.neighbours].sum(1) > 1
    sides, flat[loose], facing[loose] = _boxed(surface, loose)
    charts[loose] = -1 - sides
    charts = surface.regions(charts)
    alone = _covered(flat, charts, facing, loose) | (areas(flat) <= 0)
    flat[alone] = shapes[alone]
    charts = surface.regions(np.where(alone, -1 - np.arange(len(charts)), charts))
    return Atlas(packed(flat, charts), charts)


def _boxed(surface: Surface, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the chosen faces: a side of the box, their corners seen from there, and how near to it they are."""
    corners = surface.corners[chosen]
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    outs = np.vstack([np.eye(3), -np.eye(3)])
    soft = surface.soft_normals[surface.faces[chosen]].mean(1)
    sides = np.where(normals @ outs.T > 0.2, soft @ outs.T, -2).argmax(1)
    out, up = outs[sides, None], outs[(sides + 1) % 6, None]
    return sides, dot(corners, np.cross(up, out)) + 1j * dot(corners, up), dot(corners, out).mean(1)


def areas(corners: np.ndarray) -> np.ndarray:
    """Of (F, 3) triangles in the plane. Negative for those that are turned over."""
    return ((corners[:, 1] - corners[:, 0]).conj() * (corners[:, 2] - corners[:, 0])).imag / 2


def untangled(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Draws the corners of overturned faces towards their neighbours, which rights most of them."""
    points, near = points.copy(), np.zeros(len(points), bool)
    for some in chunks(faces):
        near[some[areas(points.take(some)) <= 0]] = True
    for _ in range(3):
        near[faces[np.flatnonzero(any_corner(near, faces))]] = True
    moving, faces = np.unique(faces[np.flatnonzero(any_corner(near, faces))], return_inverse=True)
    if len(moving):
        faces = faces.reshape(-1, 3)
        local, mean = points[moving], blurring(faces)
        for _ in range(40):
            turned = faces[np.flatnonzero(areas(local.take(faces)) <= 0)].ravel()
            turned = turned[near[moving[turned]]]
            local[turned] = (mean @ local)[turned]
        points[moving] = local
    return points


def _halves(anatomy: Anatomy) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each face's chart, its corners rolled into the chart's plane, and how squarely it faced that plane."""
    surface, parts = anatomy.surface, anatomy.face_limbs
    for number, names in enumerate(_ENDS, len(Limb)):
        share = anatomy.weights[:, [JOINT[name] for name in names.split()]].sum(1)
        parts = np.where(share[anatomy.faces].mean(1) > 0.5, number, parts)
    turns = anatomy.turns[anatomy.faces[:, 0]]
    round_ = surface.blur(surface.soft_normals, 0.025 * anatomy.size)
    normals = unit(np.einsum("fab,fb->fa", turns, round_.take(surface.faces.T, 0).sum(0)))
    behind = dot(normals, _VIEWS[parts, 0]) < 0
    labels = surface.without_islands(2 * parts + behind, 0.0015)

    out, up = _VIEWS[labels // 2, 0] * (1 - labels % 2 * 2)[:, None], _VIEWS[labels // 2, 1]
    facing = dot(normals, out)
    spokes = (surface.corners - surface.corners[:, :1]) @ turns.transpose(0, 2, 1)
    # Mirroring along the sum of two unit vectors turns the plane across one into the plane across the other.
    between = unit(normals + out)[:, None]
    spokes = spokes - 2 * dot(spokes, between)[..., None] * between
    return (
        surface.regions(labels),
        dot(spokes, np.cross(up, out)[:, None]) + 1j * dot(spokes, up[:, None]),
        facing,
    )


def _shapes(surface: Surface) -> np.ndarray:
    """(F, 3): each face laid in the plane, about its middle."""
    a, b, c = surface.corners.astype(float).transpose(1, 0, 2)
    base = np.linalg.norm(b - a, axis=1) + 1e-9
    flat = np.column_stack([0 * base, base, (dot(b - a, c - a) + 2j * surface.areas) / base + 1e-9j])
    return flat - flat.mean(1, keepdims=True)


def _flattened(faces: np.ndarray, shapes: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Vertices that keep the faces' `shapes` as rigid as possible, starting turned like the `guess`."""
    edges = np.roll(shapes, -1, 1) - shapes
    corner = -np.roll(edges, -1, 1).conj() * np.roll(edges, 1, 1)
    weights = (corner.real / np.abs(corner.imag)).clip(0.05, 20)  # the cotangents of the opposite angles
    rows, ends = np.arange(faces.size).repeat(2), np.stack([np.roll(faces, -1, 1), faces], 2).ravel()
    difference = sparse.csr_array((np.tile([1.0, -1.0], faces.size), (rows, ends)))
    pulling = difference.T @ sparse.diags_array(weights.ravel())
    solver = factored(pulling @ difference + 1e-8 * sparse.eye_array(faces.max() + 1))
    for _ in range(4):
        turn = dot(weights * edges.conj(), np.roll(guess, -1, 1) - guess) + 1e-30
        pull = pulling @ (edges * (turn / np.abs(turn))[:, None]).ravel()
        points = solver.solve(np.column_stack([pull.real, pull.imag])) @ np.array([1, 1j])
        guess = points[faces]
    return points


def _covered(flat: np.ndarray, charts: np.ndarray, ranks: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Which of the chosen faces lie under another of their chart that ranks higher."""
    kept, covered = np.flatnonzero(chosen), np.zeros(len(flat), bool)
    if len(kept):
        side = min(int(100 + 4 * len(kept) ** 0.5), 700)
        uv = packed(flat[kept], np.unique(charts[kept], return_inverse=True)[1], tight=False)
        seen = cover(uv * side, (side, side))
        hits = np.bincount(seen.faces, minlength=len(kept))
        covered[kept] = np.bincount(seen.nearest(-ranks[kept[seen.faces]]).faces, minlength=len(kept)) < hits
    return covered
