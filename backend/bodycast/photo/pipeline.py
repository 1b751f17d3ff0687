"""The stages from a masked photo to a finished person, in order."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from bodycast.detail import Detail, load_close_up_network
from bodycast.detect.blazepose import load_blazepose
from bodycast.downloads import blazepose_folder
from bodycast.errors import BodycastError
from bodycast.mesh import Mesh
from bodycast.motion.weights import NAME, load_learned
from bodycast.photo import placement
from bodycast.photo.bodyfit import BodyFitter
from bodycast.photo.crop import Crop
from bodycast.photo.edges import cut_edges
from bodycast.photo.estimate import Estimate, estimate
from bodycast.photo.networks.backbone import Backbone
from bodycast.photo.networks.hint import nearer_the_body
from bodycast.photo.networks.weights import SHIPPED, load_networks
from bodycast.photo.placement import Placement
from bodycast.photo.rear import Rear, opposed
from bodycast.photo.refining.refinement import refined_field
from bodycast.photo.relief import sharpen
from bodycast.photo.solid.behind import without_ghosts
from bodycast.photo.solid.completion import Completion
from bodycast.photo.solid.field import field_of
from bodycast.photo.solid.hidden import add_hidden_limbs
from bodycast.photo.solid.parting import part_limbs
from bodycast.photo.solid.surface import extract, smooth_the_back
from bodycast.photo.solid.volume import signed_distances
from bodycast.photo.stance import balanced, straighten
from bodycast.photo.study import Study
from bodycast.progress import Progress, part_of, silent
from bodycast.rigging import Statue, bind
from bodycast.rigging.healing import heal
from bodycast.texture import painted

_SMALLEST = 32
"""Pixels along the person's longer side."""
_NEAREST = 0.8
"""The strongest perspective: a whole adult from 1.1 m."""


@dataclass(frozen=True, eq=False)
class Shot:
    """A photo, and what is known about it."""

    rgb: np.ndarray
    mask: np.ndarray
    focal: float | None = None
    """Pixels."""
    depth: np.ndarray | None = None
    """Measured metres, 0 where unknown."""


@dataclass(frozen=True)
class Finish:
    """As `bodycast.reconstruct` describes them."""

    resolution: int = 512
    height: float | None = None
    refine: bool = False
    rig: bool = False
    faces: int | None = None
    texture: bool = True


class Pipeline:
    def __init__(self, weights: Path | None, device: torch.device, progress: Progress = silent) -> None:
        folder = weights or SHIPPED
        self.networks = load_networks(folder).to(device)
        self.backbone = Backbone(part_of(progress, 0, 0.7)).to(device)
        self.close_up = load_close_up_network(folder, self.networks.normals).to(device)
        model = load_blazepose(blazepose_folder(part_of(progress, 0.7, 1)))
        self.fitter = BodyFitter(model, load_learned(folder if (folder / NAME).exists() else None))

    @property
    def models(self) -> list[torch.nn.Module]:
        return [self.networks, self.backbone, self.close_up]

    @property
    def device(self) -> torch.device:
        return next(self.networks.parameters()).device

    def frame(self, mask: np.ndarray) -> tuple[Crop, np.ndarray]:
        """The crop round the person, and their mask in it."""
        crop = Crop.around(mask, self.networks.sizes.crop)
        inside = crop.take_mask(mask) if 2 * crop.unit >= _SMALLEST else np.zeros(1)
        if inside.sum() < _SMALLEST:
            raise BodycastError(f"The person is too small: they must be at least {_SMALLEST} pixels tall.")
        return crop, inside

    @torch.no_grad()
    def look(self, shot: Shot, height: float | None = None, opposite: Study | None = None) -> Study:
        """The person's normals and depth, and the body that fits them. `opposite` is their other side."""
        crop, inside = self.frame(shot.mask)
        picture, edges = crop.take(shot.rgb), cut_edges(shot.mask, crop)
        found = sharpen(estimate(self.backbone, self.networks, picture, inside))
        if shot.focal:
            found = found.with_scene(perspective=min(crop.unit / shot.focal, _NEAREST))
        fit = self.fitter(picture, found, edges)
        if opposite and not opposed(opposite.body, fit.body):  # keypoints often take a back for a front
            fit = self.fitter.turned(fit, found, edges)
        if hint := self.networks.hint:
            drawn = found.hint_of(fit.body)
            change = hint.correct(found.depths, found.normals, found.mask, drawn) - found.depths
            found = replace(
                found, depths=change + nearer_the_body(found.depths, found.mask, drawn, fit.body.scale)
            )
        found = straighten(found, fit.body)
        height = height or found.scene.height  # it only scales: a doll keeps an adult's proportions
        if shot.depth is not None:
            found = _with_measured_depth(found, crop, np.where(shot.mask, shot.depth, 0), height)
        body = self.fitter.again(fit, found, edges).body
        if hint:
            found = replace(
                found, advice=hint.advise(found.depths, found.normals, found.mask, found.hint_of(body))
            )
        up = balanced(found.scene.up, body) if shot.depth is None else found.scene.up
        return Study(shot.rgb, shot.mask, crop, edges, found.with_scene(up=up, height=height), body)

    @threadpool_limits.wrap(limits=1, user_api="blas")  # NumPy's matrices here are too narrow to share
    def __call__(self, shot: Shot, back: Shot | None, finish: Finish, progress: Progress = silent) -> Mesh:
        progress("Estimating depth and pose", 0.0)
        study = self.look(shot, finish.height)
        rear = Rear.of(study, self.look(back, opposite=study)) if back else None
        begun = 0.12 if finish.refine else 0.3
        points, faces = self.surface(study, finish.resolution, finish.refine, part_of(progress, begun, 0.7))
        if rear:
            points = rear.shape(points, faces)
        progress("Colouring", 0.7)
        place = Placement.of(points, study)
        sights = [place.sight(shot.rgb, shot.mask, study.crop), *([rear.sight(place)] if rear else [])]
        statue = Statue.of(place.points(points), faces, place.body(study.body), finish.faces)
        mesh = painted(statue, sights, finish.texture, finish.rig)
        if finish.rig:
            progress("Rigging", 0.9)
            mesh = replace(mesh, rig=bind(statue))
        return mesh

    def surface(
        self, study: Study, resolution: int = 512, refine: bool = False, progress: Progress = silent
    ) -> tuple[np.ndarray, np.ndarray]:
        """The finished mesh's vertices, still in `bodycast.photo.frustum`'s space, and its faces.

        `refine` first fits the signed distance to this photo's depth. The networks are not changed.
        """
        found, begun = study.estimate, 0.75 if refine else 0.0
        with torch.no_grad():
            network = self.networks.sdf
            field = (
                refined_field(network, found, part_of(progress, 0, begun))
                if refine
                else field_of(network, found)
            )
            field = without_ghosts(field, self.networks, study)
        progress("Building the solid", begun)
        volume = signed_distances(field, found, resolution, Completion.of(study), study.span)
        volume = add_hidden_limbs(volume, study)
        detail = Detail(study.photo, study.mask, study.crop, found, study.body)
        volume = detail.reshape(volume, part_of(progress, (2 + 3 * begun) / 5, (1 + begun) / 2))
        fitted = study.body, found.scene.perspective
        volume = part_limbs(volume, *fitted, [hand.joints for hand in detail.hands])
        progress("Extracting the surface", (1 + begun) / 2)
        points, faces = extract(volume)
        reach = 4 * min(2 / volume.cell, 512) / found.mask.shape[2]  # one feature cell
        smooth = heal(smooth_the_back(points, faces, reach), faces, *fitted)
        points = smooth + detail.modelled(points)[:, None] * (points - smooth)
        progress("Carving the detail", (3 + begun) / 4)
        return detail.add_relief(points, faces, volume.cell, self.backbone, self.close_up)


def _with_measured_depth(found: Estimate, crop: Crop, metres: np.ndarray, height: float) -> Estimate:
    known = crop.take((metres > 0).astype(np.float32), cv2.BORDER_CONSTANT)
    usable = (known > 0.7) & (found.mask[0, 0] > 0).cpu().numpy()
    if not usable.any():
        raise BodycastError("The depth map has no values where the person is.")
    scale = placement.metres_per_unit(found.visible_points(), replace(found.scene, height=height))
    front = crop.take(metres.astype(np.float32), cv2.BORDER_CONSTANT) / known.clip(0.7) / scale
    return found.with_front(*(torch.tensor(a).to(found.mask)[None, None] for a in (front, usable)))


_warm: dict[tuple[object, ...], Pipeline] = {}


def warm_pipeline(weights: Path | None, progress: Progress) -> Pipeline:
    """The pipeline of the previous call, on the CPU, unless the weights have changed."""
    files = sorted((weights or SHIPPED).resolve().glob("*.safetensors"))
    key = *files, *(path.stat().st_mtime_ns for path in files)
    if key not in _warm:
        _warm.clear()
        _warm[key] = Pipeline(weights, torch.device("cpu"), progress)
    return _warm[key]
