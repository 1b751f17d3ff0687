"""Gauss-Newton steps on the pose, the shape and the size, from the regressor's answer."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from bodycast.body.kinematics import JOINT, to_matrices, to_rotvecs
from bodycast.body.landmarks import bind
from bodycast.body.posed import PosedBody
from bodycast.body.prior import MOVING
from bodycast.detect.blazepose import BlazePose
from bodycast.detect.reading import to_spreads
from bodycast.formats.bodies import read_body
from bodycast.motion.regressor import POSE, SHAPE
from bodycast.motion.smplify.chain import Chain
from bodycast.motion.smplify.state import UNKNOWNS
from bodycast.motion.weights import Learned
from bodycast.photo import frustum
from bodycast.photo.bodyfit.evidence import Pulls, Surfaces
from bodycast.photo.bodyfit.marks import Marks, find_marks
from bodycast.photo.bodyfit.probes import Probes
from bodycast.photo.estimate import Estimate

_REACHES = np.geomspace(0.15, 0.03, 20)
"""Metres, for each step: how far off a surface may be and still attract the body."""
_PRIOR_WEIGHT, _PRIOR_TEMPERATURE, _LIMIT_SPREAD = 0.5, 3.0, 0.03
_START_SPREAD = 0.35
"""Radians from the regressor's angles, which are all that is known of a hidden limb."""
_SHAPE_SPREAD, _HEIGHT_SPREAD = 0.6, 0.1
"""Less than people differ, or coats would fatten the body; and metres from the depth network's guess."""
_DAMPING = 30.0


class BodyFitter:
    def __init__(self, model: BlazePose, learned: Learned) -> None:
        self.model, self.learned, self.body = model, learned, read_body()
        landmarks = bind(self.body, "blazepose", learned.offsets, self.body)
        self.columns, self.probes = landmarks.columns, Probes.of(self.body, landmarks)
        up = self.body.template[:, 1]
        self._taller = self.body.shape_dirs[up.argmax(), 1] - self.body.shape_dirs[up.argmin(), 1]

    def __call__(self, picture: np.ndarray, estimate: Estimate, edges: np.ndarray) -> PosedBody:
        """The body in camera axes and crop units, for a crop and its `bodycast.photo.edges.cut_edges`."""
        surfaces = Surfaces(estimate, edges)
        return self.fit(find_marks(picture, surfaces.mask, edges, self.model, self.learned), surfaces)

    @threadpool_limits.wrap(limits=1)
    def fit(self, marks: Marks | None, surfaces: Surfaces) -> PosedBody:
        posed = self._start(marks, surfaces)
        begun = posed.pose[MOVING].ravel()
        for reach in _REACHES:
            posed = self._step(posed, begun, marks, surfaces, reach)
        return posed

    def _start(self, marks: Marks | None, surfaces: Surfaces) -> PosedBody:
        shape, pose = np.zeros(self.body.shape_dirs.shape[2]), np.zeros((len(JOINT), 3))
        if marks is None or marks.answer is None:
            pose[0, 0], pose[MOVING] = np.pi, self.learned.prior.neutral.reshape(-1, 3)
        else:
            answered = marks.answer[POSE].reshape(-1, 3)
            pose[[0, *MOVING]], shape[: len(marks.answer[SHAPE])] = (
                answered[[0, *MOVING]],
                marks.answer[SHAPE],
            )
        posed = PosedBody(self.body, shape, pose, np.zeros(3), 1.0)
        points, normals = self.probes.place(posed)
        if marks is None:
            ours, theirs = (np.array([p[:, :2].min(0), p[:, :2].max(0)]) for p in (points, surfaces.rim))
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
        pulls, marked = Pulls.none(len(points)), self.probes.marked
        surfaces.pull(pulls, marked, points, normals, posed.scale, reach)
        if marks is not None:
            spreads = posed.scale * np.hypot(to_spreads(marks.confidence[self.columns]), 0.012).clip(max=1e3)
            errors = frustum.to_frustum(points[:marked], surfaces.perspective)[:, :2]
            for along, error in zip(np.eye(3), (errors - marks.keypoints[self.columns]).T, strict=False):
                pulls.add(np.arange(marked), np.tile(along, (marked, 1)), error, spreads**-2, 3 * spreads)
        return points, pulls

    def _step(
        self, posed: PosedBody, begun: np.ndarray, marks: Marks | None, surfaces: Surfaces, reach: float
    ) -> PosedBody:
        points, pulls = self._pulls(posed, marks, surfaces, reach)
        angles, prior = posed.pose[MOVING].reshape(1, -1), self.learned.prior
        chain = Chain(angles, *(part[None] for part in (*posed.bones, points)), self.probes.bones)
        growth = self.probes.growth(posed, points)
        loads = np.dstack([pulls.stiffness @ growth, pulls.forces])
        crossed, own = chain.back(loads[None])[0], growth.reshape(-1, growth.shape[2]).T @ np.vstack(loads)
        lower = chain.curvature(pulls.stiffness[None])[0]
        curvature = np.block(
            [[lower + np.tril(lower, -1).T, crossed[:, :-1]], [crossed[:, :-1].T, own[:, :-1]]]
        )
        gradient = np.append(crossed[:, -1], own[:, -1])

        bends = slice(6, UNKNOWNS)
        slope, bowl = prior.pull(angles, _PRIOR_TEMPERATURE, _PRIOR_WEIGHT)
        excess = (angles - angles.clip(*prior.limits))[0]
        gradient[bends] += slope[0] + excess / _LIMIT_SPREAD**2 + (angles[0] - begun) / _START_SPREAD**2
        curvature[bends, bends] += bowl[0] + np.diag((excess != 0) / _LIMIT_SPREAD**2 + _START_SPREAD**-2)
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
