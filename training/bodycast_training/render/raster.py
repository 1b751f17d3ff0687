"""A depth-buffer rasteriser and texture lookup, compiled by numba."""

from dataclasses import dataclass

import cv2
import numba
import numpy as np
from scipy import sparse

from bodycast_training.people.figure import Figure

FAR = np.float32(1e9)
_STENCIL = 512


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _draw(
    points: np.ndarray,
    faces: np.ndarray,
    uv: np.ndarray,
    stencil_of: np.ndarray,
    stencils: np.ndarray,
    depth: np.ndarray,
    hit: np.ndarray,
) -> None:
    height, width = depth.shape
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = (
            points[a, 0],
            points[a, 1],
            points[b, 0],
            points[b, 1],
            points[c, 0],
            points[c, 1],
        )
        left, right = max(int(np.ceil(min(ax, bx, cx))), 0), min(int(np.floor(max(ax, bx, cx))), width - 1)
        top, bottom = max(int(np.ceil(min(ay, by, cy))), 0), min(int(np.floor(max(ay, by, cy))), height - 1)
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if left > right or top > bottom or abs(area) < 1e-9:
            continue
        stencil, inverse = stencil_of[face], 1 / area
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                wb = ((x - ax) * (cy - ay) - (y - ay) * (cx - ax)) * inverse
                wc = ((bx - ax) * (y - ay) - (by - ay) * (x - ax)) * inverse
                wa = 1 - wb - wc
                if min(wa, wb, wc) < -1e-4:
                    continue
                z = wa * points[a, 2] + wb * points[b, 2] + wc * points[c, 2]
                if z >= depth[y, x]:
                    continue
                if stencil >= 0:
                    u = int(np.floor((wa * uv[a, 0] + wb * uv[b, 0] + wc * uv[c, 0]) * _STENCIL)) % _STENCIL
                    v = int(np.floor((wa * uv[a, 1] + wb * uv[b, 1] + wc * uv[c, 1]) * _STENCIL)) % _STENCIL
                    if not stencils[stencil, v, u]:
                        continue
                depth[y, x], hit[y, x] = z, face


@numba.njit(cache=True, fastmath=True)
def sample(texture: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Bilinear values of a repeating (H, W, C) texture at (N, 2) coordinates, as (N, C) float32."""
    height, width, channels = texture.shape
    values = np.empty((len(uv), channels), np.float32)
    for i in range(len(uv)):
        x, y = uv[i, 0] * width - 0.5, uv[i, 1] * height - 0.5
        fx, fy = x - np.floor(x), y - np.floor(y)
        x0, y0 = int(np.floor(x)) % width, int(np.floor(y)) % height
        x1, y1 = (x0 + 1) % width, (y0 + 1) % height
        for k in range(channels):
            upper = texture[y0, x0, k] * (1 - fx) + texture[y0, x1, k] * fx
            lower = texture[y1, x0, k] * (1 - fx) + texture[y1, x1, k] * fx
            values[i, k] = upper * (1 - fy) + lower * fy
    return values


@dataclass(frozen=True)
class Fragments:
    """The pixels that a figure covers, in reading order."""

    mask: np.ndarray
    faces: np.ndarray
    blend: sparse.csr_array
    """(pixels, vertices): multiplying by it interpolates vertex values."""


class Rasteriser:
    """Draws one figure, both sides of each face, leaving out the holes in its textures."""

    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        stencils, stencil_of = [np.ones((_STENCIL, _STENCIL), bool)], []
        for material in figure.materials:
            alpha = cv2.resize(material.color[..., 3], (_STENCIL, _STENCIL))
            stencil_of.append(len(stencils) if alpha.min() < 128 else -1)
            stencils += [alpha >= 128] * (stencil_of[-1] >= 0)
        self._stencils = np.stack(stencils)
        self._stencil_of = np.array(stencil_of, np.int32)[figure.material[figure.faces[:, 0]]]

    def draw(self, points: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Nearest depth (else FAR) and face (else -1) per pixel, for (V, 3) of column, row and depth."""
        depth, hit = np.full(shape, FAR), np.full(shape, -1, np.int32)
        points = np.ascontiguousarray(points, np.float32)
        _draw(points, self.figure.faces, self.figure.uv, self._stencil_of, self._stencils, depth, hit)
        return depth, hit

    def fragments(self, points: np.ndarray, shape: tuple[int, int]) -> Fragments:
        hit = self.draw(points, shape)[1]
        mask = hit >= 0
        rows, columns = np.nonzero(mask)
        corners = np.take(self.figure.faces, hit[mask], axis=0)
        x, y = points[:, 0][corners] - columns[:, None], points[:, 1][corners] - rows[:, None]
        areas = np.abs(x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - y[:, [1, 2, 0]] * x[:, [2, 0, 1]]) + 1e-12
        shares = (areas / (areas @ np.ones((3, 1)))).astype(np.float32)
        starts = np.arange(0, shares.size + 1, 3)
        blend = sparse.csr_array((shares.ravel(), corners.ravel(), starts), (len(rows), len(points)))
        return Fragments(mask, hit[mask], blend)
