"""Standing one of Anny's people in SMPL's rest pose, and finding SMPL's joints in them."""

import numpy as np
from scipy.spatial.transform import Rotation

from bodycast.body.kinematics import JOINT, JOINT_NAMES, skin
from bodycast_training.body.source import Rig

MIRROR = np.array([-1.0, 1, 1])
_SMPL = {
    name: np.array(position)
    for name, position in {
        "pelvis": (0, -0.223, 0.028),
        "spine1": (0, -0.114, 0.002),
        "spine2": (0, 0.021, 0.003),
        "spine3": (0, 0.074, 0.028),
        "neck": (0, 0.288, -0.015),
        "head": (0, 0.353, 0.037),
        "hip": (0.069, -0.314, 0.023),
        "knee": (0.105, -0.693, 0.016),
        "ankle": (0.090, -1.091, -0.027),
        "foot": (0.116, -1.143, 0.094),
        "collar": (0.080, 0.194, -0.008),
        "shoulder": (0.174, 0.226, -0.017),
        "elbow": (0.430, 0.213, -0.042),
        "wrist": (0.683, 0.221, -0.045),
        "hand": (0.767, 0.214, -0.058),
    }.items()
}
"""About where SMPL's average adult has its joints, on the left."""
_PIVOTS = {
    "hip": "upperleg01.L",
    "knee": "lowerleg01.L",
    "ankle": "foot.L",
    "shoulder": "upperarm01.L",
    "elbow": "lowerarm01.L",
    "wrist": "wrist.L",
}
_LIMBS = (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"))
_HIP_LEVEL = np.array([0, -0.262, 0.023])
"""Where anatomical hips are in SMPL, whose own are lower."""
_HIP_WIDTH = 0.8
"""Anny's hip joints are 22 cm apart. Those of people, and of most rigs, are 17 to 18."""
_SHRUG = Rotation.from_euler("z", 9, degrees=True)
"""SMPL's collars are raised at rest, and its poses lower them together with the arms."""
_TOE_OUT = Rotation.from_euler("y", 7, degrees=True)
_CURLS = np.radians([[12, 22, 12], [16, 26, 12], [20, 28, 12], [24, 28, 12]])
"""At each joint of the index, middle, ring and little finger."""
_SPREADS = (-0.02, -0.08, -0.13, -0.2)
_THUMB = np.array([0.8, -0.45, 0.42])


def finger_poses() -> np.ndarray:
    """(2, 15, 3): the same curl as rotation vectors of SMPL-H, whose little finger comes third."""
    poses = np.zeros((2, 15, 3))
    poses[:, :12, 2] = np.outer([-1, 1], _CURLS[[0, 1, 3, 2]])
    return poses


def stand(rig: Rig, vertices: np.ndarray, heads: np.ndarray, stature: float) -> tuple[np.ndarray, np.ndarray]:
    """A symmetric person's vertices and 24 joints in the T-pose, with the pelvis where SMPL's is."""
    at = dict(zip(rig.names, heads, strict=True))
    at["clavicle.L"] = at["upperarm01.L"] - _SHRUG.inv().apply(_collarbone(at["upperarm01.L"]))
    at["upperleg01.L"] = at["upperleg01.L"] * [_HIP_WIDTH, 1, 1]
    at |= {f"{name}.R": at[f"{name}.L"] * MIRROR for name in ("clavicle", "upperleg01")}
    turns = {name: turn.as_matrix() for name, turn in _turns(at).items()}
    turns |= {name.replace(".L", ".R"): turn * np.outer(MIRROR, MIRROR) for name, turn in turns.items()}

    heads = np.array(list(at.values()))
    rotations, moved = np.tile(turns["root"], (len(heads), 1, 1)), heads.copy()
    for bone, parent in list(enumerate(rig.parents))[1:]:
        moved[bone] = moved[parent] + rotations[parent] @ (heads[bone] - heads[parent])
        rotations[bone] = turns.get(rig.names[bone], rotations[parent])
    vertices = skin(vertices, rig.weights, heads, rotations[None], moved[None])[0]
    joints = _joints(dict(zip(rig.names, moved, strict=True)))
    scale, pelvis = stature / np.ptp(vertices[:, 1]), joints[JOINT["pelvis"]]
    return (vertices - pelvis) * scale + _SMPL["pelvis"], (joints - pelvis) * scale + _SMPL["pelvis"]


def _turns(at: dict[str, np.ndarray]) -> dict[str, Rotation]:
    """World rotations of the middle and left bones. Any other turns with its parent."""
    trunk = _aim(at["neck01"] - at["upperleg01.L"] * [0, 1, 1], _SMPL["neck"] - _HIP_LEVEL)
    turns = {"root": trunk, "neck02": Rotation.identity(), "clavicle.L": _SHRUG * trunk, "foot.L": _TOE_OUT}
    for start, end in _LIMBS:
        before = turns["upperarm01.L"] if start == "elbow" else Rotation.identity()
        bone = before.apply(at[_PIVOTS[end]] - at[_PIVOTS[start]])
        turns[_PIVOTS[start]] = _aim(bone, _SMPL[end] - _SMPL[start]) * before
    turns["shoulder01.L"] = Rotation.concatenate([turns["clavicle.L"], turns["upperarm01.L"]]).mean([3, 1])

    palm = [at["finger3-1.L"] - at["wrist.L"], at["finger2-1.L"] - at["finger5-1.L"]]
    hand = Rotation.align_vectors([_SMPL["hand"] - _SMPL["wrist"], [0, 0, 1]], palm, [np.inf, 1])[0]
    turns["wrist.L"] = hand
    for finger, curls, spread in zip(range(2, 6), _CURLS.cumsum(1), _SPREADS, strict=True):
        for joint in 1, 2:
            name, curl = f"finger{finger}-{joint}.L", curls[joint - 1]
            bone = hand.apply(at[f"finger{finger}-{joint + 1}.L"] - at[name])
            turns[name] = _aim(bone, np.array([np.cos(curl), -np.sin(curl), spread])) * hand
    thumb = hand.apply(at["finger1-3.L"] - at["finger1-1.L"])
    turns["finger1-1.L"] = _aim(thumb, _THUMB) * hand
    return turns


def _joints(at: dict[str, np.ndarray]) -> np.ndarray:
    """The limbs keep the rig's pivots. The other joints are SMPL's, scaled to the part they are in."""

    def along(start: str, end: str, length: float) -> np.ndarray:
        bone = _SMPL[end] - _SMPL[start]
        return found[start] + bone * length / np.linalg.norm(bone)

    def distance(start: str, end: str) -> float:
        return float(np.linalg.norm(at[end] - at[start]))

    found = {joint: at[bone] for joint, bone in _PIVOTS.items()}
    hips = found["hip"] * [0, 1, 1]
    scale = 0.98 * (at["neck01"] - hips)[1] / (_SMPL["neck"] - _HIP_LEVEL)[1]
    for joint in "pelvis", "spine1", "spine2", "spine3", "neck":
        found[joint] = hips + scale * (_SMPL[joint] - _HIP_LEVEL)
    found["head"] = along("neck", "head", 0.85 * distance("neck01", "head"))
    found["collar"] = found["shoulder"] - _collarbone(found["shoulder"])
    found["hand"] = along("wrist", "hand", 0.85 * distance("wrist.L", "finger3-1.L"))
    found["foot"] = along("ankle", "foot", 0.9 * distance("foot.L", "toe3-1.L"))
    return np.array(
        [found[name.split("_")[-1]] * (MIRROR if name.startswith("right") else 1) for name in JOINT_NAMES]
    )


def _collarbone(shoulder: np.ndarray) -> np.ndarray:
    return (_SMPL["shoulder"] - _SMPL["collar"]) * shoulder[0] / _SMPL["shoulder"][0]


def _aim(bone: np.ndarray, direction: np.ndarray) -> Rotation:
    return Rotation.align_vectors(direction, bone)[0]
