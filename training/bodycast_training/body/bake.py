"""Baking the open body: a population of Anny's people, stood in SMPL's T-pose, in SMPL's file layout."""

from pathlib import Path

import numpy as np
import trimesh
from scipy.linalg import eigh
from scipy.spatial import KDTree

from bodycast.body.kinematics import PARENTS
from bodycast.body.model import OPEN_BODY
from bodycast.formats.atomic import replacing
from bodycast.formats.bodies import FORMAT_VERSION
from bodycast_training.body.population import draw
from bodycast_training.body.skinning import skin_weights
from bodycast_training.body.source import Source
from bodycast_training.body.tpose import MIRROR, finger_poses, stand

_PEOPLE = 1500
_COMPONENTS = 16
_BONE_WEIGHT = 0.5
"""An error in one bone counts like this much of the same error all over the skin."""
_GRID = 2.0**-15
"""Metres. Rounded to this, the shapes compress well."""
_REACH = 0.35
"""Metres from a joint to the farthest vertex that places it."""


def bake_body(output: Path) -> None:
    """Write the open body as an `.npz`. Seeded, so a second run gives the same body."""
    source, population = Source(), draw(_PEOPLE, np.random.default_rng(0))
    people = zip(source.people(population.phenotypes, population.changes), population.statures, strict=True)
    stood = [stand(source.rig, *person, stature) for person, stature in people]
    vertices, joints = (np.array(arrays) for arrays in zip(*stood, strict=True))
    points, joints = shape_space(vertices, joints, source.faces, population.adult)

    mirrored = KDTree(points[..., 0]).query(points[..., 0] * MIRROR)[1]
    points = np.round((points + points[mirrored] * MIRROR[:, None]) / 2 / _GRID) * _GRID
    left_hand, right_hand = finger_poses().reshape(2, 45)
    weights = skin_weights(source.rig, points[..., 0], source.faces, joints[..., 0])
    with replacing(output) as scratch, scratch.open("wb") as file:
        np.savez_compressed(
            file,
            v_template=points[..., 0].astype(np.float32),
            f=source.faces.astype(np.uint32),
            shapedirs=np.asfortranarray(points[..., 1:], np.float32),
            posedirs=np.zeros((len(points), 3, 207), np.uint8),
            J_regressor=joint_regressor(points, joints).astype(np.float32),
            weights=np.asfortranarray(weights, np.float32),
            kintree_table=np.array([PARENTS, range(24)]).astype(np.uint32),
            hands_meanl=left_hand,
            hands_meanr=right_hand,
            body_model=OPEN_BODY,
            format_version=FORMAT_VERSION,
        )


def shape_space(
    vertices: np.ndarray, joints: np.ndarray, faces: np.ndarray, adult: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean adult and then the principal components: (V, 3, 1 + S) and (24, 3, 1 + S).

    The skin counts by area, so the dense face and hands do not prevail, and bones count on top of it,
    so the components keep each length free. Shape numbers have a mean square of 1 over the people.
    """
    template, skeleton = vertices[adult].mean(0), joints[adult].mean(0)
    vertices, joints = vertices - template, joints - skeleton
    areas = np.bincount(faces.ravel(), trimesh.triangles.area(template[faces]).repeat(3))
    surface = (vertices * np.sqrt(areas / areas.sum())[:, None]).reshape(len(vertices), -1)
    bones = _BONE_WEIGHT * (joints[:, 1:] - joints[:, PARENTS[1:]]).reshape(len(joints), -1)
    largest = (len(vertices) - _COMPONENTS, len(vertices) - 1)
    mixes = eigh(surface @ surface.T + bones @ bones.T, subset_by_index=largest)[1][:, ::-1]
    mixes = mixes * np.sign(np.ptp((vertices + template)[..., 1], axis=1) @ mixes) / np.sqrt(len(vertices))
    return (
        np.dstack([template, np.tensordot(vertices, mixes, (0, 0))]),
        np.dstack([skeleton, np.tensordot(joints, mixes, (0, 0))]),
    )


def joint_regressor(points: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(24, V): the smallest weights on nearby vertices that sum to 1 and give the joints of every shape."""
    regressor = np.zeros((len(joints), len(points)))
    for row, joint in zip(regressor, joints, strict=True):
        distances = np.linalg.norm(points[..., 0] - joint[:, 0], axis=1)
        near = distances < _REACH
        taper = 1 - distances[near] / _REACH
        equations = np.vstack([points[near].reshape(near.sum(), -1).T, np.ones(near.sum())])
        row[near] = taper * np.linalg.lstsq(equations * taper, np.append(joint, 1), rcond=None)[0]
    return regressor
