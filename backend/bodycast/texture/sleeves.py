"""Each limb as a cylinder, cut open and laid flat. Rows run from the top or the shoulder to the tip.

Column 0 is the middle of the back, and the front is halfway. The outside of an arm or a leg comes after it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

from bodycast.body.kinematics import JOINT
from bodycast.geometry.graphs import sums
from bodycast.geometry.merging import any_corner
from bodycast.geometry.raster import cover
from bodycast.texture.anatomy import ARMS, Anatomy, Limb
from bodycast.texture.view import View, shrunk

CELL = 0.005
_GIRTHS = 192, 112, 64, 64, 112, 112
"""Cells round each limb."""
_X, _Y, _Z = np.eye(3)
_AXES = np.array([(-_Y, _X, _Z)] * 2 + [(_X, _Y, _Z), (-_X, _Y, _Z), (-_Y, _X, _Z), (-_Y, -_X, _Z)])
"""In the T-pose: along each limb, outwards and forwards."""
_MARGIN = 3


@dataclass(frozen=True, eq=False)
class Layout:
    places: np.ndarray
    """(N, 3) for the anatomy's vertices: turns round the limb, the row of its sleeve, and the radius."""
    positions: list[np.ndarray]
    """For each limb, how far along its axis in the T-pose each row is."""


@dataclass(frozen=True, eq=False)
class Sleeve:
    """What the photos show of one limb."""

    fine: np.ndarray
    """(zoom * rows, zoom * columns, 3) uint8."""
    maps: np.ndarray
    """(4, rows, columns): `trust`, `facing`, `radius` and `handled`."""
    positions: np.ndarray
    """(rows,), as in `Layout`."""

    @property
    def trust(self) -> np.ndarray:
        return self.maps[0]

    @property
    def facing(self) -> np.ndarray:
        """The cosine of the angle to the camera, whether or not it has a clear view."""
        return self.maps[1]

    @property
    def radius(self) -> np.ndarray:
        return self.maps[2]

    @property
    def handled(self) -> np.ndarray:
        """1 on the trunk and the legs where a hand or a forearm is near in the photo."""
        return self.maps[3]

    @property
    def known(self) -> np.ndarray:
        return self.trust > 0.6

    @property
    def degrees(self) -> np.ndarray:
        """(columns,) from the front, either way round."""
        width = self.trust.shape[1]
        return np.abs((np.arange(width) + 0.5) / width - 0.5) * 360

    @cached_property
    def colors(self) -> np.ndarray:
        """(rows, columns, 3) float32."""
        return cv2.resize(self.fine, self.trust.shape[::-1], interpolation=cv2.INTER_AREA).astype(np.float32)

    @property
    def zoom(self) -> int:
        return len(self.fine) // len(self.trust)


def lay_out(anatomy: Anatomy) -> Layout:
    surface = anatomy.surface
    local = np.einsum("nab,nb->na", _AXES[anatomy.limbs], anatomy.rest)
    # Rows would crowd together on the crown and the shoulders, so these are peeled upwards.
    normals = np.einsum(
        "nab,nb->na", anatomy.turns, surface.blur(surface.soft_normals, 0.015)[anatomy.sources]
    )
    rise = (normals[:, 1] / np.linalg.norm(normals, axis=1).clip(1e-6)).clip(0, 1) * (
        anatomy.limbs <= Limb.HEAD
    )
    local[:, 0] -= 0.08 * (np.arcsin(rise) - rise)
    weights = np.bincount(anatomy.faces.ravel(), surface.areas.repeat(3)) / (
        1 + (anatomy.clearance / 0.06) ** 4
    )
    places, positions = np.zeros((len(local), 3), np.float32), []
    for limb in Limb:
        own = np.isin(anatomy.limbs, (limb, twin_of(limb)))
        low, high = np.quantile(local[own, 0], (0, 1)) if own.any() else (0, 0)
        positions.append(low + CELL * np.arange(-_MARGIN, max(int((high - low) / CELL), 16) + _MARGIN + 1))
        own = anatomy.limbs == limb
        rows = (local[own, 0] - low) / CELL + _MARGIN
        totals = sums(
            rows.astype(int),
            np.c_[local[own, 1:], np.ones(len(rows))] * weights[own, None],
            len(positions[-1]),
        )
        totals = gaussian_filter1d(totals.astype(float), 7, 0)
        middles = [
            np.interp(rows, np.arange(len(totals)), totals[:, k] / (totals[:, 2] + 1e-30)) for k in (0, 1)
        ]
        spokes = local[own, 1:].T - middles
        places[own] = np.c_[0.5 + np.arctan2(*spokes) / (2 * np.pi), rows, np.hypot(*spokes)]
    return Layout(places, positions)


def twin_of(limb: Limb) -> Limb:
    return limb if limb <= Limb.HEAD else Limb(limb ^ 1)


def sleeves_of(anatomy: Anatomy, layout: Layout, view: View, zoom: int) -> list[Sleeve]:
    surface = anatomy.surface
    measured, whole = view.measure(surface.vertices, surface.soft_normals), view.sight.rgb.shape[1::-1]
    turned = any_corner(measured[:, 3] > 0, surface.faces)
    width, height = np.ceil(np.multiply(whole, min(1.3 * zoom / CELL / view.density, 1))).astype(int)
    photo = shrunk(view.sight.rgb, (width, height))  # so that fine weave does not alias
    shrink = np.divide((width, height), whole, dtype=np.float32)
    size, joints = anatomy.size, anatomy.body.bones[1]
    elbows, wrists, palms = (
        joints[[JOINT[f"left_{name}"], JOINT[f"right_{name}"]]] for name in ("elbow", "wrist", "hand")
    )
    hands = view.sight.project(
        np.vstack([*np.linspace(elbows, wrists, 5), palms, 1.7 * palms - 0.7 * wrists])
    )[:, :2]
    sleeves = []
    for limb, positions in zip(Limb, layout.positions, strict=True):
        shape = len(positions), _GIRTHS[limb]
        own = np.flatnonzero((anatomy.face_limbs == limb) & turned)
        corners = layout.places.take(anatomy.faces[own], 0)
        corners[..., 0] += 1 - np.round(corners[..., 0] - corners[:, :1, 0])
        covered = cover(corners[..., :2] * (shape[1], 1) - (0.5, 0), (shape[0], 3 * shape[1]))
        found = covered.spread(measured, surface.faces[own])
        pixels, trust = found[:, :2], view.belief(found)
        handled = cdist(hands, pixels).min(0) < (
            0 if limb in (Limb.HEAD, *ARMS) else 0.08 * size * view.density
        )
        radii = covered.blend(corners[..., 2])
        order = np.argsort((trust > 0.3) + radii)  # of several layers, the outermost is written last
        rows, columns = np.divmod(covered.pixels[order], 3 * shape[1])
        maps = np.zeros((*shape, 6), np.float32)
        values = np.c_[(pixels + 0.5) * shrink - 0.5, trust, found[:, 3], radii, handled]
        maps[rows, columns % shape[1]] = values.take(order, 0)
        # Between cells that are far apart in the photo, enlarging would pass over other things.
        where = np.ascontiguousarray(maps[..., :2])
        jumps = cv2.morphologyEx(where, cv2.MORPH_GRADIENT, np.ones((3, 3))) / shrink
        maps[..., 2] *= np.maximum(jumps[..., 0], jumps[..., 1]) < 12 * CELL * view.density
        fine = cv2.remap(
            photo, enlarged(where, zoom), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        sleeves.append(Sleeve(fine, np.moveaxis(maps[..., 2:], 2, 0).copy(), positions))
    return sleeves


def enlarged(cells: np.ndarray, zoom: int) -> np.ndarray:
    return cv2.resize(cells, None, None, zoom, zoom, cv2.INTER_LINEAR)


def overlaid(under: Sleeve, over: Sleeve, where: np.ndarray) -> Sleeve:
    fine = cv2.copyTo(
        over.fine, where.repeat(under.zoom, 0).repeat(under.zoom, 1).view(np.uint8), under.fine.copy()
    )
    return Sleeve(fine, np.where(where, over.maps, under.maps), under.positions)


def joined(sleeves: Sequence[Sleeve]) -> Sleeve:
    """One limb from all the photos."""
    whole, *others = sleeves
    for other in others:
        whole = overlaid(whole, other, other.trust + 0.01 * other.facing > whole.trust + 0.01 * whole.facing)
    return whole


def mirrored(sleeves: Sequence[Sleeve], limb: Limb) -> Sleeve:
    """The limb, with wide unseen stretches copied from the other side of the body where that was seen."""
    own, twin = sleeves[limb], sleeves[twin_of(limb)]
    wanted = own.trust < 0.5
    if twin is own:
        twin = Sleeve(cv2.flip(own.fine, 1), own.maps[..., ::-1], own.positions)
        wanted &= own.facing < 0.3  # what an arm hides is better guessed from its surroundings
    if limb == Limb.HEAD and own.facing[:, own.degrees < 10].mean() > 0.25:
        wanted &= own.degrees > 60  # short of a profile, a slightly wrong middle would double the nose
    wide = cv2.morphologyEx((wanted & (twin.trust > 0.5)).view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7)))
    return overlaid(own, twin, wide > 0)
