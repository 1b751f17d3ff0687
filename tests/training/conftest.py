"""A rigged mannequin, a scan and a motion clip, so that training is tested without anyone's assets."""

import json
import struct

import numpy as np
import pytest
import trimesh

# Name: parent, position, and the radius of the limb that ends here.
JOINTS = {
    "Hips": (None, (0, 0.95, 0), 0),
    "Spine": ("Hips", (0, 1.1, 0), 0.14),
    "Spine1": ("Spine", (0, 1.3, 0), 0.14),
    "Neck": ("Spine1", (0, 1.47, 0), 0.11),
    "Head": ("Neck", (0, 1.57, 0), 0.05),
    "HeadTop": ("Head", (0, 1.67, 0.01), 0.09),
}
for side, x in ("Left", 1), ("Right", -1):
    JOINTS |= {
        f"{side}Shoulder": ("Spine1", (0.04 * x, 1.42, 0), 0),
        f"{side}Arm": (f"{side}Shoulder", (0.19 * x, 1.42, 0), 0.05),
        f"{side}ForeArm": (f"{side}Arm", (0.39 * x, 1.22, 0), 0.045),
        f"{side}Hand": (f"{side}ForeArm", (0.57 * x, 1.04, 0.03), 0.04),
        f"{side}UpLeg": ("Hips", (0.09 * x, 0.92, 0), 0),
        f"{side}Leg": (f"{side}UpLeg", (0.11 * x, 0.5, 0.01), 0.075),
        f"{side}Foot": (f"{side}Leg", (0.13 * x, 0.08, -0.02), 0.055),
        f"{side}ToeBase": (f"{side}Foot", (0.13 * x, 0.04, 0.12), 0.04),
    }
NAMES = list(JOINTS)


def offset(name):
    parent, position, _ = JOINTS[name]
    return np.subtract(position, JOINTS[parent][1] if parent else 0)


def children(name):
    return [child for child, (parent, _, _) in JOINTS.items() if parent == name]


def limbs():
    for name, (parent, position, radius) in JOINTS.items():
        if radius:
            limb = trimesh.creation.capsule(np.linalg.norm(offset(name)), radius, count=[12, 12])
            limb.apply_transform(trimesh.geometry.align_vectors([0, 0, 1], offset(name)))
            yield NAMES.index(parent), limb.apply_translation(position - offset(name) / 2)


def glb(scale=1.0, prefix=""):
    owners, parts = zip(*limbs(), strict=True)
    mesh = trimesh.util.concatenate(parts)
    slots = np.repeat(owners, [len(part.vertices) for part in parts])[:, None].repeat(4, 1)
    binds = [trimesh.transformations.translation_matrix(-np.array(JOINTS[n][1])).T for n in NAMES]
    arrays = [
        (mesh.vertices.astype("<f4"), 5126, "VEC3"),
        (slots.astype("u1"), 5121, "VEC4"),
        (np.full(slots.shape, 0.25, "<f4"), 5126, "VEC4"),
        (mesh.faces.astype("<u4").ravel(), 5125, "SCALAR"),
        (np.array(binds, "<f4"), 5126, "MAT4"),
    ]
    starts = np.cumsum([0] + [array.nbytes for array, _, _ in arrays]).tolist()
    nodes = [
        {
            "name": prefix + n,
            "translation": offset(n).tolist(),
            "children": list(map(NAMES.index, children(n))),
        }
        for n in NAMES
    ]
    document = {
        "asset": {"version": "2.0"},
        "nodes": [*nodes, {"mesh": 0, "skin": 0}, {"children": [0], "scale": [scale] * 3}],
        "skins": [{"joints": list(range(len(NAMES))), "inverseBindMatrices": 4}],
        "meshes": [
            {"primitives": [{"attributes": {"POSITION": 0, "JOINTS_0": 1, "WEIGHTS_0": 2}, "indices": 3}]}
        ],
        "accessors": [
            {"bufferView": i, "count": len(a), "componentType": c, "type": t}
            for i, (a, c, t) in enumerate(arrays)
        ],
        "bufferViews": [
            {"buffer": 0, "byteOffset": start, "byteLength": a.nbytes}
            for start, (a, _, _) in zip(starts, arrays, strict=False)
        ],
        "buffers": [{"byteLength": starts[-1]}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", starts[-1], b"BIN\0")
    body += b"".join(np.ascontiguousarray(array).tobytes() for array, _, _ in arrays)
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def bvh(frames):
    """Each frame maps joint names to Z, Y and X angles."""
    order = []

    def joint(name):
        order.append(name)
        inner = "".join(map(joint, children(name))) or "End Site\n{\nOFFSET 0 0 1\n}\n"
        place = " ".join(f"{100 * value:.3e}" for value in offset(name))
        head = f"{'JOINT' if JOINTS[name][0] else 'ROOT'} {name}\n{{\nOFFSET {place}\n"
        return f"{head}CHANNELS 3 Zrotation Yrotation Xrotation\n{inner}}}\n"

    hierarchy = joint("Hips")
    rows = [
        " ".join(str(angle) for name in order for angle in frame.get(name, (0, 0, 0))) for frame in frames
    ]
    return f"HIERARCHY\n{hierarchy}MOTION\nFrames: {len(rows)}\nFrame Time: 0.033\n" + "\n".join(rows) + "\n"


@pytest.fixture(scope="session")
def make_glb():
    return glb


@pytest.fixture(scope="session")
def make_bvh():
    return bvh


@pytest.fixture(scope="session")
def assets(tmp_path_factory):
    """A rigged person on each side of the split, and a scan for training."""
    from bodycast_training.people.library import split

    folder = tmp_path_factory.mktemp("assets")
    for side in split([folder / f"mannequin_{n}.glb" for n in range(99)]):
        side[0].write_bytes(glb())
    scan = trimesh.util.concatenate([limb for _, limb in limbs()]).apply_scale(1000)
    scan.visual.vertex_colors = [200, 30, 30, 255]
    scan.export(folder / "scan.ply")
    (folder / "kick.bvh").write_text(bvh([{}, {"LeftUpLeg": (0, 0, -60)}]))
    return folder


@pytest.fixture(scope="session")
def data(assets, tmp_path_factory):
    from bodycast_training.cli import main

    folder = tmp_path_factory.mktemp("data")
    assert main(["generate", str(assets), "-o", str(folder), "--count", "27", "--preset", "tiny"]) == 0
    for path in sorted((folder / "validation").iterdir())[4:]:
        path.unlink()
    return folder


@pytest.fixture(scope="session")
def trained(data, tmp_path_factory):
    """Tiny photo networks."""
    from bodycast_training.cli import main

    folder, options = tmp_path_factory.mktemp("trained"), "--preset tiny --steps 120 --learning-rate 0.01"
    assert main(["photo", str(data), "-o", str(folder), "--device", "cpu", *options.split()]) == 0
    return folder
