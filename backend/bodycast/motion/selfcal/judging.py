"""Whether the views really show the same people. Cameras can be found that fit almost anything roughly."""

from collections.abc import Sequence

import numpy as np

from bodycast.detect.sightings import Sightings
from bodycast.motion.cameras import Camera
from bodycast.motion.people.agreement import mismatch
from bodycast.motion.people.matching import across_views
from bodycast.motion.selfcal.adjusting import Actor
from bodycast.motion.tables import best, equal
from bodycast.motion.timeline import Figures, find_figures
from bodycast.vectors import length, unit

LEAST_FRAMES = 5
FAR, SUSPECT, _ODD = 0.05, 0.03, 3.0
"""A view's median miss in metres: too much, and too much if it is also `_ODD` times the usual one."""
_MISMATCH, _STILLS_MISMATCH = 0.03, 0.02
_BIAS, _UNEXPLAINED = 0.025, 0.42
"""Two views may disagree by this many metres, or by this share of the limbs' motion."""
_NEARLY, _STATURE = 0.85, 1.7


def median_misses(actors: Sequence[Actor]) -> np.ndarray:
    """(V,) metres between the bodies and where each view saw them; infinite for a view that did not."""
    seen = np.concatenate([actor.problem.evidence.seen for actor in actors]).swapaxes(0, 1)
    sizes = length(np.concatenate([_offsets(actor) for actor in actors])).swapaxes(0, 1)
    return np.array(
        [np.median(size[at]) if at.any() else np.inf for size, at in zip(sizes, seen, strict=True)]
    )


def faulty(actors: Sequence[Actor], views: Sequence[Sightings], placed: np.ndarray) -> np.ndarray:
    """(V,) the worst of the placed views that the rest do not confirm. They may have pulled others astray."""
    seen = np.concatenate([actor.problem.evidence.seen for actor in actors]).swapaxes(0, 1)
    offsets, misses = [_offsets(actor) for actor in actors], median_misses(actors)
    limit = np.clip(_ODD * np.median(misses[placed]), SUSPECT, FAR if placed.sum() > 2 else SUSPECT)
    shows = np.where(misses[:, None] < limit, seen.any(2), 0)
    together, instants = shows @ shows.T, sorted(view.count for view in views)[-2]
    groups = np.arange(len(views))
    for a, b in np.argwhere(np.triu(together >= min(LEAST_FRAMES, instants / 2), 1)).tolist():
        if groups[a] == groups[b]:
            continue
        pair = [actors[0].problem.evidence.cameras[view] for view in (a, b)], [views[a], views[b]]
        apart, motion = _disagreement(actors, offsets, a, b)
        alike = apart < max(_BIAS, _UNEXPLAINED * motion) or apart < _unrest(*pair)
        # The frames in which nobody was matched count too.
        if alike and mismatch(*pair) < (_MISMATCH if instants >= LEAST_FRAMES else _STILLS_MISMATCH):
            groups[groups == groups[b]] = groups[a]
    members = np.bincount(groups)
    stray = placed & ((groups != members.argmax()) | (members.max() < 2))
    return stray & (misses >= _NEARLY * misses.max(where=stray, initial=0))


def widest_angle(actor: Actor) -> float:
    """In degrees, between two views of the person, where they are seen well."""
    evidence = actor.problem.evidence
    centres = np.array([camera.centre for camera in evidence.cameras])
    sights, shows = unit(actor.motion.pelvis[:, None] - centres), evidence.seen.max(2)
    cosines = np.where(shows[:, None] & shows[..., None], sights @ sights.swapaxes(1, 2), 1)
    return float(np.degrees(np.arccos(np.median(cosines.min((1, 2))).clip(-1, 1))))


def look_alike(figures: Figures) -> bool:
    """Whether the views mostly show the same figure, but for its place and size, as from one spot."""
    views = figures.view.max(initial=0) + 1
    a, b = across_views(figures, views, np.full(len(figures), views))
    both = np.minimum(a.weights, b.weights).reshape(len(a), 14, 1) > 0
    if not (whole := both.sum((1, 2)) >= 8).any():
        return False
    gaps = np.subtract(*(each.points.reshape(-1, 14, 3) / each.height[:, None, None] for each in (a, b)))
    gaps = np.where(both, gaps, np.nan)[whole, :, :2]
    misses = np.nanmedian(length(gaps - np.nanmedian(gaps, 1, keepdims=True)), 1)
    return bool(np.median(misses[best(a.frame[whole], -misses)]) < _STILLS_MISMATCH)


def _offsets(actor: Actor) -> np.ndarray:
    """(F, V, K, 3) metres from each point of the body to where a view saw it."""
    evidence, points, result = actor.problem.evidence, actor.points, []
    for view, camera in enumerate(evidence.cameras):
        local = camera.to_local(points)
        result.append((evidence.rays[:, view] * local[..., 2:] - local[..., :2]) @ camera.rotation[:2])
    return np.stack(result, 1)


def _disagreement(
    actors: Sequence[Actor], offsets: Sequence[np.ndarray], a: int, b: int
) -> tuple[float, float]:
    """Both views measure each point's height above the plane through their cameras and the pelvis.

    Returns how much the difference of the two changes over time, and how much the heights themselves do.
    """
    apart, motion = [], []
    for actor, offset in zip(actors, offsets, strict=True):
        evidence, pelvis = actor.problem.evidence, actor.motion.pelvis[:, None]
        both = evidence.seen[:, a] & evidence.seen[:, b]
        normal = unit(np.cross(pelvis - evidence.cameras[a].centre, pelvis - evidence.cameras[b].centre))
        first, second = ((actor.points - pelvis + offset[:, [a, b]].swapaxes(0, 1)) * normal).sum(-1)
        apart.append(_varying(first - second, both))
        motion.append(np.hypot(_varying(first, both), _varying(second, both)))
    return float(np.percentile(np.concatenate(apart), 60)), float(np.percentile(np.concatenate(motion), 60))


def _varying(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How far the known ones of (F, K) values are from their medians over time."""
    ranked = np.sort(np.where(known, values, np.inf), 0)
    return abs(values - ranked[known.sum(0) // 2, np.arange(known.shape[1])])[known]


def _unrest(cameras: Sequence[Camera], views: Sequence[Sightings]) -> float:
    """Metres that keypoints move from frame to frame: noise, or being one frame late, explains that much."""
    figures = find_figures(cameras, views, 1)
    first, second = equal(figures.frame + 1, figures.frame)
    same = figures.track[first] == figures.track[second]
    return _STATURE * float(np.median(figures.distances(first[same], second[same]))) if same.any() else 0
