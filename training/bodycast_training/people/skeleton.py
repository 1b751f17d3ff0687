"""The one skeleton that every rig and motion clip is reduced to, and how it moves.

A pose is a (bones, 3, 3) array of world rotations away from a T-pose with the palms down, so the same
pose fits any body.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bodycast.body.kinematics import swing
from bodycast.vectors import unit
from bodycast_training.rotations import X, Z, frame, turn

SIDES = {"L": 1.0, "R": -1.0}
"""The sign of X on each side."""


def _hierarchy() -> dict[str, str]:
    parents = {"pelvis": "pelvis", "spine": "pelvis", "chest": "spine", "neck": "chest", "head": "neck"}
    chains = [("chest", "collar upperarm forearm hand"), ("pelvis", "thigh calf foot toe")]
    chains += [("hand.{}", f"finger{f}0 finger{f}1 finger{f}2") for f in range(5)]
    for side in SIDES:
        for root, chain in chains:
            names = [f"{name}.{side}" for name in chain.split()]
            parents.update(zip(names, [root.format(side), *names], strict=False))
    return parents


BONE = {name: index for index, name in enumerate(_hierarchy())}
PARENTS = [BONE[parent] for parent in _hierarchy().values()]

_ALIASES = {
    "pelvis": "hips?|pelvis",
    "neck": "neck",
    "head": "head",
    "collar": "clavicle|shoulder|collar",
    "upperarm": "(upper)?arm",
    "forearm": "(fore|lower)arm",
    "hand": "hand|wrist",
    "thigh": "thigh|up(per)?leg",
    "calf": "calf|shin|(lower)?leg",
    "foot": "foot|ankle",
    "toe": r"toe(s|base|\d-)?|ball",
}
_FINGERS = ["thumb", "index", "middle", "ring", "pinky"]
_REQUIRED = ["neck", "head"] + [
    f"{name}.{side}" for side in SIDES for name in ("upperarm", "forearm", "hand", "thigh", "calf", "foot")
]


def bones(*prefixes: str) -> list[int]:
    """The bones whose names start with any of the prefixes."""
    return [index for name, index in BONE.items() if name.startswith(prefixes)]


def _recognise(name: str) -> int | None:
    """Our bone for a name in the Biped, Mixamo, CMU, MakeHuman, Unreal or Blender style."""
    name = re.sub(r"^(.*:|bip\d+ ?|mixamorig)", "", name.lower())
    marker = re.search(r"left|right|^[lr][ _.]|[ _.][lr]$", name)
    side = f".{marker[0].strip(' _.')[0].upper()}" if marker else ""
    stem = re.sub(r"[ _.]", "", name[: marker.start()] + name[marker.end() :] if marker else name)
    if found := re.fullmatch(r"finger(\d)-(\d)", stem):
        return BONE.get(f"finger{int(found[1]) - 1}{int(found[2]) - 1}{side}")
    if found := re.fullmatch(r"finger(\d)(\d?)", stem):
        return BONE.get(f"finger{found[1]}{found[2] or 0}{side}")
    if found := re.fullmatch(rf"(?:hand|f)?({'|'.join(_FINGERS)})0?(\d)", stem):
        return BONE.get(f"finger{_FINGERS.index(found[1])}{int(found[2]) - 1}{side}")
    matches = (ours for ours, alias in _ALIASES.items() if re.fullmatch(rf"({alias})\d*", stem))
    return BONE.get(next(matches, "") + side)


@dataclass(frozen=True)
class Skeleton:
    joints: np.ndarray
    """(bones, 3): where each bone starts in the mesh's own rest pose."""

    def joint(self, name: str) -> np.ndarray:
        return self.joints[BONE[name]]

    @property
    def leg_length(self) -> float:
        leg = [self.joint(f"{name}.L") for name in ("thigh", "calf", "foot")]
        return float(np.linalg.norm(np.diff(leg, axis=0), axis=1).sum())

    @cached_property
    def to_t_pose(self) -> np.ndarray:
        """The pose that takes the rest pose to the T-pose. Legs keep the rig's own forward bend."""
        rotations = np.tile(np.eye(3), (len(BONE), 1, 1))

        def straighten(name: str, child: str, target: np.ndarray | None) -> None:
            inherited = rotations[PARENTS[BONE[name]]]
            along = inherited @ (self.joint(child) - self.joint(name))
            rotations[BONE[name]] = swing(along, along * [0, 1, 1] if target is None else target) @ inherited

        for side, sign in SIDES.items():
            straighten(f"thigh.{side}", f"calf.{side}", None)
            straighten(f"calf.{side}", f"foot.{side}", None)
            # A mesh modelled with its arms up has its shoulders up too; poses expect them relaxed.
            raised = unit(self.joint(f"forearm.{side}") - self.joint(f"upperarm.{side}"))[1] + 0.7
            rotations[BONE[f"collar.{side}"]] = turn(Z, -sign * 16 * max(raised, 0))
            straighten(f"upperarm.{side}", f"forearm.{side}", sign * X)
            straighten(f"forearm.{side}", f"hand.{side}", sign * X)
            hand = BONE[f"hand.{side}"]
            index, middle, pinky = (self.joint(f"finger{f}0.{side}") - self.joints[hand] for f in (1, 2, 4))
            has_palm = index.any() and middle.any() and pinky.any()
            rotations[hand] = (
                frame(sign * X, Z) @ frame(middle, index - pinky).T if has_palm else rotations[hand - 1]
            )
            rotations[hand + 5 : hand + 20] = rotations[hand]
            for f in range(1, 5):
                straighten(f"finger{f}0.{side}", f"finger{f}1.{side}", sign * X)
                straighten(f"finger{f}1.{side}", f"finger{f}2.{side}", sign * X)
                rotations[BONE[f"finger{f}2.{side}"]] = rotations[BONE[f"finger{f}1.{side}"]]
        return rotations

    def posed_joints(self, pose: np.ndarray) -> np.ndarray:
        """(bones, 3). The pelvis stays where it is."""
        offsets = np.einsum(
            "bij,bj->bi", (pose @ self.to_t_pose)[PARENTS], self.joints - self.joints[PARENTS]
        )
        joints = self.joints.copy()
        for bone in range(1, len(BONE)):
            joints[bone] = joints[PARENTS[bone]] + offsets[bone]
        return joints

    def skin(self, vertices: np.ndarray, weights: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Linear blend skinning of (V, 3) rest vertices with (V, bones) weights."""
        rotations = pose @ self.to_t_pose
        shifts = self.posed_joints(pose) - np.einsum("bij,bj->bi", rotations, self.joints)
        blend = (weights @ rotations.reshape(-1, 9).astype(np.float32)).reshape(-1, 3, 3)
        return np.einsum("vij,vj->vi", blend, vertices) + weights @ shifts.astype(np.float32)


def t_pose() -> np.ndarray:
    return np.tile(np.eye(3), (len(BONE), 1, 1))


def reduce_rig(
    names: Sequence[str], parents: Sequence[int], positions: np.ndarray
) -> tuple[Skeleton, np.ndarray, dict[int, int]] | None:
    """Map a humanoid rig onto ours, or None if it is not one. A root's parent is -1.

    Returns the skeleton, our bone for each of theirs, and their topmost bone for each of ours.
    """

    def ancestry(node: int) -> list[int]:
        return [] if node < 0 else [node, *ancestry(parents[node])]

    order = sorted(range(len(names)), key=lambda node: len(ancestry(node)))
    known = {node: bone for node in order if (bone := _recognise(names[node])) is not None}
    first = {bone: node for node, bone in reversed(known.items())}
    if any(BONE[name] not in first for name in _REQUIRED):
        return None
    hips = (positions[first[BONE["thigh.L"]]] + positions[first[BONE["thigh.R"]]]) / 2
    neck = positions[first[BONE["neck"]]]
    for node in reversed(ancestry(first[BONE["neck"]])[1:]):  # rigs number their spines in every way
        rise = (positions[node, 1] - hips[1]) / (neck[1] - hips[1])
        known[node] = BONE["pelvis" if rise < 0.12 else "spine" if rise < 0.5 else "chest"]
        first.setdefault(known[node], node)
    joints = np.tile(hips, (len(BONE), 1))
    for bone in range(1, len(BONE)):
        joints[bone] = positions[first[bone]] if bone in first else joints[PARENTS[bone]]
    owner = [next((known[a] for a in ancestry(node) if a in known), 0) for node in range(len(names))]
    return Skeleton(joints), np.array(owner), first
