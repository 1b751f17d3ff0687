"""What each pixel of a posed figure is like before it is lit: colour, normal and gloss."""

from dataclasses import dataclass

import numpy as np

from bodycast.mesh import face_normals
from bodycast.vectors import dot, smoothstep, unit
from bodycast_training.people.figure import Figure, smooth_normals, sum_on_vertices
from bodycast_training.people.tailoring import share
from bodycast_training.render import textiles
from bodycast_training.render.garments import Garments, base_colors
from bodycast_training.render.raster import Fragments, sample

_LUMA = np.array([0.3, 0.59, 0.11], np.float32)
_HAIR = np.array(
    [[0.1, 0.08, 0.08], [0.25, 0.16, 0.11], [0.45, 0.3, 0.18], [0.76, 0.62, 0.42], [0.62, 0.6, 0.58]]
)
_COAT, _PLAIN = Garments.COUNT, Garments.COUNT + 1


@dataclass(frozen=True)
class Pixels:
    albedo: np.ndarray
    """Linear RGB."""
    normals: np.ndarray
    """With folds and normal maps."""
    smooth: np.ndarray
    """The mesh's own normals."""
    gloss: np.ndarray


def _gradients(figure: Figure, across: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """(V, 6): the directions in space in which each of two per-vertex coordinates grows, per metre."""
    a, b, c = figure.faces.T
    first, second = (
        np.take(figure.vertices, n, axis=0) - np.take(figure.vertices, a, axis=0) for n in (b, c)
    )
    normal = unit(across)
    to_b, to_c = np.cross(second, normal), np.cross(normal, first)
    slopes = [to_b * (t[b] - t[a])[:, None] + to_c * (t[c] - t[a])[:, None] for t in coordinates.T]
    sums = sum_on_vertices(
        figure.faces, np.column_stack([*slopes, dot(across, normal)]), len(figure.vertices)
    )
    return sums[:, :6] / (sums[:, 6:] + 1e-12)


class Surface:
    """Holds the per-vertex work that all views of one pose share."""

    def __init__(self, figure: Figure, garments: Garments, fabrics: list[np.ndarray]) -> None:
        self.figure, self.garments, self.fabrics = figure, garments, fabrics
        self.across = face_normals(figure.vertices, figure.faces)
        self.normals = smooth_normals(figure.vertices, figure.faces)
        lower = np.pad(garments.lower, (0, len(figure.vertices) - len(garments.lower)))
        zones = [lower, share(figure, "collar", "upperarm", "forearm")]
        zones += [share(figure, "foot", "toe"), garments.coverable(figure)]
        slopes = [_gradients(figure, self.across, values) for values in (figure.uv, figure.weave)]
        columns = [self.normals, figure.uv, figure.weave, figure.tint, *slopes, *zones]
        self._attributes = np.column_stack(columns).astype(np.float32)

    def pixels(self, fragments: Fragments, to_eye: np.ndarray, rng: np.random.Generator | None) -> Pixels:
        """A new paint job for each `rng`; None keeps the figure's own colours and adds no folds."""
        figure = self.figure
        values = fragments.blend @ self._attributes
        smooth, uv, weave, tint, uv_slopes, weave_slopes, zones = np.split(values, [3, 5, 7, 10, 16, 22], 1)
        flat = unit(np.take(self.across, fragments.faces, axis=0))
        smooth = unit(smooth)
        smooth = (
            np.where(dot(smooth, flat)[:, None] > 0.3, smooth, flat) * np.sign(dot(flat, to_eye))[:, None]
        )
        material = figure.material[figure.faces[:, 0]][fragments.faces]
        colors = base_colors(figure, material, uv) * tint
        bump = np.zeros_like(smooth)
        for index, source in enumerate(figure.materials):
            if source.normal_map is not None:
                at = np.flatnonzero(material == index)
                local = sample(source.normal_map, uv[at]) / 127.5 - 1
                lean = local[:, :1] * unit(uv_slopes[at, :3]) - local[:, 1:2] * unit(uv_slopes[at, 3:])
                bump[at] = lean / np.maximum(local[:, 2:3], 0.4)
        gloss = np.full(len(uv), 0.03, np.float32)
        if rng is not None:
            slopes = self._paint(colors, gloss, material, weave, zones, rng)
            for axis in 0, 1:
                direction = weave_slopes[:, 3 * axis : 3 * axis + 3]
                bump -= (
                    slopes[:, axis, None]
                    * direction
                    / np.sqrt(np.maximum(dot(direction, direction), 1))[:, None]
                )
        normals = unit(smooth + bump)
        normals = unit(normals + to_eye * np.maximum(0.03 - dot(normals, to_eye), 0)[:, None])
        return Pixels(colors.clip(0, 1) ** 2.2, normals, smooth, gloss)

    def _paint(
        self,
        colors: np.ndarray,
        gloss: np.ndarray,
        material: np.ndarray,
        weave: np.ndarray,
        zones: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Changes `colors` and `gloss` in place, and returns the (N, 2) slopes of the added folds."""

        def made_of(*kinds: str) -> np.ndarray:
            return np.array([m.kind in kinds for m in self.figure.materials])[material]

        legs, sleeves, feet, coverable = zones.T
        cloth = self.garments.cloth_share(coverable, made_of("avatar"), colors)
        garment = np.where(made_of("plain"), _PLAIN, self.garments.nearest(colors, legs, material))
        if any(m.kind == "coat" for m in self.figure.materials):
            garment[made_of("coat") | (sleeves > 0.35)] = _COAT
        slopes = np.zeros_like(weave)
        repaint = rng.choice([0, 0.6, 1], p=[0.25, 0.3, 0.45])
        tile, span = textiles.pattern(rng)
        for number in range(_PLAIN + 1):
            at = np.flatnonzero((garment == number) & (cloth > 0.01))
            if not len(at):
                continue
            turned = (weave[at] * rng.uniform(0.65, 1.4) + rng.random(2)).astype(np.float32)
            relief = sample(textiles.folds(rng.integers(textiles.FOLD_TILES)), turned / textiles.FOLD_SPAN)
            relief *= (rng.uniform(0.15, 1.3) * cloth[at] * (1 - 0.7 * feet[at]))[:, None]
            slopes[at] = relief[:, :2]
            paint = colors[at]
            if number >= _COAT or rng.random() < repaint:
                if rng.random() < 0.8:
                    tile, span = textiles.pattern(rng)
                detail = (paint @ _LUMA + 0.06) / (np.median(paint @ _LUMA) + 0.06)
                kept = rng.choice([0, 0.3, 0.8], p=[0.35, 0.4, 0.25]) * (number < _COAT)
                paint = (
                    sample(tile, (turned + 0.8 * relief[:, 2:3]) / span)
                    * detail.clip(0.4, 2)[:, None] ** kept
                )
                if self.fabrics and rng.random() < 0.25:
                    grain = sample(self.fabrics[rng.integers(len(self.fabrics))], turned * rng.uniform(1, 4))
                    paint *= (grain[:, :1] + 20) / (grain[:, 0].mean() + 20)
            paint = paint * np.exp(-rng.uniform(30, 110) * relief[:, 3:])
            colors[at] += cloth[at, None] * (paint - colors[at])
            gloss[at] = rng.uniform(0.03, 0.12) if rng.random() < 0.15 else rng.uniform(0, 0.015)

        bare = (made_of("skin") + made_of("avatar") * (1 - cloth))[:, None]
        grey = (colors @ _LUMA)[:, None]
        colors += bare * (
            (colors + rng.uniform(-0.1, 0.4) * (grey - colors)) * rng.uniform(0.7, 1.1) - colors
        )
        hair = np.flatnonzero(made_of("hair"))
        if len(hair):
            locks = sample(textiles.strands(), weave[hair] * rng.uniform(0.8, 1.6))
            if rng.random() < 0.6:
                shade = (grey[hair] + 0.08) / (np.median(grey[hair]) + 0.08)
                colors[hair] = (
                    _HAIR[rng.choice(5, p=[0.3, 0.27, 0.18, 0.18, 0.07])] * shade.clip(0.4, 1.6) ** 0.7
                )
            colors[hair] *= 0.6 + 0.65 * smoothstep(locks[:, 2:3], -3, 3)
            slopes[hair] = 0.3 * locks[:, :2]
        return slopes
