"""Girth from silhouettes. Keypoints only tell how long the limbs are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from bodycast.body.kinematics import JOINT, skin
from bodycast.body.model import Body
from bodycast.detect.reading import relative
from bodycast.detect.sightings import Silhouette
from bodycast.mesh import vertex_normals
from bodycast.motion.cameras import Camera

CLOTHES = 0.006
"""Metres by which a silhouette usually stands off the skin."""
LOOSE, TIGHT = 0.015, 0.03
"""Gaps beyond which the outline is taken for loose clothes, and overlaps beyond which for a bad mask."""
WORTH = 6e5
"""Of all the outlines together: independent points over their variance in square metres."""
_GRID, _SPACING = 96, 0.022
_COVERED = [
    index for name, index in JOINT.items() if name.endswith(("head", "wrist", "hand", "ankle", "foot"))
]
"""By hair and shoes, or too thin for a mask."""


@dataclass(frozen=True, eq=False)
class Outline:
    index: int
    """Among the frames that the shape is fitted on."""
    camera: Camera
    silhouette: Silhouette

    @cached_property
    def distances(self) -> np.ndarray:
        """To the mask's edge in shares of its side, positive outside."""
        mask = self.silhouette.mask.astype(np.uint8)
        inside, outside = (cv2.distanceTransform(part, cv2.DIST_L2, 3) for part in (mask, 1 - mask))
        return np.where(mask, 0.5 - inside, outside - 0.5) / len(mask)

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """World points as shares of the mask's side, and whether they are in the camera's picture."""
        pixels = self.camera.project(points)
        shown = np.minimum(pixels, (self.camera.size or np.inf) - pixels).min(1) >= 0
        return relative(pixels, self.silhouette.region), shown


def outline_terms(
    body: Body,
    shape: np.ndarray,
    rotations: np.ndarray,
    joints: np.ndarray,
    joint_changes: np.ndarray,
    outlines: Sequence[Outline],
) -> tuple[np.ndarray, np.ndarray]:
    """Gradient (S,) and curvature (S, S) of the distance from the body's own outline to the masks'."""
    cells = np.rint(body.template / _SPACING).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    some = np.unique(cells, return_index=True)[1]
    rest, rest_joints, weights = body.rest_vertices(shape), body.rest_joints(shape), body.weights[some]
    rest_normals, bare = vertex_normals(rest, body.faces)[some], weights[:, _COVERED].sum(1) < 0.2
    gaps, slopes = [], []
    for index in {outline.index for outline in outlines}:
        turns, places = rotations[[index]], joints[[index]]
        points = skin(rest[some], weights, rest_joints, turns, places)[0]
        normals = skin(rest_normals, weights, 0 * rest_joints, turns, 0 * places)[0]
        drift = joint_changes[index] - turns[0] @ body.joint_dirs
        for outline in (outline for outline in outlines if outline.index == index):
            rim, gap = _rim(outline, points, normals, bare)
            carried = np.tensordot(weights[rim], drift, 1)
            slope = rest_normals[rim, None] @ body.shape_dirs[some[rim]] + normals[rim, None] @ carried
            gaps.append(gap + CLOTHES)
            slopes.append(slope[:, 0])
    gap, slope = np.concatenate(gaps), np.vstack(slopes)
    trust = WORTH / max(len(gap), 500) / (1 + (gap / np.where(gap < 0, LOOSE, TIGHT)) ** 2)
    return (trust * gap) @ slope, (slope.T * trust) @ slope


def _rim(
    outline: Outline, points: np.ndarray, normals: np.ndarray, bare: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points on the body's outline, and how many metres each is outside the mask."""
    sight = points - outline.camera.centre
    grazing = np.flatnonzero(bare & (np.abs((sight * normals).sum(1)) < 0.25 * np.linalg.norm(sight, axis=1)))
    spots, shown = outline.locate(points)
    beside, inside = outline.locate(points[grazing] + 0.045 * normals[grazing])
    filled = np.zeros((_GRID, _GRID), np.uint8)
    filled[_cells(spots)] = 1
    closed = cv2.morphologyEx(filled, cv2.MORPH_CLOSE, np.ones((2, 2), np.uint8))
    free = shown[grazing] & inside & (closed[_cells(beside)] == 0)
    rim = grazing[free]
    metres = 0.045 / np.linalg.norm(beside[free] - spots[rim], axis=1)
    at = spots[rim].T[::-1] * len(outline.distances) - 0.5
    return rim, metres * map_coordinates(outline.distances, at, order=1, mode="nearest")


def _cells(spots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns, rows = (spots * _GRID).clip(0, _GRID - 1).astype(int).T
    return rows, columns
