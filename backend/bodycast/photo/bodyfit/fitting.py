"""Gauss-Newton steps on the pose, the shape and the size, from the regressor's answer."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from bodycast.body.kinematics import JOINT, to_matrices, to_rotvecs
from bodycast.body.landmarks import bind
from bodycast.body.posed import PosedBody
from bodycast.body.prior import MOVING
from bodycast.detect.blazepose import BlazePose
from bodycast.detect.reading import to_spreads
from bodycast.detect.skeletons import mirrored
from bodycast.formats.bodies import read_body
from bodycast.motion.regressor import POSE, SHAPE
from bodycast.motion.smplify.chain import Chain, carried
from bodycast.motion.smplify.state import UNKNOWNS
from bodycast.motion.smplify.terms import LIMIT_SPREAD, PRIOR_TEMPERATURE, PRIOR_WEIGHT
from bodycast.motion.weights import Learned
from bodycast.photo import frustum
from bodycast.photo.bodyfit.evidence import Pulls, Surfaces
from bodycast.photo.bodyfit.marks import Marks, readings
from bodycast.photo.bodyfit.probes import Probes
from bodycast.photo.edges import beyond
from bodycast.photo.estimate import Estimate

_REACHES = np.geomspace(0.15, 0.03, 20)
"""Metres, for each step: how far off a surface may be and still attract the body."""
_START_SPREAD, _CALM_SPREAD = 0.5, 0.03
"""Radians from the regressor's angles, and from standing at ease for a limb that cannot be seen."""
_SHAPE_SPREAD, _HEIGHT_SPREAD = 0.6, 0.1
"""Less than people differ, or coats would fatten the body; and metres from the depth network's guess."""
_HIDDEN = 0.15
"""Metres behind the visible surface."""
_SHOULDERS, _ELBOWS = (
    [MOVING.index(JOINT[f"{side}_{name}"]) for side in ("left", "right")] for name in ("shoulder", "elbow")
)
_DAMPING, _AS_GOOD = 30.0, 1.15


@dataclass(frozen=True)
class Fit:
    body: PosedBody
    """In camera axes and crop units."""
    marks: Marks | None


class BodyFitter:
    def __init__(self, model: BlazePose, learned: Learned) -> None:
        self.model, self.learned, self.body = model, learned, read_body()
        landmarks = bind(self.body, "blazepose", learned.offsets, self.body)
        self.columns, self.probes = landmarks.columns, Probes.of(self.body, landmarks)
        self._at_ease = learned.prior.neutral.reshape(-1, 3).copy()
        self._at_ease[_ELBOWS] *= 0.25  # the prior's people are on the move
        up = self.body.template[:, 1]
        self._taller = self.body.shape_dirs[up.argmax(), 1] - self.body.shape_dirs[up.argmin(), 1]

    def __call__(self, picture: np.ndarray, estimate: Estimate, edges: np.ndarray) -> Fit:
        """For a crop, its estimate and its `bodycast.photo.edges.cut_edges`."""
        surfaces = Surfaces(estimate, edges)
        found = readings(picture, surfaces.mask, edges, self.model, self.learned)
        fits = [self._solve(Fit(self._start(marks, surfaces), marks), surfaces, _REACHES) for marks in found]
        return min(fits, key=lambda fit: self._misfit(fit, surfaces))

    def again(self, fit: Fit, estimate: Estimate, edges: np.ndarray) -> Fit:
        """The same fit, brought up to date with a changed estimate."""
        return self._solve(fit, Surfaces(estimate, edges), _REACHES[-6:])

    def turned(self, fit: Fit, estimate: Estimate, edges: np.ndarray) -> Fit:
        """With left and right exchanged, and so front and back, unless that fits much worse."""
        if fit.marks is None:
            return fit
        surfaces, twins = Surfaces(estimate, edges), mirrored("blazepose")
        marks = Marks.of(fit.marks.keypoints[twins], fit.marks.confidence[twins], self.learned)
        other = self._solve(Fit(self._start(marks, surfaces), marks), surfaces, _REACHES)
        return other if self._misfit(other, surfaces) < _AS_GOOD * self._misfit(fit, surfaces) else fit

    @threadpool_limits.wrap(limits=1)
    def _solve(self, fit: Fit, surfaces: Surfaces, reaches: np.ndarray) -> Fit:
        posed, begun = fit.body, self._start(fit.marks, surfaces).pose[MOVING].ravel()
        for reach in reaches:
            posed = self._step(posed, begun, fit.marks, surfaces, reach)
        return Fit(posed, fit.marks)

    def _misfit(self, fit: Fit, surfaces: Surfaces) -> float:
        """Against the surfaces alone, and for a body of one size, since a smaller one has less to explain."""
        cost = self._pulls(fit.body, None, surfaces, _REACHES[len(_REACHES) // 3])[1].cost
        backed = 0 if fit.marks is None else fit.marks.confidence.mean()
        return (cost + fit.body.shape @ fit.body.shape) * fit.body.scale**2 / (1 + backed)

    def _start(self, marks: Marks | None, surfaces: Surfaces) -> PosedBody:
        shape, pose = np.zeros(self.body.shape_dirs.shape[2]), np.zeros((len(JOINT), 3))
        if marks is None or marks.answer is None:
            pose[0, 0], pose[MOVING] = np.pi, self._at_ease
        else:
            answered = marks.answer[POSE].reshape(-1, 3)
            pose[[0, *MOVING]], shape[: len(marks.answer[SHAPE])] = (
                answered[[0, *MOVING]],
                marks.answer[SHAPE],
            )
        posed = PosedBody(self.body, shape, pose, np.zeros(3), 1.0)
        points, normals = self.probes.place(posed)
        if marks is None:
            ours, theirs = (np.array([p[:, :2].min(0), p[:, :2].max(0)]) for p in (points, surfaces.outline))
            weights = np.ones(2)
        else:
            ours, theirs = points[: self.probes.marked, :2], marks.keypoints[self.columns]
            weights = marks.confidence[self.columns] + 1e-3
        centres = [np.average(p, 0, weights) for p in (ours, theirs)]
        sizes = [weights @ ((p - c) ** 2).sum(1) for p, c in zip((ours, theirs), centres, strict=True)]
        scale = float(np.sqrt(sizes[1] / sizes[0]).clip(0.3, 10))
        shift = centres[1] - scale * centres[0]
        shown = (normals[:, 2] < -0.3) & (np.abs(scale * points[:, 1] + shift[1]) < 1)
        depth = scale * points[shown, 2].mean() if shown.any() else 0
        return replace(posed, pelvis=np.append(shift, -depth), scale=scale)

    def _pulls(
        self, posed: PosedBody, marks: Marks | None, surfaces: Surfaces, reach: float
    ) -> tuple[np.ndarray, Pulls]:
        points, normals = self.probes.place(posed)
        pulls, marked = (
            surfaces.pull(points, normals, self.probes.buried, posed.scale, reach),
            self.probes.marked,
        )
        if marks is not None:
            spreads = posed.scale * np.hypot(to_spreads(marks.confidence[self.columns]), 0.012).clip(max=1e3)
            errors = frustum.to_frustum(points[:marked], surfaces.perspective)[:, :2]
            for along, error in zip(np.eye(3), (errors - marks.keypoints[self.columns]).T, strict=False):
                pulls.add(np.arange(marked), along, error, spreads**-2, 3 * spreads)
        return points, pulls

    def _unseen(self, points: np.ndarray, scale: float, surfaces: Surfaces) -> np.ndarray:
        """For each moving joint, whether what it carries is out of the frame, or on a wholly hidden arm."""
        seen, below = frustum.to_frustum(points, surfaces.perspective), carried(self.probes.bones)[2:]
        framed, exposed = beyond(seen, surfaces.edges) < 0, surfaces.behind(seen) < _HIDDEN * scale
        cut, hidden = (below @ shown.astype(float) < 0.1 * below.sum(1) for shown in (framed, exposed))
        return cut | (hidden[_SHOULDERS] @ carried(np.array(MOVING))[2:][_SHOULDERS])

    def _step(
        self, posed: PosedBody, begun: np.ndarray, marks: Marks | None, surfaces: Surfaces, reach: float
    ) -> PosedBody:
        points, pulls = self._pulls(posed, marks, surfaces, reach)
        angles, prior = posed.pose[MOVING].reshape(1, -1), self.learned.prior
        chain = Chain(angles, posed.bones[0][None], posed.bones[1][None], points[None], self.probes.bones)
        growth = self.probes.growth(posed, points)
        loads = np.dstack([pulls.stiffness @ growth, pulls.forces])
        crossed, own = chain.back(loads[None])[0], np.tensordot(growth, loads, ((0, 1), (0, 1)))
        upper = chain.curvature(pulls.stiffness[None])[0]
        curvature = np.block(
            [[upper + np.triu(upper, 1).T, crossed[:, :-1]], [crossed[:, :-1].T, own[:, :-1]]]
        )
        gradient = np.append(crossed[:, -1], own[:, -1])

        bends = slice(6, UNKNOWNS)
        slope, bowl = prior.pull(angles, PRIOR_TEMPERATURE, PRIOR_WEIGHT)
        excess = (angles - angles.clip(*prior.limits))[0]
        calm = self._unseen(points, posed.scale, surfaces).repeat(3)
        goal, hold = (
            np.where(calm, self._at_ease.ravel(), begun),
            np.where(calm, _CALM_SPREAD, _START_SPREAD) ** -2,
        )
        gradient[bends] += slope[0] + excess / LIMIT_SPREAD**2 + hold * (angles[0] - goal)
        curvature[bends, bends] += bowl[0] + np.diag((excess != 0) / LIMIT_SPREAD**2 + hold)
        build, taller = slice(UNKNOWNS, -1), self._taller / _HEIGHT_SPREAD
        excess = (posed.height / posed.scale - surfaces.height) / _HEIGHT_SPREAD
        gradient[build] += posed.shape / _SHAPE_SPREAD**2 + excess * taller
        curvature[build, build] += np.eye(len(taller)) / _SHAPE_SPREAD**2 + np.outer(taller, taller)
        damping = np.full(len(gradient), _DAMPING)
        damping[build] = 0
        step = -np.linalg.solve(curvature + np.diag(damping), gradient)

        pose = posed.pose.copy()
        pose[0] = to_rotvecs(to_matrices(step[3:6]) @ to_matrices(pose[0]))
        pose[MOVING] += step[bends].reshape(-1, 3)
        scale = float(np.clip(posed.scale * np.exp(step[-1]), 0.3, 10))
        return PosedBody(self.body, posed.shape + step[build], pose, posed.pelvis + step[:3], scale)
