"""Measures weights through the product's own pipeline, given true masks."""

import sys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from tqdm import tqdm

from bodycast.body.kinematics import UPRIGHT
from bodycast.errors import BodycastError
from bodycast.formats.pictures import read_photo
from bodycast.photo import frustum, placement
from bodycast.photo.estimate import Estimate
from bodycast.photo.pipeline import Pipeline, Shot
from bodycast.vectors import dot, unit
from bodycast_training.people.figure import Material, part
from bodycast_training.people.library import Library
from bodycast_training.photo import metrics
from bodycast_training.render.camera import aim
from bodycast_training.render.raster import FAR, Rasteriser
from bodycast_training.render.solid import DepthMap, Solid
from bodycast_training.render.studio import Shoot, Studio
from bodycast_training.rotations import tilt
from bodycast_training.user_photos import find_sources

HEIGHT = 1.75
"""Metres to which both meshes are scaled."""
YAWS = 0, 35
_PICTURE = 1024, 768
_SEED = 1_000_003


def _score_view(
    pipeline: Pipeline, shoot: Shoot, truth: Solid, yaw: float, refine: bool, rng: np.random.Generator
) -> dict[str, float]:
    camera = aim(shoot.solid.points, _PICTURE, yaw)
    sample = shoot.photograph(camera, _PICTURE, rng)
    photo, to_cm = sample.dense(sample.colors), 100 * HEIGHT / shoot.figure.height
    study = pipeline.look(Shot(photo, sample.mask))
    crop, found = study.crop, study.estimate
    inside = ndimage.binary_erosion(found.mask[0, 0].cpu().numpy())
    normals = unit(crop.take(sample.dense(sample.normals).astype(np.float32))[inside])
    cosines = dot(normals, found.normals[0].permute(1, 2, 0).cpu().numpy()[inside])
    true_depth = crop.take(sample.dense(sample.depths)[..., 0].astype(np.float32))[inside]
    error = (
        found.depths[0, 0].cpu().numpy()[inside] * crop.unit / (_PICTURE[0] / 2) - true_depth
    ) * camera.unit

    vertices, faces = pipeline.surface(study, refine=refine)
    vertices = placement.Placement.of(vertices, study).points(vertices) @ UPRIGHT @ tilt(0, yaw, 0).T
    vertices *= shoot.figure.height / np.ptp(vertices[:, 1])
    points, target = metrics.sample_surface(vertices, faces, rng), metrics.thin_evenly(truth.points, rng)
    rotation, shift = metrics.align(points, target)
    points, vertices = points @ rotation.T + shift, vertices @ rotation.T + shift
    both = np.vstack([points, target])
    probes = rng.uniform(both.min(0), both.max(0), (metrics.SAMPLES, 3))
    result = Solid(Rasteriser(part(vertices, faces, Material("scan"))))
    ours, theirs = (solid.signed_distance(probes, 0.01) < 0 for solid in (result, truth))
    hidden = target[DepthMap(shoot.rasteriser, -camera.rotation[2], 0.003).clearance(target) < -0.03]
    return {
        "chamfer_cm": metrics.chamfer(points, target) * to_cm,
        "point_to_surface_cm": float(np.abs(truth.signed_distance(points[::10], 1.0)).mean()) * to_cm,
        "hidden_side_cm": float(KDTree(points).query(hidden)[0].mean()) * to_cm,
        "iou": float((ours & theirs).sum() / (ours | theirs).sum()),
        "normal_degrees": float(np.degrees(np.arccos(cosines.clip(-1, 1))).mean()),
        "depth_cm": float(np.abs(error - np.median(error)).mean()) * to_cm,
    }


def held_out_scores(
    pipeline: Pipeline, assets: Sequence[Path], people: int, refine: bool
) -> dict[str, dict[str, float]]:
    """Mean scores for each of YAWS, on held-out people in everyday poses, seen without perspective."""
    studio = Studio(Library(assets))
    scores: dict[int, list[dict[str, float]]] = {yaw: [] for yaw in YAWS}
    for number in tqdm(range(people), "Held-out people"):
        rng = np.random.default_rng([_SEED, number])
        shoot = Shoot(studio, studio.cast(rng, held_out=True), rng, everyday=True)
        truth = Solid(shoot.rasteriser, pixel=0.003, step=1)
        for yaw in YAWS:
            scores[yaw].append(_score_view(pipeline, shoot, truth, yaw * rng.choice([-1, 1]), refine, rng))
    return {
        f"held_out_{yaw}_degrees": {
            key: round(float(np.mean([row[key] for row in rows])), 3) for key in rows[0]
        }
        for yaw, rows in scores.items()
    }


def real_depth_scores(pipeline: Pipeline, folder: Path) -> dict[str, float]:
    """Against sensor depth, with scale and shift fitted per photo and the mask eroded by two pixels."""
    errors = []
    for path in tqdm(sorted(folder.glob("*_img_resize.jpg")), "Depth photos"):
        depth = np.load(path.with_name(path.name.replace("img_resize.jpg", "depth.npy")))
        photo = cv2.resize(read_photo(path).rgb, depth.shape[::-1], interpolation=cv2.INTER_AREA)
        study = pipeline.look(Shot(photo, depth > 0))
        crop, found = study.crop, study.estimate
        rows, columns = np.nonzero(ndimage.binary_erosion(depth > 0, iterations=2))
        at = frustum.to_pixels((np.column_stack([columns, rows]) - crop.centre) / crop.unit, crop.shape)
        predicted = ndimage.map_coordinates(found.depths[0, 0].cpu().numpy(), at.T[::-1], order=1)
        errors.append(
            [metrics.fitted_depth_error(guess, depth[rows, columns]) for guess in (predicted, 0 * predicted)]
        )
    if not errors:
        raise BodycastError(f"{folder} holds no photos named like 0000_img_resize.jpg.")
    ours, flat = (100 * np.mean(errors, 0)).round(3).tolist()
    return {"photos": len(errors), "depth_cm": ours, "flat_plane_cm": flat}


def depth_gaps(found: Estimate, vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Metres from the estimated depth to the mesh: the shortest way, and along the view (else FAR)."""
    seen, mask = found.visible_points(), found.mask[0, 0].cpu().numpy() > 0
    scale = placement.metres_per_unit(vertices, found.scene)
    on_screen = np.hstack([frustum.to_pixels(vertices, mask.shape), vertices[:, 2:]])
    drawn = Rasteriser(part(vertices, faces, Material("scan"))).draw(on_screen, mask.shape)[0][mask]
    some, corners = (
        scale * placement.upright(p, found.scene) for p in (seen[:: len(seen) // 5000 + 1], vertices)
    )
    along = np.where(drawn < FAR, scale * np.abs(drawn - seen[:, 2]), FAR)
    return metrics.distances_to_mesh(some, corners[faces]), along


def photo_scores(pipeline: Pipeline, paths: Sequence[Path], refine: bool) -> dict[str, float]:
    """How far the finished mesh lies from the depth that was estimated for it, averaged over the photos."""
    rows, skipped = [], list[str]()
    for source in tqdm(find_sources(paths), "Photos"):
        for photo, mask in source.people(pipeline, skipped):
            study = pipeline.look(Shot(photo, mask))
            shortest, along = (
                1000 * gaps for gaps in depth_gaps(study.estimate, *pipeline.surface(study, refine=refine))
            )
            hit = along < FAR
            rows.append(
                [shortest.mean(), (shortest < 2).mean(), along[hit].mean(), np.median(along), 1 - hit.mean()]
            )
    for line in skipped:
        tqdm.write(f"Skipped {line}", sys.stderr)
    if not rows:
        raise BodycastError("None of the photos can be used.")
    names = "to_mesh_mm", "within_2_mm", "along_view_mm", "along_view_median_mm", "uncovered"
    return {"photos": len(rows)} | dict(zip(names, np.mean(rows, 0).round(4).tolist(), strict=True))
