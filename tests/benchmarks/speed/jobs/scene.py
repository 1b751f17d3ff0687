"""A finished character or take into Blender's scene, and a take into its files."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from inputs import FPS, Inputs
from measuring import Result, in_new_process, timing
from ways import ADDON, install_addon

from bodycast.formats.bodies import read_body
from bodycast.formats.takes import write_take
from bodycast.formats.takes.staging import scene_arrays
from bodycast.motion.cameras import Camera
from bodycast.motion.take import Take
from bodycast_training.starter import swaying

FACES, FRAMES = 500_000, 3000


def run(inputs: Inputs) -> Iterator[Result]:
    install_addon()
    yield from in_new_process(_session, inputs.folder, [0.1, 1, 10][: 2 + inputs.large])


def _character(faces: int) -> dict[str, np.ndarray]:
    """A grid in place of a person, with four bones on each vertex and a grainy 2048-pixel texture."""
    side, rng, body = round((faces / 2) ** 0.5) + 1, np.random.default_rng(0), read_body()
    grid, uv = np.arange(side**2).reshape(side, side), np.indices((side, side)).reshape(2, -1).T / side
    corners = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], -1).reshape(-1, 4)
    triangles, vertices = corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3), np.insert(uv, 1, 0, 1).astype("f4")
    weights = np.zeros((len(uv), 24), np.float32)
    np.put_along_axis(
        weights, (20 * uv[:, :1]).astype(int) + np.arange(4), rng.dirichlet([1] * 4, len(uv)), 1
    )
    rig = {"rest_vertices": vertices, "rest_joints": body.joint_template, "weights": weights}
    rig |= {"pose": np.full((24, 3), 0.1), "pelvis": np.zeros(3)}
    return {
        "vertices": vertices,
        "faces": triangles.astype(np.int32),
        "colors": rng.integers(256, size=vertices.shape, dtype=np.uint8),
        "texture_uv": uv[triangles].astype(np.float32),
        "texture_color": rng.integers(120, 124, (2048, 2048, 3), np.uint8),
    } | {f"rig_{name}": array for name, array in rig.items()}


def _take(count: int, folder: Path) -> Take:
    frames, body = np.arange(count), read_body()
    poses, shape = swaying(frames / FPS, np.random.default_rng(0)), np.zeros(body.shape_dirs.shape[2])
    camera = Camera("cam", (1920, 1080), np.diag([1e3, 1e3, 1]), np.zeros(8), np.eye(3), np.zeros(3))
    filming = (camera,) * 4, (folder / "cam.json",) * 4, np.ones(4), np.zeros(4)
    return Take(body, shape, poses, poses[:, 1], frames, FPS, *filming)


def _session(folder: Path, scales: list[float]) -> list[Result]:
    import bpy

    bpy.ops.preferences.addon_enable(module=ADDON)
    addon, characters, takes, files = sys.modules[ADDON], [], [], []
    for scale in scales:
        arrays = _character(faces := round(scale * FACES))
        characters.append(Result(f"Textured and rigged, {faces:,} faces", way="Blender"))
        with timing(characters[-1]):
            addon.character.add_character(bpy.context, "Person", arrays)
            bpy.context.view_layer.update()
        bpy.ops.wm.read_homefile()

        take = _take(count := round(scale * FRAMES), folder)
        takes.append(Result(f"Take of {count:,} frames", way="Blender"))
        with timing(takes[-1]):
            arrays = {name: np.asarray(value) for name, value in scene_arrays([take]).items()}
            addon.take.add_take(bpy.context, "Take", arrays, {})
        bpy.ops.wm.read_homefile()

        files.append(Result(f"Writing a take of {count:,} frames", way="API"))
        with timing(files[-1]) as progress:
            for suffix in ".npz", ".glb", ".bvh":
                progress(suffix)
                write_take(take, folder / f"take{suffix}")
    for results in characters, takes, files:
        for result in results[2:]:
            result.hold_to(results[1], 10)
    return characters + takes + files
