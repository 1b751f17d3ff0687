"""Body models: the open one in the package, and official SMPL, SMPL-H and SMPL-X files."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from bodycast.body.model import OPEN_BODY, Body
from bodycast.body.reduction import TREES, reduce_to_body
from bodycast.errors import BodycastError
from bodycast.formats.arrays import opened, read_npz
from bodycast.formats.pickles import ForbiddenError, read_arrays

OPEN_BODY_FILE = Path(__file__).parents[1] / "weights" / "body.npz"
FORMAT_VERSION = 1
_CORE = ("v_template", "f", "shapedirs", "posedirs", "J_regressor", "weights", "kintree_table")
_HANDS = ("hands_meanl", "hands_meanr")
_KEYS = (*_CORE, *_HANDS, "gender", "body_model", "format_version", "trans")
_NAMES = {len(parents): name for name, parents in TREES.items()}
_PARTS = {5: "FLAME, a head", 16: "MANO, a hand"}
_GENDERS = {"female": "female", "f": "female", "male": "male", "m": "male", "neutral": "neutral"}


def read_body(path: str | Path | None = None) -> Body:
    """An official `.pkl` or `.npz`, or a baked open body. Without a path, the open body in the package."""
    return _shipped() if path is None else _read(Path(path))


@cache
def _shipped() -> Body:
    body = _read(OPEN_BODY_FILE)
    for value in vars(body).values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return body


def _read(path: Path) -> Body:
    arrays = _load(path)
    name, gender = _model_name(path, arrays), _gender(path, arrays)
    _check(path, arrays)
    stored = arrays["shapedirs"].shape[2]
    count = 10 if name == "smpl" or (name, stored) == ("smplx", 20) else 16  # 20: ten are expressions
    points = np.dstack([arrays["v_template"], arrays["shapedirs"][..., :count]]).astype(float)
    joints = np.tensordot(arrays["J_regressor"].astype(float), points, 1)
    faces, weights = arrays["f"].astype(np.int32), arrays["weights"].astype(float)
    fingers = np.concatenate([arrays.get(key, np.zeros(45)) for key in _HANDS], dtype=float).reshape(30, 3)
    pose_dirs = arrays["posedirs"]
    if len(joints) > 24:
        return reduce_to_body(name, gender, faces, points, joints, weights, pose_dirs, fingers)
    return Body(
        name=name,
        gender=gender,
        template=points[..., 0].copy(),
        faces=faces,
        shape_dirs=points[..., 1:].copy(),
        joint_template=joints[..., 0],
        joint_dirs=joints[..., 1:],
        weights=weights,
        pose_dirs=pose_dirs.astype(float) if pose_dirs.any() else None,
        finger_poses=fingers,
    )


def _load(path: Path) -> dict[str, np.ndarray]:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".zip", ".xz", ".gz", ".bz2", ".tar"):
        advice = "is a folder:" if path.is_dir() else "is an archive: unpack it and"
        raise BodycastError(f"{path} {advice} choose one body model in it, a .pkl or .npz file.")
    if suffix not in (".pkl", ".npz"):
        raise BodycastError(f"{path} is not a body model, which is a .pkl or .npz file.")
    with opened(path) as file:
        try:
            return read_arrays(file, _KEYS) if suffix == ".pkl" else read_npz(file, _KEYS)
        except ForbiddenError as error:
            raise BodycastError(
                f"{path} is refused: it asks to run {error}, but a body holds only arrays."
            ) from error


def _model_name(path: Path, arrays: dict[str, np.ndarray]) -> str:
    if "v_template" not in arrays and "trans" in arrays:
        raise BodycastError(f"{path} holds a motion, not a body model.")
    is_open = str(arrays.get("body_model")) == OPEN_BODY
    if is_open and not np.array_equal(arrays.get("format_version", 0), FORMAT_VERSION):
        raise BodycastError(f"{path} was baked by another version of Bodycast.")
    for key in _CORE:
        if key not in arrays:
            raise BodycastError(f"{path} is not a body model: it has no {key}.")
    parents = np.atleast_2d(arrays["kintree_table"])[:1].ravel().tolist()
    if len(parents) in _PARTS:
        raise BodycastError(f"{path} is {_PARTS[len(parents)]}: choose SMPL, SMPL-H or SMPL-X.")
    name = _NAMES.get(len(parents))
    if name is None or tuple(parents[1:]) != TREES[name][1:]:
        raise BodycastError(f"{path} has {len(parents)} joints that are not SMPL's, SMPL-H's or SMPL-X's.")
    return OPEN_BODY if is_open and name == "smpl" else name


def _check(path: Path, arrays: dict[str, np.ndarray]) -> None:
    vertices, joints = arrays["v_template"].size // 3, arrays["kintree_table"].shape[-1]
    sizes = {
        "v_template": (vertices, 3),
        "f": (*arrays["f"].shape[:1], 3),
        "shapedirs": (vertices, 3, *arrays["shapedirs"].shape[-1:]),
        "posedirs": (vertices, 3, 9 * (joints - 1)),
        "J_regressor": (joints, vertices),
        "weights": (vertices, joints),
    } | dict.fromkeys(_HANDS, (45,))
    for key, array in arrays.items():
        if key not in sizes:
            continue
        if array.shape != sizes[key]:
            raise BodycastError(f"{path} is not in SMPL's layout: {key} is {array.shape}, not {sizes[key]}.")
        if (
            array.dtype.kind not in "fiu"
            or not array.size
            or not np.isfinite([array.min(), array.max()]).all()
        ):
            raise BodycastError(f"{path} is damaged: {key} does not hold finite numbers.")
    if arrays["f"].min() < 0 or arrays["f"].max() >= vertices:
        raise BodycastError(f"{path} is damaged: its faces name vertices that it does not have.")


def _gender(path: Path, arrays: dict[str, np.ndarray]) -> str:
    """As in `SMPLX_FEMALE.npz`, `basicModel_f_lbs_10_207_0_v1.0.0.pkl` and `female/model.npz`."""
    text = f"{arrays.get('gender', '')} {path.stem}".lower()
    for word in (
        *re.findall("female|male|neutral|(?<=model_)[fm](?=_)", text),
        path.absolute().parent.name.lower(),
    ):
        if word in _GENDERS:
            return _GENDERS[word]
    return "neutral"
