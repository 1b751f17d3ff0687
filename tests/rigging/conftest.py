from functools import cache

import numpy as np
import pytest

from bodycast.body.kinematics import JOINT, UPRIGHT
from bodycast.body.posed import PosedBody
from bodycast.formats.bodies import read_body
from bodycast.mesh import Mesh
from bodycast.photo.solid.parting import part_limbs
from bodycast.photo.solid.surface import bridge, extract
from bodycast.photo.solid.volume import Volume
from bodycast.rigging.healing import heal

RODS = {("shoulder", "elbow"): 0.05, ("elbow", "wrist"): 0.042, ("wrist", "hand"): 0.032}
RODS |= {
    ("hip", "knee"): 0.085,
    ("knee", "ankle"): 0.07,
    ("ankle", "foot"): 0.04,
    ("collar", "shoulder"): 0.06,
}
TO_WORLD = UPRIGHT.T


def make_pose(**turns):
    """Facing the camera. A name without a side turns both."""
    pose = np.zeros((24, 3))
    pose[0] = np.pi, 0, 0
    for name, turn in turns.items():
        if name in JOINT:
            pose[JOINT[name]] = turn
        else:
            pose[[JOINT[f"left_{name}"], JOINT[f"right_{name}"]]] = turn, np.multiply(turn, (1, -1, -1))
    return pose


def make_body(**turns):
    return PosedBody(read_body(), np.zeros(16), make_pose(**turns), np.array([0, -0.08, 0.0]), 1.0)


def make_doll(body, skirt=False, resolution=224):
    """A solid of rods round the body's bones, fused wherever they touch."""
    cell, joints = 2 / resolution, body.bones[1]
    origin = body.vertices.min(0) - 0.15
    grid = np.full(((body.vertices.max(0) + 0.15 - origin) / cell).astype(int)[[1, 0, 2]], 2, np.float32)

    def rod(start, end, radius):
        bridge(grid, *(((point - origin) / cell)[[1, 0, 2]] for point in (start, end)), radius / cell)

    rod(joints[JOINT["neck"]], joints[JOINT["head"]], 0.055)
    rod(joints[JOINT["head"]], joints[JOINT["head"]] - (0, 0.1, 0), 0.085)
    for x in np.linspace(-0.06, 0.06, 5):
        rod(joints[0] + (x, 0, 0), joints[JOINT["spine3"]] + (x, -0.1, 0.02), 0.115)
        if skirt:
            rod(joints[0] + (x, 0, 0), joints[0] + (x, 0.35, 0), 0.115)
    for side in "left", "right":
        for ends, radius in RODS.items():
            rod(*joints[[JOINT[f"{side}_{end}"] for end in ends]], radius)
    return Volume(grid, origin, cell)


@pytest.fixture(scope="session")
def dolls():
    """Makes bodies, solids round them, and finished meshes in the world."""

    class Dolls:
        pose, body, solid = staticmethod(make_pose), staticmethod(make_body), staticmethod(make_doll)
        at_attention = make_body(
            collar=(0, 0, -0.3), shoulder=(0, 0, -1.28), hip=(0, 0, -0.125), knee=(0, 0, 0.15)
        )

        @staticmethod
        @cache
        def finished(skirt=False):
            """At attention, from a body whose arms are a few centimetres off."""
            body = make_body(
                collar=(0, 0, -0.3), shoulder=(0.06, 0, -1.23), hip=(0, 0, -0.125), knee=(0, 0, 0.15)
            )
            points, faces = extract(part_limbs(make_doll(Dolls.at_attention, skirt), body, 0))
            vertices = (heal(points, faces, body, 0) @ TO_WORLD.T).astype(np.float32)
            return Mesh(vertices, faces, np.zeros(vertices.shape, np.uint8)), body.moved(
                TO_WORLD, 1, np.zeros(3)
            )

    return Dolls
