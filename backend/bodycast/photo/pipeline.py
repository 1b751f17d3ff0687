"""The stages from a masked photo to a coloured solid, in order."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from bodycast.errors import BodycastError
from bodycast.mesh import Mesh
from bodycast.photo import placement
from bodycast.photo.backbone import Backbone
from bodycast.photo.color import vertex_colors
from bodycast.photo.crop import Crop
from bodycast.photo.estimate import Estimate, estimate
from bodycast.photo.field import field_of
from bodycast.photo.refinement import refined_field
from bodycast.photo.relief import sharpen
from bodycast.photo.surface import extract, smooth_the_back
from bodycast.photo.volume import signed_distances
from bodycast.photo.weights import SHIPPED, load_networks
from bodycast.progress import Progress, part_of, silent

_SMALLEST = 32
"""Pixels along the person's longer side."""


class Pipeline:
    def __init__(self, weights: Path | None, device: torch.device, progress: Progress = silent) -> None:
        self.device = device
        self.networks = load_networks(weights or SHIPPED).to(device)
        self.backbone = Backbone(progress).to(device)

    def frame(self, mask: np.ndarray) -> tuple[Crop, np.ndarray]:
        """The crop round the person, and their mask in it."""
        crop = Crop.around(mask, self.networks.sizes.crop)
        inside = crop.take_mask(mask) if 2 * crop.unit >= _SMALLEST else np.zeros(1)
        if inside.sum() < _SMALLEST:
            raise BodycastError(f"The person is too small: they must be at least {_SMALLEST} pixels tall.")
        return crop, inside

    def look(self, photo: np.ndarray, mask: np.ndarray) -> tuple[Crop, Estimate]:
        """The normals and depth of the person in an (H, W, 3) uint8 photo."""
        crop, inside = self.frame(mask)
        return crop, sharpen(estimate(self.backbone, self.networks, crop.take(photo), inside))

    def __call__(
        self,
        photo: np.ndarray,
        mask: np.ndarray,
        resolution: int = 512,
        height: float | None = None,
        depth: np.ndarray | None = None,
        progress: Progress = silent,
        *,
        refine: bool = False,
    ) -> Mesh:
        """`refine` first fits the signed distance to this photo's depth. The networks are not changed."""
        progress("Estimating normals and depth", 0.0)
        crop, found = self.look(photo, mask)
        if height is not None:
            found = replace(found, scene=replace(found.scene, height=height))
        if depth is not None:
            found = _with_measured_depth(found, crop, np.where(mask, depth, 0))
        points, faces = self.surface(
            found, resolution, refine, part_of(progress, 0.15 if refine else 0.4, 0.9)
        )
        progress("Colouring", 0.9)
        colors = vertex_colors(points, faces, 2 / resolution, photo, mask, crop)
        return Mesh(placement.place(points, found.scene), faces, colors)

    def surface(
        self, found: Estimate, resolution: int = 512, refine: bool = False, progress: Progress = silent
    ) -> tuple[np.ndarray, np.ndarray]:
        """The finished mesh's vertices, still in `bodycast.photo.frustum`'s space, and its faces."""
        begun = 0.75 if refine else 0.0
        with torch.no_grad():
            network = self.networks.sdf
            field = (
                refined_field(network, found, part_of(progress, 0, begun))
                if refine
                else field_of(network, found)
            )
        progress("Building the solid", begun)
        volume = signed_distances(field, found, resolution)
        progress("Extracting the surface", (1 + begun) / 2)
        points, faces = extract(volume)
        reach = 4 * min(resolution, 512) / found.mask.shape[2]  # one feature cell
        return smooth_the_back(points, faces, reach), faces


def _with_measured_depth(found: Estimate, crop: Crop, metres: np.ndarray) -> Estimate:
    known = crop.take((metres > 0).astype(np.float32), cv2.BORDER_CONSTANT)
    usable = (known > 0.7) & (found.mask[0, 0] > 0).cpu().numpy()
    if not usable.any():
        raise BodycastError("The depth map has no values where the person is.")
    scale = placement.metres_per_unit(found.visible_points(), found.scene)
    front = crop.take(metres.astype(np.float32), cv2.BORDER_CONSTANT) / known.clip(0.7) / scale
    return found.with_front(*(torch.tensor(a).to(found.mask)[None, None] for a in (front, usable)))


_warm: dict[tuple[object, ...], Pipeline] = {}


def warm_pipeline(weights: Path | None, device: torch.device, progress: Progress) -> Pipeline:
    """The pipeline of the previous call, unless the weights or the device have changed."""
    files = sorted((weights or SHIPPED).resolve().glob("*.safetensors"))
    key = device, *files, *(path.stat().st_mtime_ns for path in files)
    if key not in _warm:
        _warm.clear()
        _warm[key] = Pipeline(weights, device, progress)
    return _warm[key]
