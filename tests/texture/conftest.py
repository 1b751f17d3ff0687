from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

from bodycast.body.kinematics import JOINT
from bodycast.body.posed import PosedBody
from bodycast.formats.bodies import read_body
from bodycast.geometry.raster import cover
from bodycast.photo.sight import Sight


@dataclass(frozen=True)
class Model:
    """A solid with a hand before its chest, in clothes whose colours are known all round."""

    vertices: np.ndarray
    faces: np.ndarray
    body: PosedBody
    joints: np.ndarray
    """(V,) the joint that carries each vertex."""

    skin, hair, shirt, tie, trousers, eyes, wall = np.array(
        [
            (220, 160, 130),
            (60, 40, 25),
            (40, 90, 200),
            (220, 20, 20),
            (170, 170, 60),
            (255, 255, 255),
            (0, 255, 0),
        ]
    )

    def part(self, *names):
        return np.isin(self.joints, [JOINT[name] for name in names])

    @property
    def trunk(self):
        return self.part("spine1", "spine2", "spine3") & (np.abs(self.vertices[:, 2] - 1.23) < 0.13)

    @property
    def colors(self):
        x, y, z = (self.vertices - self.body.bones[1][JOINT["head"]] * (1, 1, 0)).T
        head = self.part("head", "neck")
        colors = np.where((z > 1.0)[:, None], self.shirt, self.trousers)
        colors[self.trunk & (np.abs(x) < 0.03) & (y < 0)] = self.tie
        colors[head | (self.joints >= JOINT["left_elbow"])] = self.skin
        colors[head & (y < 0) & (np.abs(z - 1.6) < 0.012) & (np.abs(x) < 0.05)] = self.eyes
        colors[head & ((z > 1.66) | ((y > 0.04) & (z > 1.52)))] = self.hair
        return colors

    def sight(self, turn=0, colors=None, density=300):
        """From `turn` degrees round to the left. The edges mix with the wall, as a lens would mix them."""
        axes = (
            np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]) @ Rotation.from_euler("z", -turn, True).as_matrix()
        )
        projection = np.block([[axes, np.array([[0.8], [1.8], [0]])], [np.array([0, 0, 0, 1])]])
        sight = Sight(None, None, np.diag([density, density, 1, 1]) @ projection)
        seen, shape = sight.project(self.vertices)[self.faces], (int(1.9 * density), int(1.6 * density))
        covered = cover(seen[..., :2], shape)
        covered = covered.nearest(covered.blend(seen[..., 2]))
        rgb, mask = np.full((*shape, 3), self.wall, float), np.zeros(shape, bool)
        rgb.reshape(-1, 3)[covered.pixels] = covered.blend(
            (self.colors if colors is None else colors)[self.faces]
        )
        mask.ravel()[covered.pixels] = True
        return replace(
            sight, rgb=ndimage.gaussian_filter(rgb, (0.7, 0.7, 0)).round().astype(np.uint8), mask=mask
        )


@pytest.fixture(scope="session")
def model():
    pose, open_body, cell = np.zeros((24, 3)), read_body(None), 0.01
    pose[0] = np.pi / 2, 0, 0
    pose[JOINT["left_shoulder"]], pose[JOINT["right_shoulder"]] = (0.5, -0.55, -1.1), (0, 0, 0.9)
    pose[JOINT["left_elbow"]] = 0, -1.9, 0
    body = PosedBody(open_body, np.zeros(open_body.shape_dirs.shape[2]), pose, np.array([0, 0, 0.935]), 1.0)
    lattice = np.random.default_rng(0).dirichlet((0.6,) * 3, 30)
    origin = body.vertices.min(0) - 5 * cell
    cells = ((lattice @ body.vertices[open_body.faces] - origin) / cell).round().astype(int).reshape(-1, 3)
    owners = np.full(cells.max(0) + 6, -1)
    owners[tuple(cells.T)] = open_body.weights.argmax(1)[open_body.faces[:, 0]].repeat(len(lattice))
    solid = ndimage.binary_fill_holes(ndimage.binary_dilation(owners >= 0))
    points, faces = marching_cubes(ndimage.gaussian_filter(solid.astype(float), 1), 0.67)[:2]
    nearest = ndimage.distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
    joints = owners[tuple(nearest)][tuple(points.round().astype(int).T)]
    return Model((points * cell + origin).astype(np.float32), faces[:, ::-1].astype(np.int32), body, joints)
