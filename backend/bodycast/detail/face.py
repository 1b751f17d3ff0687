"""A nose, lips, cheeks and chin from a face's landmarks, blended into a grid of signed distances."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage
from scipy.interpolate import RBFInterpolator
from scipy.spatial import ConvexHull

from bodycast.detail.grids import block, fronts, lattice, resized
from bodycast.detail.landmarks import CHIN, EYE_CORNERS, FOREHEAD
from bodycast.geometry.raster import sample
from bodycast.photo.solid.volume import Volume
from bodycast.vectors import smoothstep

_EYES = 90
"""Millimetres between the outer corners of the eyes. They set the scale of all others here."""
_TRUST = 0.85
"""The landmarks overstate a nose a little, and the solid understates it."""
_FOLLOW = 0.7
"""How far the face takes on the solid's slope. With its own, it can sit askew on the head."""
_FADE = 55, 35
"""How far before and behind the face its share begins, and is whole."""
_STEP = 1.6
_ACROSS, _DOWN = np.arange(-80, 80, _STEP), np.arange(-40, 140, _STEP)


@dataclass(frozen=True)
class Face:
    """Maps over the face as seen from straight ahead, in millimetres from between the eyes."""

    origin: np.ndarray
    axes: np.ndarray
    """(3, 3) one millimetre across, down, and into the head."""
    depths: np.ndarray
    shares: np.ndarray
    """From 0 to 1: how far the depths replace the solid's."""

    @staticmethod
    def of(marks: np.ndarray) -> "Face":
        """From (468, 3) landmarks."""
        across, down = marks[EYE_CORNERS[1]] - marks[EYE_CORNERS[0]], marks[CHIN] - marks[FOREHEAD]
        inwards = np.cross(across, down)
        axes = np.array([across, np.cross(inwards, across), inwards])
        axes *= np.linalg.norm(across) / _EYES / np.linalg.norm(axes, axis=1, keepdims=True)
        origin = marks[EYE_CORNERS].mean(0)
        local, places = (marks - origin) @ np.linalg.inv(axes), np.dstack(np.meshgrid(_ACROSS, _DOWN))
        sides = ConvexHull(local[:, :2]).equations
        margins = -(places @ sides[:, :2].T + sides[:, 2]).max(-1)
        depths, near = np.zeros(margins.shape), margins > -3 * _STEP
        depths[near] = RBFInterpolator(local[:, :2], local[:, 2], smoothing=3)(places[near])
        shares = _TRUST * smoothstep(margins, 0, 22) * smoothstep(places[..., 1], -36, -8)
        return Face(origin, axes, depths, shares)

    @property
    def millimetre(self) -> float:
        return float(np.linalg.norm(self.axes[0]))

    @property
    def points(self) -> np.ndarray:
        """(rows, columns, 3) on the face."""
        return self.origin + np.dstack([*np.meshgrid(_ACROSS, _DOWN), self.depths]) @ self.axes

    def near(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For (N, 3) points: millimetres before the face and below the eyes, and the face's share."""
        inverse = np.linalg.inv(self.axes).T
        x, y, z = (inverse @ points.T - inverse @ self.origin[:, None]).astype(np.float32)
        cells = np.column_stack([x - float(_ACROSS[0]), y - float(_DOWN[0])]) / _STEP
        maps = np.dstack([self.depths, self.shares]).astype(np.float32)
        depths, shares = sample(maps, cells, border=cv2.BORDER_CONSTANT).T
        return depths - z, y, shares * smoothstep(np.abs(depths - z), *_FADE)


def settle_face(volume: Volume, face: Face) -> Face | None:
    """The face at the solid's depth, without what hair, a hat or a hand covers. None if it does not fit."""
    points, mm = face.points, face.millimetre
    normals = np.cross(*np.gradient(points, axis=(0, 1)))
    seen = (normals[..., 2] < -0.4 * np.linalg.norm(normals, axis=-1)) & (face.shares > 0.2)
    gaps = np.full(seen.shape, np.nan)
    gaps[seen] = (fronts(volume, points[seen])[0] - points[seen, 2]) / mm
    if (known := np.isfinite(gaps)).sum() <= 0.7 * seen.sum():
        return None
    shift = np.median(gaps[known])
    covered = ndimage.gaussian_filter(np.where(known, smoothstep(gaps - shift, -12, -22), 0), 6 / _STEP)
    if covered[known].mean() > 0.4:
        return None
    shares = face.shares * smoothstep(covered, 0.7, 0.05)
    plane = np.dstack([np.ones_like(shares), *np.meshgrid(_ACROSS, _DOWN)])
    fitted = np.linalg.lstsq(plane[known] * shares[known, None], (gaps - shift)[known] * shares[known])[0]
    moves = np.vstack([fitted[1:, None].clip(-0.3, 0.3), [0]]) * [0, 0, _FOLLOW * mm]
    middle = np.average(plane[known][:, 1:], 0, shares[known] ** 2)
    depth = (shift + fitted @ [1, *middle]) * mm - middle @ moves[:2, 2]
    return replace(face, origin=face.origin + np.array([0, 0, depth]), axes=face.axes + moves, shares=shares)


def write_face(volume: Volume, face: Face) -> None:
    """Changes `volume`."""
    points, reach = face.points[face.shares > 0], _FADE[0] * face.millimetre
    part = block(volume, points.min(0) - reach, points.max(0) + reach)
    points = lattice(part, _STEP * face.millimetre)
    found = face.near(points.reshape(-1, 3))
    before, shares = (
        resized(values.reshape(points.shape[:3]), part.distances.shape) for values in found[::2]
    )
    change = 0.8 * before * face.millimetre / volume.cell - part.distances
    # Nothing is added near the head's outline, which must stay the photo's.
    inland = ndimage.gaussian_filter(ndimage.distance_transform_edt(part.distances.min(2) < 0), 1)
    growth = smoothstep(inland * volume.cell / face.millimetre, 1, 12)[..., None].astype(np.float32)
    part.distances[...] += shares * np.where(change < 0, growth * change, change)
