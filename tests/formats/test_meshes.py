import errno
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from bodycast.errors import BodycastError
from bodycast.formats.atomic import MESH_SUFFIXES, check_writable, replacing
from bodycast.formats.meshes import write_mesh
from bodycast.mesh import Mesh, Texture

BALL = trimesh.creation.icosphere(2)
COLORS = (np.arange(BALL.vertices.size) % 256).reshape(-1, 3).astype(np.uint8)
MESH = Mesh((BALL.vertices + np.array([1, -2, 3])).astype(np.float32), BALL.faces.astype(np.int32), COLORS)
RAMP = np.dstack([*np.indices((256, 256)), np.zeros((256, 256))]).astype(np.uint8)
UV = (0.24 * BALL.vertices[BALL.faces, ::2] + 0.25 + 0.5 * (BALL.face_normals[:, 1:2, None] > 0)).astype(
    np.float32
)
TEXTURED = replace(MESH, texture=Texture(UV, RAMP, np.full((4, 4, 3), (128, 128, 255), np.uint8)))


@pytest.mark.parametrize("suffix", [*MESH_SUFFIXES, ".GLB"])
def test_files_are_closed_outward_y_up_and_facing_z(tmp_path, suffix):
    path = tmp_path / "new folder" / f"人{suffix}"
    write_mesh(MESH, path)
    read = trimesh.load_mesh(path)
    assert read.is_watertight
    assert read.volume == pytest.approx(BALL.volume, rel=1e-4)
    np.testing.assert_allclose(read.center_mass, (1, 3, 2), atol=1e-4)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_colours_stay_srgb(tmp_path, suffix):
    write_mesh(MESH, tmp_path / f"a{suffix}")
    read = trimesh.load_mesh(tmp_path / f"a{suffix}", process=False)
    assert np.array_equal(read.visual.vertex_colors[:, :3], COLORS)


@pytest.mark.parametrize("name", ["a.glb", "a.obj", "-人 #1.obj", "x" * 250 + ".obj"])
def test_a_texture_is_found_and_read_the_right_way_up(tmp_path, name):
    write_mesh(TEXTURED, tmp_path / name)
    (read,) = trimesh.load_scene(tmp_path / name, process=False).geometry.values()
    colors = read.visual.material.to_color(read.visual.uv)[read.faces]
    np.testing.assert_allclose(colors[..., 1::-1], UV * 255, atol=3)
    assert not read.visual.vertex_attributes.get("color", []), "viewers would multiply the texture by these"
    assert trimesh.Trimesh(read.vertices, read.faces).is_watertight


def test_an_objs_companions_replace_nothing(tmp_path):
    theirs = {"photo.png": b"photo", "photo_color.png": b"another", "photo_2.mtl": b"mine"}
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    for _ in range(2):
        write_mesh(TEXTURED, tmp_path / "photo.obj")
    assert {name: (tmp_path / name).read_bytes() for name in theirs} == theirs
    ours = {path.name for path in tmp_path.iterdir()} - set(theirs)
    assert ours == {"photo.obj", "photo_3.mtl", "photo_3_color.png", "photo_3_normal.png"}
    assert (tmp_path / "photo.obj").read_text().startswith("mtllib photo_3.mtl\n")


def test_glb_keeps_every_dark_tone_and_has_smooth_normals(tmp_path):
    write_mesh(MESH, tmp_path / "a.glb")
    data = (tmp_path / "a.glb").read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    document = json.loads(data[20 : 20 + length])

    def attribute(name, dtype):
        accessor = document["accessors"][document["meshes"][0]["primitives"][0]["attributes"][name]]
        view = document["bufferViews"][accessor["bufferView"]]
        content = data[28 + length + view["byteOffset"] :][: view["byteLength"]]
        return np.frombuffer(content, dtype).reshape(accessor["count"], -1)

    linear = attribute("COLOR_0", "<u2")[:, :3] / 65535
    srgb = np.where(linear < 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    assert np.array_equal((srgb * 255).round(), COLORS)
    np.testing.assert_allclose(
        attribute("NORMAL", "<f4"), attribute("POSITION", "<f4") - (1, 3, 2), atol=0.03
    )
    assert document["materials"][0]["pbrMetallicRoughness"]["metallicFactor"] == 0


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.fbx", "must end in"), ("folder.glb", "is a folder"), ("file/deeper/a.glb", "not a folder")],
)
def test_bad_paths_are_refused(tmp_path, name, cause):
    (tmp_path / "folder.glb").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(BodycastError, match=cause):
        check_writable(tmp_path / name, MESH_SUFFIXES)


def test_checking_a_path_leaves_nothing(tmp_path):
    check_writable(tmp_path / "new" / "a.glb", MESH_SUFFIXES)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(OSError(errno.ENOSPC, "No space left"), BodycastError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, failure, seen):
    path = tmp_path / "a.glb"
    path.write_text("old")
    with pytest.raises(seen), replacing(path) as scratch:
        scratch.write_text("half")
        raise failure
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.glb": "old"}


def test_files_get_ordinary_permissions(tmp_path):
    (tmp_path / "plain").touch()
    write_mesh(MESH, tmp_path / "a.stl")
    assert (tmp_path / "a.stl").stat().st_mode == (tmp_path / "plain").stat().st_mode
