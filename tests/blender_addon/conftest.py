import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bodycast.body.kinematics import UPRIGHT
from bodycast.formats.bodies import read_body
from bodycast.motion.cameras import Camera
from bodycast.motion.take import Take

MODULE = "bl_ext.user_default.bodycast"
BACKEND = os.environ.get("BODYCAST_TEST_BACKEND", sys.executable)
"""Another Python, where this one is there only for a newer bpy."""


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    script = Path(__file__).parents[2] / "blender_addon" / "build.py"
    variables = os.environ | {"PIP_NO_BUILD_ISOLATION": "0"}  # Sic. It saves installing hatchling again.
    subprocess.run([BACKEND, script, "-o", folder], check=True, timeout=300, env=variables)
    (archive,) = folder.iterdir()
    return archive


@pytest.fixture(scope="session")
def bpy(archive, tmp_path_factory):
    """Blender, with an empty profile into which the zip is installed."""
    if find_spec("bpy") is None:
        pytest.skip("needs the bpy module, which the test extra installs on Python 3.11")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BLENDER_USER_RESOURCES", str(tmp_path_factory.mktemp("profile")))
        import bpy

        bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default")
        yield bpy


@pytest.fixture
def addon(bpy):
    """The enabled add-on's package, in the default scene, with its backend set."""
    bpy.ops.wm.read_homefile()
    bpy.ops.preferences.addon_enable(module=MODULE)
    bpy.context.preferences.addons[MODULE].preferences.backend_python = BACKEND
    bpy.context.preferences.system.use_online_access = True
    yield sys.modules[MODULE]
    bpy.ops.preferences.addon_disable(module=MODULE)
    # In Blender 4.2, reading `context.layer_collection` or `context.tool_settings` ties the context to the
    # scene for good. Once another file is opened, the glTF importer then writes into freed memory.
    assert not isinstance(bpy.context.window.id_data, bpy.types.Scene)


@pytest.fixture(autouse=True)
def no_files_left_behind(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temp")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.glob("bodycast-*"))


@pytest.fixture(scope="session")
def bodies():
    """The open body, and one like an official model: with correctives, and six bones on some vertices."""
    body, random = read_body(), np.random.default_rng(0)
    weights = body.weights.copy()
    weights[::7, :6] += 0.05
    weights /= weights.sum(1, keepdims=True)
    pose_dirs = random.normal(0, 0.002, (len(weights), 3, 207))
    return {"open": body, "official": replace(body, name="smplx", weights=weights, pose_dirs=pose_dirs)}


@pytest.fixture
def make_take(bodies, tmp_path):
    """Somebody who twirls and flails before three cameras."""

    def camera(number, size, focal):
        angle = 2.0 * number
        centre = np.array([4 * np.cos(angle), 4 * np.sin(angle), 1.6])
        forward = ((0, 0, 0.9) - centre) / np.linalg.norm((0, 0, 0.9) - centre)
        right = np.cross(forward, (0.05, 0, 1))
        right /= np.linalg.norm(right)
        rotation = np.array([right, np.cross(forward, right), forward])
        matrix = np.array([[focal, 0, size[0] / 2 + 21], [0, focal * 1.002, size[1] / 2 - 13], [0, 0, 1]])
        return Camera(f"cam_0{number}", size, matrix, np.zeros(8), rotation, -rotation @ centre)

    def make_take(frames=(0, 2, 4, 10, 12), body="open", fps=48.0, flail=0.5, seed=1):
        random, frames = np.random.default_rng(seed), np.array(frames)
        poses = flail * np.sin(frames[:, None, None] / 9 + random.uniform(0, 7, (24, 3)))
        poses[:, 22:] = 0
        heading = Rotation.from_rotvec(np.outer(2 + flail * frames / 2, (0, 0, 1)))
        poses[:, 0] = (
            heading * Rotation.from_matrix(UPRIGHT) * Rotation.from_rotvec(poses[:, 0])
        ).as_rotvec()
        trans = (0, 0, 1) - bodies[body].joint_template[0] + 0.3 * np.sin(frames[:, None] / (20, 30, 90))
        cameras = camera(1, (1080, 1920), 1700), camera(2, (1920, 800), 1100), camera(3, (640, 480), 600)
        footage = tuple(tmp_path / f"cam{number}.json" for number in (1, 2, 3))
        shape = random.normal(0, 0.7, bodies[body].shape_dirs.shape[2])
        return Take(
            bodies[body],
            shape,
            poses,
            trans,
            frames,
            fps,
            cameras,
            footage,
            np.array([3.14, 8, np.nan]),
            np.zeros(3),
        )

    return make_take


@pytest.fixture
def add_takes(bpy, addon):
    """Puts takes into the scene as the end of a job does, and returns the messages."""
    from bodycast.formats.takes.staging import scene_arrays

    def add_takes(*takes, used=None):
        arrays = {key: np.asarray(value) for key, value in scene_arrays(takes).items()}
        return addon.take.add_take(bpy.context, "Dance", arrays, used or {})

    return add_takes


@pytest.fixture
def posed(bpy):
    """World positions at a scene frame: of a mesh's vertices, or of an armature's joints in SMPL's order."""
    from bodycast.body.kinematics import JOINT_NAMES

    def posed(thing, frame):
        bpy.context.scene.frame_set(int(frame), subframe=frame % 1)
        thing = thing.evaluated_get(bpy.context.evaluated_depsgraph_get())
        if thing.type == "ARMATURE":
            points = np.array([thing.pose.bones[name].head for name in JOINT_NAMES])
        else:
            points = np.empty((len(thing.data.vertices), 3), np.float32)
            thing.data.vertices.foreach_get("co", points.ravel())
        matrix = np.array(thing.matrix_world)
        return points @ matrix[:3, :3].T + matrix[:3, 3]

    return posed
